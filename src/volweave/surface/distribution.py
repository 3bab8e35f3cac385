"""The risk-neutral distribution of the underlying at one expiry, and the variance swap that it prices."""

import math

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.normal import cdf, pdf
from volweave.surface.spline import durrleman
from volweave.surface.total_variance import TotalVariance

SWAP_POINTS = 3001


def log_density(variance: TotalVariance, k: Floats, years: Floats) -> Floats:
    """The risk-neutral density of ln(S/F), which is g φ(d2) / √w."""
    jet = variance.jet(k, years)
    s = np.sqrt(jet.w)
    return durrleman(k, jet.w, jet.by_k, jet.by_kk) * pdf(k / s + s / 2) / s


def distribution(variance: TotalVariance, k: Floats, years: Floats) -> Floats:
    jet = variance.jet(k, years)
    s = np.sqrt(jet.w)
    return cdf(k / s + s / 2) + pdf(k / s + s / 2) * jet.by_k / (2 * s)


def swap_vol(variance: TotalVariance, years: float) -> float:
    """The root of the fair variance: the mean of w under φ(d2), which is the log contract by parts."""
    core = math.sqrt(variance(np.zeros(1), np.full(1, years))[0])
    x, step = np.linspace(-1, 1, SWAP_POINTS, retstep=True)
    reach = math.asinh(2000 / core)
    k = core * np.sinh(reach * x)
    jet = variance.jet(k, np.full(len(k), years))
    s = np.sqrt(jet.w)
    d1 = s / 2 - k / s
    mass = pdf(d1 - s) * (1 + d1 * jet.by_k / (2 * s)) / s * np.hypot(k, core) * reach * step
    return math.sqrt(max(jet.w @ mass, 0) / years)
