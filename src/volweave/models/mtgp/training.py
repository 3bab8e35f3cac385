"""The quotes in the model's terms, as both learning and conditioning need them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.arbitrage.quoted import find_violations
from volweave.market.observations import Observations
from volweave.models.mtgp.field import LEAN_KNOTS, Field, Points
from volweave.numerics.arrays import Bools, Floats, Ints

FEWEST_OF_A_SIDE = 0.03  # as a share of the quotes
END_SLACK = 2.0  # times the others', for a bare vol at the end of a smile, which may well turn there
PILLARS = 3  # so few bare vols define their smile, and leave none to check another by


@dataclass(frozen=True, eq=False)
class TrainingSet:
    field: Field
    quotes: Observations
    times: Floats  # the quoted expiries, and any others that the posterior is wanted at
    carry_loadings: Floats  # [quote, factor]: what the carry's error adds to ln vol
    sign: Floats  # of each option that is quoted by price, else NaN
    carry_offset: Floats  # the mean of those factors, a priori
    is_american: bool  # so that its vols rest on a model of early exercise
    stale_share: float = 0.0  # of the chain's quotes, that offer an arbitrage against the others or the underlying

    @cached_property
    def slot(self) -> Ints:
        return np.searchsorted(self.times, self.quotes.expiry)

    @property
    def is_one_sided(self) -> bool:
        """Whether it lacks calls, or puts, that are out of the money. Where those meet, they show the forward."""
        outside = self.sign * (self.sign * self.quotes.k > 0)
        return bool(min(np.mean(outside > 0), np.mean(outside < 0)) < FEWEST_OF_A_SIDE)

    @cached_property
    def exposures(self) -> Floats:
        """To the errors that many quotes share."""
        if not self.field.has_lean:
            return self.carry_loadings
        depth = np.abs(self.field.sabr.at(self.quotes.k, self.times, self.slot).u)
        shapes = [np.interp(depth, LEAN_KNOTS, unit) for unit in np.eye(len(LEAN_KNOTS))]
        return np.column_stack([self.carry_loadings, *(self.spread * (self.sign * self.quotes.k < 0) * shapes)])

    @cached_property
    def points(self) -> Points:
        return self.field.points(self.quotes.k, self.times, self.slot, self.exposures)

    @cached_property
    def targets(self) -> Floats:
        """ln vol less the at-the-money level, and less what the carry is expected to add."""
        return np.log(self.quotes.vol) - self.points.level - self.carry_loadings @ self.carry_offset

    @cached_property
    def spread(self) -> Floats:
        """The half-spread in ln vol."""
        return self.quotes.half_spread / self.quotes.vol

    @cached_property
    def slack(self) -> Floats:
        """The miss in ln vol that never makes a quote an outlier."""
        noise = self.field.shape.noise
        if self.spread.any():
            return self.spread + noise.least_miss
        if self.field.continues:
            return np.full(len(self.slot), noise.least_bare_miss)
        checked = noise.least_bare_miss * np.where(self._is_sound_end(), END_SLACK, 1)
        return np.where(np.bincount(self.slot)[self.slot] > PILLARS, checked, noise.least_pillar_miss)

    def _is_sound_end(self) -> Bools:
        """Whether each quote ends its smile, and is a leg of no arbitrage."""
        trades = find_violations(self.quotes, tradable=False, calendar_order=False)
        is_end = (np.diff(self.slot, prepend=-1) != 0) | (np.diff(self.slot, append=-1) != 0)
        return is_end & ~np.isin(self.quotes.rows, [trades.sold, trades.bought_below, trades.bought_above])
