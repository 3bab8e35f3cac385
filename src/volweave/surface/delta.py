"""The place on a smile that has a given delta."""

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.surface.total_variance import TotalVariance


def moneyness_at_delta(variance: TotalVariance, delta: Floats, years: Floats) -> Floats:
    """Solve d1(k) = Φ⁻¹(call delta). With no arbitrage d1 falls in k, so Newton's method has a bracket."""
    from scipy.special import ndtri  # slow to import, and needed only here

    wanted = np.sign(delta) * ndtri(np.abs(delta))
    s = np.sqrt(variance(np.zeros(len(delta)), years))
    k, rows = s * (s / 2 - wanted), np.arange(len(delta))
    low, high = np.full(len(k), -np.inf), np.full(len(k), np.inf)
    for _ in range(100):
        here = k[rows]
        jet = variance.jet(here, years[rows])
        s = np.sqrt(jet.w)
        d1 = s / 2 - here / s
        excess, fall = d1 - wanted[rows], (1 + (d1 - s) * jet.by_k / (2 * s)) / s
        low[rows], high[rows] = np.where(excess >= 0, here, low[rows]), np.where(excess <= 0, here, high[rows])
        longest = s + np.abs(here)
        step = here + np.clip(excess / np.maximum(fall, 1e-9), -longest, longest)
        is_bracketed = np.isfinite(low[rows]) & np.isfinite(high[rows])
        is_astray = is_bracketed & ((step < low[rows]) | (step > high[rows]))
        step[is_astray] = (low[rows][is_astray] + high[rows][is_astray]) / 2
        k[rows] = step
        if not len(rows := rows[np.abs(excess) > 1e-9]):
            break
    return k
