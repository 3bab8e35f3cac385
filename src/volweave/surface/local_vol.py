"""Dupire's local vol."""

import numpy as np

from volweave.market.curves import HORIZON
from volweave.numerics.arrays import Floats, runs
from volweave.surface.data import SurfaceData
from volweave.surface.spline import VarianceSpline, durrleman
from volweave.surface.total_variance import TotalVariance, on_grid

JUST_BEFORE = 1 - 1e-13  # slopes in time jump at the nodes; the earlier one counts
GAUSS_POINTS = (0.5 - 0.5 / 3**0.5, 0.5 + 0.5 / 3**0.5)
SMOOTH_TIMES = np.geomspace(1e-4, HORIZON, 120)  # between two of these, a smile changes little
MOST_PIECES = 500_000  # that are integrated at once


def local_vol(variance: TotalVariance, k: Floats, years: Floats) -> Floats:
    """Dupire's √((dw/dτ) / g). NaN where the surface has arbitrage."""
    jet = variance.jet(k, years * JUST_BEFORE)
    g = durrleman(k, jet.w, jet.by_k, jet.by_kk)
    with np.errstate(invalid="ignore"):
        return np.sqrt(jet.by_time) / np.sqrt(g)


def slope_changes(surface: SurfaceData) -> Floats:
    """The times at which the slope of total variance or of a curve changes, from zero to the horizon."""
    spline = surface.variance
    times = np.r_[spline.times, spline.clock_times] if isinstance(spline, VarianceSpline) else surface.coverage.expiries
    return np.union1d(times, surface.curves.times)


def step_local_vol(surface: SurfaceData, k: Floats, years: Floats, start: Floats, *, keeps_strike: bool) -> Floats:
    """The root mean square from `start` to `years`, by Gauss's rule on each smooth piece. `k` is that at the end."""
    breaks, log_forward = np.union1d(slope_changes(surface), SMOOTH_TIMES), surface.curves.log_forward_at
    first = np.searchsorted(breaks, start, side="right") - 1
    counts, variance = np.searchsorted(breaks, years) - first, np.zeros(len(k))
    for rows in np.array_split(np.arange(len(k)), counts.sum() // MOST_PIECES + 1):
        run, piece = runs(counts[rows])
        point = rows[run]
        opens, closes = (breaks[first[point] + piece + side].clip(start[point], years[point]) for side in (0, 1))
        for share in GAUSS_POINTS:
            times = opens + share * (closes - opens)
            drift = log_forward(years[point]) - log_forward(times) if keeps_strike else 0.0
            squares = local_vol(surface.variance, k[point] + drift, times) ** 2
            variance += np.bincount(point, squares * (closes - opens), len(k))
    return np.sqrt(variance / (len(GAUSS_POINTS) * (years - start)))


def mean_local_vol(variance: TotalVariance, k: Floats, times: Floats, start: Floats, end: Floats) -> Floats:
    """For a row of `k` at each time, with forward variance averaged from that time's `start` to its `end`."""
    rise = on_grid(variance, k, end) - on_grid(variance, k, start)
    g = on_grid(lambda k, years: durrleman(k, *variance.jet(k, years)[:3]), k, times)
    with np.errstate(invalid="ignore"):
        return np.sqrt(rise / (end - start)[:, None]) / np.sqrt(g)
