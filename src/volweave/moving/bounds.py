"""An update whose quotes are all one-sided.

A bound that the surface keeps says little, and changes nothing. One that it breaks moves it by the least that will do.
The market may have gone further, so the band grows by that move and never shrinks.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from volweave.arbitrage.resampling import repaired, sampled
from volweave.errors import InputError
from volweave.fitting.diagnostics import NAMED, name_quote
from volweave.fitting.result import Fit
from volweave.fitting.vetting import STALE_BOUND_MISS, STALE_BOUND_STDS
from volweave.market.curves import Curves
from volweave.market.observations import Observations
from volweave.market.vols import ImpliedVols, imply_vols
from volweave.models.mtgp.surprise import FEWEST_TO_OUTVOTE
from volweave.moving.advance import NO_QUOTES
from volweave.moving.derived import derived
from volweave.moving.marks import MOST_MARKS, Conditioning, frame_through
from volweave.numerics.arrays import Floats
from volweave.numerics.normal import cdf, pdf
from volweave.quotes.chain import Chain, Quotes
from volweave.quotes.ledger import Ledger, Reason
from volweave.surface.band import WIDEST, band_points, band_times
from volweave.surface.data import SurfaceData
from volweave.surface.joint_error import JointError, local_correlation
from volweave.surface.moved import atm_variance
from volweave.surface.total_variance import on_grid

FORWARD_STDS = 2.0  # by which the forward may be wrong, before a price is taken to bound a vol
CORE = 2.0  # total vols from the money
MET = 1e-3  # of ln vol
CONFLICT = 1e-3  # the variance of a bound's own error over the surface's, so that bounds at odds have a compromise


def has_only_bounds(chain: Chain) -> bool:
    """Whether it has live quotes, and none of them is two-sided."""
    quotes = chain.table.take(chain.ledger.in_use)
    return len(quotes) > 0 and not np.isfinite(np.fmax(quotes.mid, quotes.vol)).any()


def check_boundable(surface: SurfaceData, chain: Chain, calendar_order: bool | None) -> None:
    """Bounds can only move the vols of a surface that is otherwise carried on as it is."""
    table, carry = chain.table, chain.carry
    states_carry = carry.rates is not None or carry.dividend_yield is not None or carry.declares_dividends
    states_carry |= bool(np.isfinite(np.fmax(table.forward, table.discount)).any())
    for is_in_the_way, obstacle in (
        (surface.timeline.as_of is None or chain.timeline.as_of is None, "needs a dated surface"),
        (states_carry, "takes no forwards, rates or dividends"),
        (calendar_order not in (None, surface.calendar_order), "cannot change calendar_order"),
    ):
        if is_in_the_way:
            raise InputError(
                f"{table.file[0]} has no two-sided quote. One side alone only bounds a vol, and an update from bounds "
                f"{obstacle}. Mend that, or give a quote with both a bid and an ask."
            )


def _of_both_kinds(table: Quotes, ledger: Ledger, curves: Curves) -> tuple[ImpliedVols, Ledger]:
    """A fit takes only one of a strike's call and put, but each is a bound."""
    is_put = table.sign < 0
    (calls, of_calls), (puts, of_puts) = (
        imply_vols(table, ledger.record(others, Reason.TWIN), curves) for others in (is_put, ~is_put)
    )
    return ImpliedVols(*np.where(is_put, puts, calls)), Ledger(np.where(is_put, of_puts.codes, of_calls.codes))


def _bounds(surface: SurfaceData, chain: Chain) -> tuple[Observations, Ledger]:
    """As vols on the surface's forwards. Prices are loosened by what the doubt about those is worth."""
    table = chain.placed(surface.curves.forward).table
    vols, ledger = _of_both_kinds(table, chain.ledger, surface.curves)
    if not ledger.in_use.any():
        raise InputError(f"{table.file[0]} has no usable quote: {ledger}. Check the spot, and the units of the prices.")
    (rows,) = np.nonzero(ledger.in_use)
    rows = rows[np.lexsort((vols.k[rows], table.expiry[rows]))]
    k, years, room = vols.k[rows], table.expiry[rows], np.ones(len(rows))
    if table.are_prices and surface.carry_errors:
        total_vol = np.sqrt(surface.variance(k, years))
        d1, forward_std = total_vol / 2 - k / total_vol, np.linalg.norm(surface.carry_errors.at(years)[0], axis=1)
        worth = cdf(table.sign[rows] * d1) * forward_std / np.maximum(pdf(d1) * total_vol, 1e-300)
        room = np.exp(np.minimum(FORWARD_STDS * worth, WIDEST))
    no_mid = np.full(len(k), np.nan)
    return Observations(rows, k, years, no_mid, vols.bid[rows] / room, vols.ask[rows] * room, 0 * k), ledger


