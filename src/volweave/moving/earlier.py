"""An earlier fit as the prior for new quotes: all of it for the same name, and its rate and shape for another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.market.carry.carried import Carried
from volweave.market.carry.dividends import AFTER_DECLARED
from volweave.market.carry.pairs import Pairs
from volweave.market.carry.prior import CarryPrior, Regime
from volweave.market.curves import from_now, rolled, with_dividends
from volweave.market.observations import Coverage
from volweave.models.mtgp.earlier_source import RelatedName, SameName
from volweave.models.mtgp.forecast import Earlier
from volweave.models.mtgp.learning import NOISES
from volweave.moving.carry import aged_errors, expected_spot, has_firm_rates, live_coverage
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import Chain, RateCurve
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import YEAR
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Dividend, still_to_come
from volweave.surface.moved import atm_variance

SAME_EXPIRY = 0.1 / 365
CLOCK_ERROR = 5 / (365 * 24 * 60)
CLOCK_SLACK = 1 / 365  # by which a prior may be later than the quotes, as a bare date stands for its close
SAME_LEVEL, LEVEL_STDS = 0.3, 5.0  # in ln spot: further than both together is a split, or another underlying
SPANNED, FEWEST_QUOTES = 0.8, 3  # the share of the expiries that quotes must show anew, and the quotes for each
MOST_CARRIED = 48  # expiries, unless the surface or the quotes have more


class Start(NamedTuple):
    """What a fit begins from."""

    chain: Chain
    carried: Carried | None
    dividends: list[Dividend]  # of that carry
    prior: SameName | RelatedName
    notes: list[str]


def elapsed_since(timeline: Timeline, as_of: np.datetime64 | None) -> float:
    """Zero if either has no date."""
    elapsed = 0.0 if timeline.as_of is None or as_of is None else float((as_of - timeline.as_of) / YEAR)
    if elapsed < -CLOCK_SLACK:
        raise InputError(
            f"The earlier surface is dated {timeline.label(0)}, after these quotes "
            f"({replace(timeline, as_of=as_of).label(0)}). Give an earlier surface, or check as_of=."
        )
    return max(elapsed, 0.0)


def is_later(surface: Timeline, quotes: Timeline) -> bool:
    """By more than two feeds' clocks differ."""
    return bool(
        surface.as_of is not None and quotes.as_of is not None and (surface.as_of - quotes.as_of) / YEAR > CLOCK_ERROR
    )


def as_earlier(fit: Fit, elapsed: float, *, is_dated: bool = True) -> Earlier:
    return Earlier(fit.surface, fit.joint_error, elapsed, fit.diagnostics.model.get("closed_day_weight"), is_dated)


def _level(chain: Chain) -> tuple[float, float]:
    """The lowest and highest that the chain's spot can be, roughly."""
    table = chain.table.take(chain.ledger.in_use)
    if chain.spot or np.isfinite(table.forward).any():
        level = chain.spot or table.forward[np.where(np.isfinite(table.forward), table.expiry, np.inf).argmin()]
        return level, level
    return table.strike.min(initial=np.inf), table.strike.max(initial=0)


def continues(fit: Fit, chain: Chain) -> bool:
    """Whether the chain is of the same underlying, at much the same level, and some of the fit's expiries are left."""
    surface, names = fit.surface, {fit.diagnostics.underlying, chain.underlying} - {None}
    elapsed = elapsed_since(surface.timeline, chain.timeline.as_of)
    if len(names) > 1 or surface.curves.on_futures != chain.on_futures:
        return False
    if from_now(surface.coverage.expiries, elapsed)[-1] <= 0 or is_later(surface.timeline, chain.timeline):
        return False
    reach = np.exp(SAME_LEVEL + LEVEL_STDS * np.sqrt(atm_variance(surface.variance, np.array([elapsed]))[0]))
    lowest, highest = _level(chain)
    return bool(lowest / reach <= expected_spot(surface.curves, elapsed) <= highest * reach)


def _lent_rates(surface: SurfaceData, elapsed: float, prior: CarryPrior, *, is_firm: bool) -> RateCurve:
    curves = rolled(surface.curves, elapsed, surface.curves.spot)
    times = curves.times[1:]
    stds = np.linalg.norm(aged_errors(surface, elapsed, 0.0, prior).at(times)[1], axis=1) / times
    return RateCurve(times, -curves.log_discount[1:] / times, stds, is_firm)


