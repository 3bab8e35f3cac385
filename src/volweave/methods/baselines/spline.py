"""A cubic spline through each smile, joined linearly in total variance."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline, make_smoothing_spline

from volweave.market.observations import Observations
from volweave.methods.dense import residual_band
from volweave.methods.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats

FEWEST_TO_SMOOTH = 8


def _smile(quotes: Observations) -> Callable[[Floats], Floats]:
    """Quotes with spreads are smoothed by cross-validation, and exact ones interpolated. Wings are straight."""
    _, first, group = np.unique(quotes.k.round(7), return_index=True, return_inverse=True)
    k, vol = quotes.k[first], np.bincount(group, quotes.vol) / np.bincount(group)
    if len(k) == 1:
        return lambda x: np.full(len(x), vol[0])
    unit = np.ptp(k) / len(k)
    if len(k) >= FEWEST_TO_SMOOTH and quotes.half_spread.all():
        curve = make_smoothing_spline(k / unit, vol, np.median(quotes.half_spread) / quotes.half_spread[first])
    else:
        curve = CubicSpline(k / unit, vol, bc_type="natural")

    def smile(x: Floats) -> Floats:
        inside = np.clip(x, k[0], k[-1]) / unit
        return np.maximum(curve(inside) + curve(inside, 1) * (x / unit - inside), vol.min() / 2)

    return smile


def fit_spline(problem: Problem) -> Estimate:
    quotes = problem.market.observations.with_vol
    smiles, expiries = [_smile(one) for one in quotes.slices()], quotes.coverage.expiries

    def vol(k: Floats, years: Floats) -> Floats:
        years, variance = np.clip(years, expiries[0], expiries[-1]), np.zeros(len(k))
        position = np.interp(years, expiries, np.arange(len(expiries)))
        for j, smile in enumerate(smiles):
            weight = 1 - np.abs(position - j)
            near = weight > 0
            variance[near] += weight[near] * smile(k[near]) ** 2 * expiries[j]
        return np.sqrt(variance / years)

    return Estimate(vol, residual_band(vol, quotes), {})