def _breaches(surface: SurfaceData, bounds: Observations) -> Floats:
    """The move of ln vol that each bound asks for."""
    vol = surface.vol(bounds.k, bounds.expiry)
    return np.log(np.fmin(np.fmax(vol, bounds.low), bounds.high) / vol)


def _binding(fit: Fit, bounds: Observations, breaches: Floats) -> Conditioning:
    """On the broken bounds that the likeliest surface touches. Their multipliers solve a non-negative least squares."""
    rows = np.argsort(-np.abs(breaches))[: min(np.count_nonzero(breaches), MOST_MARKS)]
    k, years, side = bounds.k[rows], bounds.expiry[rows], np.sign(breaches[rows])
    covariance = fit.covariance(k, years) * np.outer(side, side)
    factor = np.linalg.cholesky(covariance + CONFLICT * np.diag(covariance.diagonal()))
    binds = nnls(factor.T, np.linalg.solve(factor, np.abs(breaches[rows])))[0] > 0
    return Conditioning(fit, k[binds], years[binds], breaches[rows][binds]).widened()


def _moved_inside(fit: Fit, bounds: Observations, breaches: Floats) -> Fit:
    surface, frame = fit.surface, frame_through(fit.surface, bounds.take(breaches != 0))
    # A far wing's bound is mostly its tick, so it is met where it stands and does not lead the rest.
    leading = breaches * (bounds.k**2 < CORE**2 * atm_variance(surface.variance, bounds.expiry))
    given = _binding(fit, bounds, leading) if leading.any() else None
    mean = sampled(given.variance if given else surface.variance, frame)
    spline = repaired(mean, frame, given.prior_std if given else fit.band, bounds)
    # If many are broken, the market may have moved as far where nothing is quoted.
    general = float(np.abs(leading).mean())

    def moves(k: Floats, years: Floats) -> Floats:
        return np.log(spline(k, years) / surface.variance(k, years)) / 2

    def covariance(k: Floats, years: Floats) -> Floats:
        move, at = moves(k, years), (k, years)
        return fit.covariance(*at) + np.outer(move, move) * local_correlation(fit.band, at, at) + general**2

    move = on_grid(moves, band_points(fit.band.total_vols), band_times(fit.band.expiries))
    band = replace(fit.band, table=np.sqrt(fit.band.table**2 + move**2 + general**2).clip(max=WIDEST))
    error = JointError.of(band, covariance, fit.joint_error.on_carry)
    return derived(fit, replace(surface, variance=spline), error, mean, [])


def _unmet(fit: Fit, chain: Chain, bounds: Observations) -> list[str]:
    """A note on any bounds that the others, or the absence of arbitrage, kept the surface from."""
    rows = bounds.rows[np.abs(_breaches(fit.surface, bounds)) > MET]
    if not len(rows):
        return []
    named = "; ".join(name_quote(chain, row) for row in rows[:NAMED])
    return [f"The surface could not meet {len(rows):,} of the bounds, among them {named}."]


def bounded(fit: Fit, chain: Chain) -> Fit:
    """`fit` has been carried to the chain's time and spot, with no quotes."""
    bounds, ledger = _bounds(fit.surface, chain)
    breaches = _breaches(fit.surface, bounds)
    is_stale = np.abs(breaches) > STALE_BOUND_MISS + STALE_BOUND_STDS * fit.band(bounds.k, bounds.expiry)
    is_stale &= is_stale.sum() == 1 and len(bounds) > FEWEST_TO_OUTVOTE
    stale, bounds, breaches = bounds.rows[is_stale], bounds.take(~is_stale), breaches[~is_stale]
    moved = _moved_inside(fit, bounds, breaches) if breaches.any() else fit
    notes = [
        "No quote is two-sided, so this is the earlier surface, carried forward and held to the quotes as bounds. "
        f"It had to move for {np.count_nonzero(breaches):,} of them.",
        *_unmet(moved, chain, bounds),
        f"Of {len(chain):,} quotes: {ledger.record(stale, Reason.OUTLIER)}.",
        *(f"{name_quote(chain, row)} is far from the surface and from the others, and is set aside." for row in stale),
        *chain.notes,
        *(note for note in fit.diagnostics.notes if note != NO_QUOTES),
    ]
    return replace(moved, diagnostics=replace(moved.diagnostics, notes=notes), earlier=fit.earlier)
