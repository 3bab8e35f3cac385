"""The carry with its doubt, in the form that a model of vols can refine."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.mixture import Mixture, Rows
from volweave.market.carry.state import DISCOUNT, CarryState, Options
from volweave.market.curves import Curves, from_stated_spot
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Pointwise, by_slot
from volweave.quotes.chain import Quotes

MATERIAL, LEAST_TOLERANCE = 0.25, 1e-3  # of a quote's half-spread, and the least that is taken to be, in ln vol
STALE_SPOT, FUTURES_BASIS = 0.003, 0.2  # the second is a year, between a spot and its first future
WIDE, WIDEST = 0.05, 6.0  # half-spreads in ln vol
MOST_FACTORS = 12
UNDONE = 0.5  # of a step, if the next leaves less of it
LATTICE_SPACING = 0.25  # total vols
LARGEST_EXPOSURE = 5.0  # in ln vol. An option that is about to be exercised has no vega, and would have any


@dataclass(frozen=True, eq=False)
class Carry:
    """The true parameters are the state's plus `factor @ z`, for z with mean `offset` and unit covariance."""

    state: CarryState
    regimes: Mixture  # the same doubt in full, of which `factor` and `offset` are a Gaussian summary
    factor: Floats
    offset: Floats
    spot: float | None  # as the user stated it
    last_step: Floats | None = None  # of the state's vector, if the smiles have revised it

    @property
    def stated_spot(self) -> float | None:
        """If it is near enough to the implied one to start the forward from."""
        allowed = STALE_SPOT + FUTURES_BASIS * self.state.expiries[0] * self.state.on_futures
        return self.spot if self.spot and abs(np.log(self.state.curves.spot / self.spot)) <= allowed else None

    @cached_property
    def curves(self) -> Curves:
        curves = self.state.curves
        return from_stated_spot(curves, self.stated_spot, self.state.expiries[0]) if self.stated_spot else curves

    @cached_property
    def _to_factors(self) -> Floats:
        return np.linalg.pinv(self.factor, rcond=1e-13)

    def given(self, rows: Rows) -> tuple[Mixture, Floats]:
        """The regimes, given more evidence on the first few factors. With the step that it makes in those."""
        design = rows.design @ self._to_factors[: rows.design.shape[1]]
        later = self.regimes.given(rows._replace(design=design), self.state.vector)
        return later, (self._to_factors @ (later.mean - self.state.vector))[: rows.design.shape[1]]

    def revised(self, later: Mixture) -> Carry:
        """At the mean of those regimes, with a summary that is no surer than before.

        A smile bends to fit a wrong carry, so it rules no regime out, and it moves the carry only part of the way.
        The doubt therefore grows with the distance that the carry has come.
        """
        centre, step = self.state.vector + self.factor @ self.offset, later.mean - self.state.vector
        if self._is_undone_by(step):
            step = step / 2
        point = self.state.vector + step
        factor = self.regimes.widened_by(later).factor_about(point)
        offset = np.linalg.pinv(factor, rcond=1e-13) @ (centre - point)
        return replace(self, state=self.state.moved(step), factor=factor, offset=offset, last_step=step)

    def _is_undone_by(self, step: Floats) -> bool:
        """A step can change which quotes are fitted, so that the revisions swing between two carries for ever."""
        if self.last_step is None:
            return False
        last, both = self._to_factors @ self.last_step, self._to_factors @ (self.last_step + step)
        return bool(np.linalg.norm(both) < UNDONE * np.linalg.norm(last))

    def narrowed(self, factor: Floats) -> Carry:
        """Given a factor of the covariance that the first few factors are now known to have."""
        count = len(factor)
        return replace(self, factor=np.hstack([self.factor[:, :count] @ factor, self.factor[:, count:]]))


def linearised(carry: Carry, quotes: Quotes, observed: Observations, smooth_vol: Pointwise) -> Observations:
    """Two-sided quotes, with ln vol taken as linear in price for those that are wide and in the money.

    Their time value is mostly noise. Its implied vol is then biased low, or is missing just where the mid is low.
    """
    state, rows = carry.state, observed.rows
    half = (quotes.ask - quotes.bid)[rows] / 2
    spread = np.nan_to_num(observed.half_spread / observed.vol, nan=np.inf)
    is_wide = (quotes.sign[rows] * observed.k < 0) & (half > 0) & (spread > WIDE)
    if not is_wide.any():
        return observed.with_vol
    wide, own_share = observed.take(is_wide), (WIDE / spread[is_wide]) ** 2
    smooth = smooth_vol(wide.k, wide.expiry)
    about = smooth * np.nan_to_num(wide.vol / smooth, nan=1.0) ** own_share
    options, total_vol = _options(state, quotes, wide), about * np.sqrt(wide.expiry)
    price = state.european_prices(options, total_vol) + state.premiums(options, total_vol)
    by_log_vol = np.maximum(state.vega(options, total_vol) * total_vol, 1e-12 * options.strike)
    miss, width = (quotes.mid[wide.rows] - price) / by_log_vol, half[is_wide] / by_log_vol
    vol, half_spread = observed.vol.copy(), observed.half_spread.copy()
    vol[is_wide] = about * np.exp(np.where((width < WIDEST) & (np.abs(miss) < WIDEST), miss, np.nan))
    half_spread[is_wide] = width * vol[is_wide]
    return replace(observed, vol=vol, half_spread=half_spread).with_vol


