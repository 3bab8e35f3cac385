"""Bachelier's formula, its inverse, and the normal vol that gives the same price as one of Black's.

With x = |K - F|, s = normal vol √τ and a = x/s, an out-of-the-money option is worth

    s φ(a) g(a),    g(a) = 1 - a M(a),

where M is Mills' ratio. Its logarithm never underflows, so vols convert however far the strike is.
"""

import math

import numpy as np
lazy from scipy.special import erfcx

from volweave.formulas import black
from volweave.numerics.arrays import Floats
from volweave.numerics.normal import LOG_SQRT_2PI

SERIES_ABOVE = 100.0  # for a larger a the two terms of g cancel, and its series in 1/a takes over
_STEPS, _TOLERANCE = 50, 1e-13


def _g(a: Floats) -> Floats:
    y = 1 / np.maximum(a, SERIES_ABOVE) ** 2
    series = y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y)))
    return np.where(a > SERIES_ABOVE, series, 1 - a * math.sqrt(math.pi / 2) * erfcx(a / math.sqrt(2)))


def log_time_value(distance: Floats, total_vol: Floats) -> Floats:
    """ln of the undiscounted price out of the money. `distance` is |K - F|."""
    a = distance / total_vol
    return np.log(total_vol * _g(a)) - a * a / 2 - LOG_SQRT_2PI


def implied_total_vol(distance: Floats, log_value: Floats) -> Floats:
    """Invert `log_time_value`. It is concave in ln s with slope 1/g, so Newton's method rises from a lower bound."""
    largest_a = np.sqrt(np.maximum(2 * (np.log(np.maximum(distance, 1e-300)) - log_value), 1))
    total_vol = np.maximum(np.exp(log_value + LOG_SQRT_2PI), distance / largest_a)
    for _ in range(_STEPS):
        step = (log_value - log_time_value(distance, total_vol)) * _g(distance / total_vol)
        total_vol = total_vol * np.exp(step)
        if not (np.abs(step) > _TOLERANCE).any():
            break
    return total_vol


def normal_from_black(k: Floats, total_vol: Floats) -> Floats:
    """The total normal vol, over the forward, that prices the option at k = ln(K/F) as Black's `total_vol` does."""
    return implied_total_vol(np.abs(np.expm1(k)), black.log_time_value(k, total_vol))


def black_from_normal(k: Floats, normal: Floats) -> Floats:
    """Invert `normal_from_black`, on vectors. NaN where the price is above the strike or the forward, Black's cap."""
    value = np.exp(log_time_value(np.abs(np.expm1(k)), normal))
    total_vol, _ = black.implied_total_vol(value, np.exp(k), np.where(k < 0, -1.0, 1.0))
    # Where the price underflows, the two vols are nearly proportional.
    if (is_far := value < black.SMALLEST_PRICE).any():
        k, normal = k[is_far], normal[is_far]
        far = normal * k / np.expm1(k)
        for _ in range(8):
            far *= normal / normal_from_black(k, far)
        total_vol[is_far] = far
    return total_vol