def _nearest(times: Floats, among: Floats) -> Floats:
    return among[np.abs(np.subtract.outer(times, among)).argmin(axis=1)] if len(among) else np.full(len(times), np.inf)


def _spans(shown: Floats, carried: Floats, elapsed: float) -> bool:
    """Whether these expiries stand for most of the carried ones and the last. A tenor's expiry moves with the days."""
    is_shown = np.abs(_nearest(carried, shown) - carried) < elapsed + SAME_EXPIRY
    return bool(is_shown[-1] and is_shown.mean() >= SPANNED)


def _brought(coverage: Coverage, quoted: Floats, *, is_superseded: bool) -> Coverage:
    """The earlier expiries that stay, with those that are quoted again at today's exact times."""
    nearest = _nearest(coverage.expiries, quoted)
    is_quoted = np.abs(nearest - coverage.expiries) < SAME_EXPIRY
    expiries, first = np.unique(np.where(is_quoted, nearest, coverage.expiries), return_index=True)
    is_kept = is_quoted[first] | (not is_superseded)
    # Quotes by tenor bring new expiries each day, so the most crowded of the old ones give way.
    while len(merged := np.union1d(expiries[is_kept], quoted)) > max(MOST_CARRIED, len(first), len(quoted)):
        gaps = np.diff(np.log(merged), prepend=-np.inf, append=np.inf)
        room = np.where(np.isin(merged, quoted), np.inf, gaps[:-1] + gaps[1:])
        if not np.isfinite(room.min()):
            break
        is_kept &= expiries != merged[room.argmin()]
    return Coverage(expiries[is_kept], coverage.lowest[first][is_kept], coverage.highest[first][is_kept])


def _shows_carry(chain: Chain, quoted: Floats, carried: Floats, elapsed: float) -> bool:
    """Whether the chain has no need of the earlier forwards."""
    table, stated = chain.table, chain.carry
    if not table.are_prices and chain.spot and stated.rates and stated.dividend_yield is not None:
        return True
    counts = np.bincount(Pairs.of(table, chain.ledger.in_use, quoted).slot, minlength=len(quoted))
    return _spans(np.union1d(quoted[counts >= FEWEST_QUOTES], table.expiry[table.forward > 0]), carried, elapsed)


def _dividends(surface: SurfaceData, chain: Chain, elapsed: float) -> list[Dividend]:
    """Those that are declared now replace the earlier ones up to then. Declaring none ends them all."""
    stated, carried = chain.carry, still_to_come(surface.dividends, elapsed)
    if not stated.declares_dividends:
        return carried
    pairs = zip(stated.dividend_times.tolist(), stated.dividends.tolist(), strict=True)
    declared = [Dividend(when, when, amount, 0.0, declared=True) for when, amount in pairs]
    return declared + [one for one in carried if declared and one.latest > declared[-1].latest + AFTER_DECLARED]


def _carried(surface: SurfaceData, chain: Chain, elapsed: float, expiries: Floats, prior: CarryPrior) -> Carried:
    is_stated = chain.spot is not None and (elapsed > 0 or abs(chain.spot / surface.curves.spot - 1) > 1e-9)
    expected, gap = expected_spot(surface.curves, elapsed), surface.curves.spot_gap * (not elapsed or chain.on_futures)
    spot = chain.spot * np.exp(-gap) if chain.spot and is_stated else expected
    curves, dividends = rolled(surface.curves, elapsed, spot), _dividends(surface, chain, elapsed)
    errors = aged_errors(surface, elapsed, np.log(spot / expected) if is_stated else None, prior)
    spot_std, errors = errors.wander[0], replace(errors, wander=(0.0, *errors.wander[1:]))
    change = np.zeros(len(curves.times))
    if chain.carry.declares_dividends:
        is_later = curves.dividend_times >= min((one.earliest for one in dividends if not one.declared), default=np.inf)
        ex_dates = np.append(chain.carry.dividend_times, curves.dividend_times[is_later])
        before, curves = (
            curves,
            with_dividends(curves, ex_dates, np.append(chain.carry.dividends, curves.dividends[is_later])),
        )
        change = curves.log_forward - before.log_forward_at(curves.times)

    def loadings(years: Floats) -> tuple[Floats, Floats]:
        of_forward, of_discount = errors.at(years)
        unshared = np.sqrt(errors.unshared_variance(years, dividends, curves.forward(years)))
        more = np.column_stack([unshared, np.interp(years, curves.times, change)])
        return np.hstack([of_forward, more]), np.hstack([of_discount, 0 * more])

    regimes = prior.spot_regimes if is_stated else prior.unseen_spot_regimes
    scale = 1.0 if is_stated else max(spot_std, prior.least_unseen_spot)
    regimes = tuple(Regime(one.weight, max(scale * one.std, spot_std * is_stated)) for one in regimes)
    return Carried(curves, expiries, loadings, regimes, has_firm_rates(surface))