def _options(state: CarryState, quotes: Quotes, observed: Observations) -> Options:
    rows = observed.rows
    return Options(
        np.searchsorted(state.expiries, observed.expiry), quotes.strike[rows], quotes.sign[rows], quotes.american[rows]
    )


def _in_log_vol(state: CarryState, options: Options, k: Floats, total_vol: Floats) -> Floats:
    """[option, channel]. Out of the money it is smooth along a smile, so lattices are needed at only some strikes."""
    side = 2 * options.slot + options.sign / 2
    is_smooth = options.american & (options.sign * k > 0)
    # A quote is skipped if both its neighbours are of its kind, and it is not the first in its stretch of the smile.
    stretch, is_skipped = np.floor(k / total_vol / LATTICE_SPACING), is_smooth.copy()
    is_skipped[1:-1] &= is_smooth[:-2] & is_smooth[2:] & (side[:-2] == side[2:]) & (stretch[:-2] == stretch[1:-1])
    is_skipped[[0, -1]] = False
    (rows,), place = np.nonzero(~is_skipped), options.slot + np.tanh(k) / 4
    some = Options._make(values[rows] for values in options)
    by_channel, by_total_vol = state.derivatives(some, total_vol[rows])
    by_channel /= np.maximum(by_total_vol * total_vol[rows], 1e-12 * some.strike)[:, None]
    if not is_skipped.any():
        return by_channel
    filled = np.column_stack([np.interp(place, place[rows], column) for column in by_channel.T])
    filled[rows] = by_channel
    return filled


class Exposure(NamedTuple):
    carry: Carry  # with the factors that matter to the quotes first
    loadings: Floats  # [quote, factor]: how far each one's ln vol is overstated, for a unit of each of those factors


def exposure(carry: Carry, quotes: Quotes, observed: Observations, smooth_vol: Floats) -> Exposure:
    """A wrong carry moves the vols of calls and puts in different ways, so the smile can tell of it.

    Vegas are taken at `smooth_vol`. At the quoted vols they would follow the noise, and bias the estimate.
    """
    state, rows = carry.state, observed.rows
    if not quotes.are_prices or not carry.factor.any():
        return Exposure(carry, np.empty((len(rows), 0)))
    options = _options(state, quotes, observed)
    by_channel, slot = _in_log_vol(state, options, observed.k, smooth_vol * np.sqrt(observed.expiry)), options.slot
    # A quote's loadings are its row of channels times its expiry's matrix, and are formed only for the leading factors.
    used = slice(None) if options.american.any() else slice(DISCOUNT + 1)
    by_channel, by_factor = by_channel[:, used], state.channels.times(carry.factor, used)
    sizes = np.sqrt(np.abs(np.vecdot(by_slot(by_channel, by_factor @ by_factor.mT, slot), by_channel)))
    tolerance = np.maximum(observed.half_spread / observed.vol, LEAST_TOLERANCE)[:, None]
    if (sizes[:, None] <= MATERIAL * tolerance).all():
        return Exposure(carry, np.empty((len(rows), 0)))
    by_channel /= np.maximum(sizes / LARGEST_EXPOSURE, 1)[:, None]
    relative, starts = by_channel / tolerance, np.flatnonzero(np.diff(slot, prepend=-1))
    grams = np.array([part.T @ part for part in np.split(relative, starts[1:])])
    quoted, size = by_factor[slot[starts]], len(carry.offset)
    rotation = np.linalg.eigh(quoted.reshape(-1, size).T @ (grams @ quoted).reshape(-1, size))[1][:, ::-1].copy()
    rotated = replace(carry, factor=carry.factor @ rotation, offset=carry.offset @ rotation)
    loadings = by_slot(by_channel, state.channels.times(rotated.factor[:, :MOST_FACTORS], used), slot)
    is_material = np.abs(loadings / tolerance).max(axis=0) > MATERIAL
    count = int(np.flatnonzero(np.append(True, is_material))[-1])
    return Exposure(rotated, loadings[:, :count])
