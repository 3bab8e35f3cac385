"""A surface after time has passed and the spot and vols have moved, as a formula in the earlier one.

    w'(k, τ) = (√(μ w((k + offset) / √μ, τ + elapsed)) + added_vol √τ)²

Scaling by μ ≤ 1 keeps a smile's shape in total vols, and cannot give it a butterfly arbitrage. The other moves can.
"""

from dataclasses import dataclass

import numpy as np

from volweave.market.curves import HORIZON, from_now
from volweave.market.observations import Coverage
from volweave.numerics.arrays import Floats
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import TotalVariance

LONGEST_STRETCH = 50.0  # in k; a smile with no variance left would be read infinitely far out
LEAST_VOL = 0.1  # the share of a vol that is left, however much is taken from it
LEAST_SCALE = 1e-12


def atm_variance(variance: TotalVariance, years: Floats) -> Floats:
    return variance.at_the_money(years) if isinstance(variance, VarianceSpline) else variance(0 * years, years)


def kinks(variance: VarianceSpline, elapsed: float) -> Floats:
    """The times from now between which total variance is linear."""
    times = from_now(np.union1d(variance.clock_times[:-1], variance.times), elapsed)
    return np.unique(np.append(times.clip(0), HORIZON))


@dataclass(frozen=True, eq=False)
class Moved:
    variance: VarianceSpline
    elapsed: float  # years
    times: Floats  # from now to the horizon
    theta: Floats  # at each: the variance at the money that sets μ
    offsets: Floats  # of k, at each
    added_vol: float = 0.0

    def scale(self, years: Floats) -> Floats:
        """μ."""
        was = atm_variance(self.variance, years + self.elapsed)
        return np.maximum(np.interp(years, self.times, self.theta) / was, LEAST_SCALE)

    def origin(self, k: Floats, years: Floats) -> tuple[Floats, Floats]:
        """The point of the earlier surface that each one comes from."""
        stretched = (k + np.interp(years, self.times, self.offsets)) / np.sqrt(self.scale(years))
        return stretched.clip(np.minimum(k, -LONGEST_STRETCH), np.maximum(k, LONGEST_STRETCH)), years + self.elapsed

    def placed(self, coverage: Coverage) -> Coverage:
        """Where strikes that were quoted come to, for expiries that are already counted from now."""
        root, offset = np.sqrt(self.scale(coverage.expiries)), np.interp(coverage.expiries, self.times, self.offsets)
        return Coverage(coverage.expiries, coverage.lowest * root - offset, coverage.highest * root - offset)

    def __call__(self, k: Floats, years: Floats) -> Floats:
        total_vol = np.sqrt(self.scale(years) * self.variance(*self.origin(k, years)))
        return np.maximum(total_vol + self.added_vol * np.sqrt(years), LEAST_VOL * total_vol) ** 2