def _with_known_carry(chain: Chain, surface: SurfaceData, elapsed: float, prior: CarryPrior) -> Chain:
    """What was stated before still holds, and a rate that was inferred is where today's starts."""
    stated = chain.carry
    if stated.rates is None or (has_firm_rates(surface) and not stated.rates.is_firm):
        stated = replace(stated, rates=_lent_rates(surface, elapsed, prior, is_firm=has_firm_rates(surface)))
    declared = [one for one in still_to_come(surface.dividends, elapsed) if one.declared]
    if declared and not stated.declares_dividends:
        times, amounts = np.array([(one.latest, one.amount) for one in declared]).T
        stated = replace(stated, dividend_times=times, dividends=amounts, declares_dividends=True)
    return replace(chain, carry=stated)


def _from_same_name(fit: Fit, chain: Chain, elapsed: float, prior: CarryPrior) -> Start:
    surface, live = fit.surface, live_coverage(fit.surface.coverage, elapsed)
    quoted, counts = np.unique(chain.table.expiry[chain.ledger.in_use], return_counts=True)
    is_superseded = _spans(quoted[counts >= FEWEST_QUOTES], live.expiries, elapsed)
    coverage, amplitudes = (
        _brought(live, quoted, is_superseded=is_superseded),
        fit.diagnostics.model.get("amplitudes", {}),
    )
    is_dated = surface.timeline.as_of is not None and chain.timeline.as_of is not None
    same = SameName(
        as_earlier(fit, elapsed, is_dated=is_dated),
        expected_spot(surface.curves, elapsed),
        coverage,
        is_superseded,
        {name: amplitudes[name] ** 2 for name in NOISES if name in amplitudes},
    )
    chain = replace(
        chain,
        underlying=chain.underlying or fit.diagnostics.underlying,
        spot=chain.spot or (surface.curves.spot if surface.curves.spot_gap and is_dated and not elapsed else None),
        timeline=_with_settlements(chain.timeline, surface.timeline),
        quoting=chain.quoting if chain.quoting.delta_conventions else surface.quoting,
    )
    when = f"the surface of {surface.timeline.label(0)}" if is_dated else "the earlier surface, taken to be a day old"
    if _shows_carry(chain, quoted, live.expiries, elapsed):
        return Start(_with_known_carry(chain, surface, elapsed, prior), None, [], same, [f"This continues {when}."])
    carried = _carried(surface, chain, elapsed, coverage.expiries, prior)
    notes = [f"This continues {when}, with its forwards, rates and dividends."]
    return Start(chain, carried, _dividends(surface, chain, elapsed), same, notes)


def _with_settlements(today: Timeline, earlier: Timeline) -> Timeline:
    """So that a bare date still means what it did."""
    if today.as_of is None:
        return today
    return replace(
        today, settlements=np.union1d(today.settlements, earlier.settlements[earlier.settlements > today.as_of])
    )


def start_from(fit: Fit, chain: Chain, prior: CarryPrior) -> Start:
    """`fit` must have been projected."""
    surface, elapsed = fit.surface, elapsed_since(fit.surface.timeline, chain.timeline.as_of)
    if (theirs := surface.quoting.displacement) != chain.quoting.displacement:
        raise InputError(f"prior has another shift, so its vols do not compare. Pass shift={theirs:g}, or drop it.")
    if continues(fit, chain):
        return _from_same_name(fit, chain, elapsed, prior)
    is_live = from_now(surface.coverage.expiries, elapsed)[-1] > 0
    related = RelatedName(surface.spline, fit.joint_error, elapsed * is_live)
    lends_rate = is_live and chain.carry.rates is None and surface.timeline.venue.zone == chain.timeline.venue.zone
    if lends_rate := lends_rate and bool(surface.curves.log_discount.any()):
        chain = replace(chain, carry=replace(chain.carry, rates=_lent_rates(surface, elapsed, prior, is_firm=False)))
    lent = "its rate and the shape of its smiles" if lends_rate else "the shape of its smiles"
    return Start(chain, None, [], related, [f"The prior is of another name, level or time, so it lends only {lent}."])
