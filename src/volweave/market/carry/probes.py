"""Quotes in the money, as evidence on the carry.

Such a quote is mostly intrinsic value, so with a vol it gives the forward. Its twin, the other option at its strike,
supplies that vol exactly, which is put-call parity. With no twin the vol is only roughly known, which matters less
the deeper the option is.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import implied_total_vol
from volweave.market.carry.pairs import Pairs, price_half_spreads
from volweave.market.carry.prior import CarryPrior
from volweave.market.carry.state import CarryState, Derivatives, Options
from volweave.numerics.arrays import Bools, Floats, Ints, group_median, runs
from volweave.quotes.chain import Quotes

AMERICAN_PAIRS, EUROPEAN_PAIRS, LONE_QUOTES = 16, 40, 12  # of each expiry
ENOUGH_PAIRS = 4  # for an expiry to do without quotes that have no twin
LEAST_DEPTH = 0.5  # total vols in the money, for one of those
NEAR_THE_MONEY = 1.5  # total vols
TYPICAL_VOL = 0.4  # where no quote has one
LEAST_TOTAL_VOL, MOST_TOTAL_VOL = 1e-4, 8.0


class Misses(NamedTuple):
    """Each probe's price less the model's, in cash."""

    miss: Floats
    by_channel: Floats  # of the model's price
    half_spread: Floats
    vol_error: Floats  # what the doubt about its vol is worth
    premium: Floats
    by_call_premium: Floats  # how the miss moves with a premium on the call, of its delta times the spot


def _rough_total_vols(quotes: Quotes, rows: Ints, slot: Ints, state: CarryState) -> Floats:
    """At the money of each expiry, from the quotes near it."""
    forward, years = np.exp(state.log_forwards)[slot], state.expiries
    ratio = quotes.strike[rows] / forward
    total_vol, _ = implied_total_vol(quotes.mid[rows] / (forward * state.discounts[slot]), ratio, quotes.sign[rows])
    is_near = np.abs(np.log(ratio)) < NEAR_THE_MONEY * total_vol
    is_near = is_near if is_near.any() else total_vol > 0
    vols = group_median(total_vol[is_near], slot[is_near], len(years)) / np.sqrt(years)
    is_known = np.isfinite(vols)
    vols = np.interp(years, years[is_known], vols[is_known]) if is_known.any() else np.full(len(years), TYPICAL_VOL)
    return np.clip(vols * np.sqrt(years), LEAST_TOTAL_VOL, MOST_TOTAL_VOL)


def rough_vols(quotes: Quotes, in_use: Bools, state: CarryState) -> Floats:
    """At the money of each expiry."""
    (rows,) = np.nonzero(in_use & np.isfinite(quotes.mid))
    total_vols = _rough_total_vols(quotes, rows, np.searchsorted(state.expiries, quotes.expiry[rows]), state)
    return total_vols / np.sqrt(state.expiries)


@dataclass(frozen=True, eq=False)
class Probes:
    """In order of expiry. `legs` holds each probe's own option, and then its twin or, with no twin, itself again."""

    legs: Options
    prices: Floats
    half_spreads: Floats
    has_twin: Bools
    total_vols: Floats  # of each leg; with no twin, a likely one and a high one

    @classmethod
    def of(cls, quotes: Quotes, in_use: Bools, pairs: Pairs, state: CarryState, prior: CarryPrior) -> Probes:
        (rows,), half, count = (
            np.nonzero(in_use & np.isfinite(quotes.mid)),
            price_half_spreads(quotes),
            len(state.expiries),
        )
        slot = np.searchsorted(state.expiries, quotes.expiry).clip(0, count - 1)
        at_the_money = _rough_total_vols(quotes, rows, slot[rows], state)[slot]
        with np.errstate(invalid="ignore", divide="ignore"):
            depth = quotes.sign * (state.log_forwards[slot] - np.log(quotes.strike)) / at_the_money

        is_lone = (depth > LEAST_DEPTH) & (np.bincount(pairs.slot, minlength=count) < ENOUGH_PAIRS)[slot]
        is_lone[pairs.call] = is_lone[pairs.put] = False
        lone = rows[is_lone[rows]]
        lone = lone[np.lexsort((np.abs(depth[lone] - 3), slot[lone]))]
        lone = lone[runs(np.bincount(slot[lone]))[1] < LONE_QUOTES]
        most = AMERICAN_PAIRS if quotes.american.any() else EUROPEAN_PAIRS
        pairs = pairs.nearest(np.abs(depth[pairs.call]), most, spread_out=True)
        is_call = depth[pairs.call] > 0
        own = np.append(np.where(is_call, pairs.call, pairs.put), lone)
        other = np.append(np.where(is_call, pairs.put, pairs.call), lone)
        order = np.argsort(slot[own], kind="stable")
        own, other = own[order], other[order]

        # Vols rise into either wing, by an amount that is not known.
        wing = np.log1p(0.12 * np.abs(depth[own]).clip(max=6))
        likely = at_the_money[own] * np.exp(wing)
        high = np.where(own == other, likely * np.exp(prior.vol_error + wing), likely)
        both = np.append(own, other)
        legs = Options(slot[both], quotes.strike[both], quotes.sign[both], quotes.american[both])
        probes = cls(legs, quotes.mid[both], half[both], own != other, np.append(likely, high))
        return probes.at_twins_vols(state, np.zeros(len(both)))

    def __len__(self) -> int:
        return len(self.has_twin)

    @property
    def slot(self) -> Ints:
        return self.legs.slot[: len(self)]

    def at_twins_vols(self, state: CarryState, premiums: Floats) -> Probes:
        """A step towards the vols that the twins imply. European parity holds at any vol."""
        if not self.legs.american.any():
            return self
        twins, forward = slice(len(self), None), np.exp(state.log_forwards)[self.slot]
        european = (self.prices - premiums)[twins] / (forward * state.discounts[self.slot])
        implied, _ = implied_total_vol(european, self.legs.strike[twins] / forward, self.legs.sign[twins])
        implied = np.tile(np.where(self.has_twin, implied.clip(LEAST_TOTAL_VOL, MOST_TOTAL_VOL), np.nan), 2)
        return replace(self, total_vols=np.where(np.isnan(implied), self.total_vols, implied))

    def misses(self, state: CarryState, derivatives: Derivatives, premiums: Floats) -> Misses:
        model = state.european_prices(self.legs, self.total_vols) + premiums
        (own, other), (own_half, other_half) = np.split(self.prices - model, 2), np.split(self.half_spreads, 2)
        (own_by, other_by), (own_vega, other_vega) = (np.split(values, 2) for values in derivatives)
        # A miss of the twin is a miss in vol, of which the probe takes its share.
        share = np.minimum((own_vega + 1e-9 * own_half) / (other_vega + 1e-9 * own_half), 2) * self.has_twin
        calls = derivatives.by_channel[:, 0] * (self.legs.sign > 0)
        return Misses(
            own - share * other,
            own_by - share[:, None] * other_by,
            np.hypot(own_half, share * other_half),
            np.abs(own - other) * ~self.has_twin,
            premiums[: len(self)],
            (calls[: len(self)] - share * calls[len(self) :]),
        )
