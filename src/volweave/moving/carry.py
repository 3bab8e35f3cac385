"""A surface's forwards, rates and dividends, carried to a later time and another spot."""

from dataclasses import replace

import numpy as np

from volweave.market.carry.prior import CarryPrior
from volweave.market.curves import MILLISECONDS, Curves, from_now, from_stated_spot, rolled
from volweave.market.observations import Coverage
from volweave.quotes.timeline import Timeline
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors, still_to_come
from volweave.surface.moved import atm_variance


def expected_spot(curves: Curves, elapsed: float) -> float:
    """The forward to that time, from the spot that the quotes implied."""
    return curves.implied_spot * float(np.exp(np.interp(elapsed, curves.times, curves.log_growth)))


def resting_spot(curves: Curves, elapsed: float) -> float:
    """After time alone has passed. A spot stays put, and so does each future, though the front one changes."""
    return expected_spot(curves, elapsed) * float(np.exp(curves.spot_gap)) if curves.on_futures else curves.spot


def keeps_gap(curves: Curves, elapsed: float) -> bool:
    """A stated spot is off by the chance of its timing, which does not last. A future's basis does."""
    return not elapsed or curves.on_futures


def spot_to_roll_from(curves: Curves, elapsed: float, stated: float | None) -> float:
    """The spot that later quotes should imply, given any that they state."""
    if stated is None:
        return expected_spot(curves, elapsed)
    return stated * float(np.exp(-curves.spot_gap * keeps_gap(curves, elapsed)))


def live_coverage(coverage: Coverage, elapsed: float) -> Coverage:
    """Of the expiries that are still to come, counted from the later time."""
    expiries = from_now(coverage.expiries, elapsed)
    return Coverage(*(values[expiries > 0] for values in (expiries, coverage.lowest, coverage.highest)))


def later_timeline(timeline: Timeline, elapsed: float) -> Timeline:
    if timeline.as_of is None:
        return timeline
    as_of = timeline.as_of + np.timedelta64(round(elapsed * MILLISECONDS), "ms")
    return replace(timeline, as_of=as_of, settlements=timeline.settlements[timeline.settlements > as_of])


def carried_on(surface: SurfaceData, elapsed: float, spot: float, *, with_gap: bool) -> SurfaceData:
    """All but the vols and the carry's errors, at a later time and from this spot.

    With `with_gap`, the quotes are taken to imply another spot, as far from the stated one as they did.
    """
    gap, coverage = surface.curves.spot_gap * with_gap, live_coverage(surface.coverage, elapsed)
    curves = rolled(surface.curves, elapsed, spot * np.exp(-gap))
    return replace(
        surface,
        curves=from_stated_spot(curves, spot, coverage.expiries[0]) if gap else curves,
        timeline=later_timeline(surface.timeline, elapsed),
        coverage=coverage,
        dividends=still_to_come(surface.dividends, elapsed),
        events=still_to_come(surface.events, elapsed),
    )


def has_rates(surface: SurfaceData) -> bool:
    """Vols alone say nothing of the rate, which is then left at zero."""
    return bool(surface.curves.log_discount.any())


def has_firm_rates(surface: SurfaceData) -> bool:
    errors = surface.carry_errors
    return has_rates(surface) and errors is not None and not errors.of_discount.any() and not errors.wander[-1]


def aged_errors(surface: SurfaceData, elapsed: float, spot_move: float | None, prior: CarryPrior) -> CarryErrors:
    """With what the borrow and the rate may have done since, and the spot too if its move is not known."""
    errors = surface.carry_errors
    if errors is None:  # the surface was saved by volweave 0.1
        none = np.zeros((2, 1))
        errors = CarryErrors(np.array([0.0, 1.0]), none, none, prior.uneven.level_std, (0.0, *prior.unsaved_errors))
    spot_std = float(np.sqrt(atm_variance(surface.variance, np.array([elapsed]))[0]))
    if spot_move is not None:  # later futures follow the first only roughly
        spot_std = np.hypot(prior.spot_regimes[0].std, prior.futures_slip * spot_move * surface.curves.on_futures)
    borrow = np.sqrt(elapsed) * prior.borrow_wander
    rate = 0.0 if has_firm_rates(surface) else np.sqrt(elapsed) * prior.rate_wander
    return errors.later(elapsed, from_new_spot=spot_move is not None).wandered(spot_std, borrow, rate)
