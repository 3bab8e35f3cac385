"""Dupire's local vol."""

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.surface.spline import durrleman
from volweave.surface.total_variance import TotalVariance, on_grid

JUST_BEFORE = 1 - 1e-13  # slopes in time jump at the nodes; the earlier one counts


def local_vol(variance: TotalVariance, k: Floats, years: Floats) -> Floats:
    """Dupire's √((dw/dτ) / g). NaN where the surface has arbitrage."""
    jet = variance.jet(k, years * JUST_BEFORE)
    g = durrleman(k, jet.w, jet.by_k, jet.by_kk)
    with np.errstate(invalid="ignore"):
        return np.sqrt(jet.by_time) / np.sqrt(g)


def mean_local_vol(variance: TotalVariance, k: Floats, times: Floats, start: Floats, end: Floats) -> Floats:
    """For a row of `k` at each time, with forward variance averaged from that time's `start` to its `end`."""
    rise = on_grid(variance, k, end) - on_grid(variance, k, start)
    g = on_grid(lambda k, years: durrleman(k, *variance.jet(k, years)[:3]), k, times)
    with np.errstate(invalid="ignore"):
        return np.sqrt(rise / (end - start)[:, None]) / np.sqrt(g)
