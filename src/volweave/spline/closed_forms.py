"""What follows from total variance and its derivatives. Every function takes vectors of equal length."""

import math

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.normal import cdf, pdf
from volweave.spline.model import VarianceModel, on_grid
from volweave.spline.variance import durrleman

JUST_BEFORE = 1 - 1e-13  # slopes in time jump at the nodes; the earlier one counts
SWAP_POINTS = 3001


def log_density(model: VarianceModel, k: Floats, years: Floats) -> Floats:
    """The risk-neutral density of ln(S/F), which is g φ(d2) / √w."""
    jet = model.jet(k, years)
    s = np.sqrt(jet.w)
    return durrleman(k, jet.w, jet.by_k, jet.by_kk) * pdf(k / s + s / 2) / s


def distribution(model: VarianceModel, k: Floats, years: Floats) -> Floats:
    jet = model.jet(k, years)
    s = np.sqrt(jet.w)
    return cdf(k / s + s / 2) + pdf(k / s + s / 2) * jet.by_k / (2 * s)


def local_vol(model: VarianceModel, k: Floats, years: Floats) -> Floats:
    """Dupire's √((dw/dτ) / g). NaN where the model has arbitrage."""
    jet = model.jet(k, years * JUST_BEFORE)
    g = durrleman(k, jet.w, jet.by_k, jet.by_kk)
    with np.errstate(invalid="ignore"):
        return np.sqrt(jet.by_time) / np.sqrt(g)


def mean_local_vol(model: VarianceModel, k: Floats, times: Floats, start: Floats, end: Floats) -> Floats:
    """For a row of `k` at each time, with forward variance averaged from that time's `start` to its `end`."""
    rise = on_grid(model.variance, k, end) - on_grid(model.variance, k, start)
    g = on_grid(lambda k, years: durrleman(k, *model.jet(k, years)[:3]), k, times)
    with np.errstate(invalid="ignore"):
        return np.sqrt(rise / (end - start)[:, None]) / np.sqrt(g)


def swap_vol(model: VarianceModel, years: float) -> float:
    """The root of the fair variance: the mean of w under φ(d2), which is the log contract by parts."""
    core = math.sqrt(model.variance(np.zeros(1), np.full(1, years))[0])
    x, step = np.linspace(-1, 1, SWAP_POINTS, retstep=True)
    reach = math.asinh(2000 / core)
    k = core * np.sinh(reach * x)
    jet = model.jet(k, np.full(len(k), years))
    s = np.sqrt(jet.w)
    d1 = s / 2 - k / s
    mass = pdf(d1 - s) * (1 + d1 * jet.by_k / (2 * s)) / s * np.hypot(k, core) * reach * step
    return math.sqrt(max(jet.w @ mass, 0) / years)


def moneyness_at_delta(model: VarianceModel, delta: Floats, years: Floats) -> Floats:
    """Solve d1(k) = Φ⁻¹(call delta). With no arbitrage d1 falls in k, so Newton's method has a bracket."""
    from scipy.special import ndtri  # slow to import, and needed only here

    wanted = np.sign(delta) * ndtri(np.abs(delta))
    s = np.sqrt(model.variance(np.zeros(len(delta)), years))
    k, rows = s * (s / 2 - wanted), np.arange(len(delta))
    low, high = np.full(len(k), -np.inf), np.full(len(k), np.inf)
    for _ in range(100):
        here = k[rows]
        jet = model.jet(here, years[rows])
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
