"""A cubic spline through each smile, joined linearly in total variance."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline, make_smoothing_spline

from volweave.market.observations import Observations
from volweave.models.dense import ResidualBand
from volweave.models.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats

FEWEST_TO_SMOOTH = 8


@dataclass(frozen=True, eq=False)
class Smile:
    """Quotes with spreads are smoothed by cross-validation, and exact ones interpolated. Wings are straight."""

    k: Floats
    quoted: Floats
    unit: float  # of k
    curve: CubicSpline | None  # or a B-spline; none for a single quote

    @classmethod
    def of(cls, quotes: Observations) -> Smile:
        _, first, group = np.unique(quotes.k.round(7), return_index=True, return_inverse=True)
        k, vol = quotes.k[first], np.bincount(group, quotes.vol) / np.bincount(group)
        unit = np.ptp(k) / len(k)
        if len(k) >= FEWEST_TO_SMOOTH and quotes.half_spread.all():
            weights = np.median(quotes.half_spread) / quotes.half_spread[first]
            return cls(k, vol, unit, make_smoothing_spline(k / unit, vol, weights))
        return cls(k, vol, unit, CubicSpline(k / unit, vol, bc_type="natural") if len(k) > 1 else None)

    def vol(self, k: Floats) -> Floats:
        if self.curve is None:
            return np.full(len(k), self.quoted[0])
        inside = np.clip(k, self.k[0], self.k[-1]) / self.unit
        return np.maximum(self.curve(inside) + self.curve(inside, 1) * (k / self.unit - inside), self.quoted.min() / 2)


@dataclass(frozen=True, eq=False)
class JoinedSmiles:
    expiries: Floats
    smiles: list[Smile]

    def vol(self, k: Floats, years: Floats) -> Floats:
        years, variance = np.clip(years, self.expiries[0], self.expiries[-1]), np.zeros(len(k))
        position = np.interp(years, self.expiries, np.arange(len(self.expiries)))
        for j, smile in enumerate(self.smiles):
            weight = 1 - np.abs(position - j)
            near = weight > 0
            variance[near] += weight[near] * smile.vol(k[near]) ** 2 * self.expiries[j]
        return np.sqrt(variance / years)


def fit_spline(problem: Problem) -> Estimate:
    quotes = problem.market.observations.with_vol
    vol = JoinedSmiles(quotes.coverage.expiries, [Smile.of(one) for one in quotes.slices()]).vol
    return Estimate(vol, ResidualBand.of(vol, quotes), {})
