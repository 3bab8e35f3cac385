"""Delta under the conventions of the FX market, and the strikes that it names.

With k = ln(K/F), s = vol √τ, d1 = s/2 - k/s, d2 = d1 - s, and a sign of 1 for a call and -1 for a put,

    delta = sign D Φ(sign d1),    or with the premium taken out,    delta = sign D (K/F) Φ(sign d2).

D is the foreign discount factor for a spot delta, and 1 for a forward delta. See Reiswich and Wystup,
"FX Volatility Smile Construction" (2012).
"""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import log_ndtr, ndtr, ndtri

from volweave.numerics.arrays import Floats, flatten
from volweave.numerics.normal import LOG_SQRT_2PI

_STEPS, _TOLERANCE = 100, 1e-13


def black_delta(
    k: ArrayLike, total_vol: ArrayLike, sign: ArrayLike, *, discount: ArrayLike = 1.0, is_adjusted: ArrayLike = False
) -> Floats:
    shape, (k, s, sign, discount, is_adjusted) = flatten(k, total_vol, sign, discount, is_adjusted)
    d = s / 2 - k / s - is_adjusted * s
    return (sign * discount * np.exp(is_adjusted * k) * ndtr(sign * d)).reshape(shape)


def _adjusted_root(start: Floats, size: Floats, s: Floats, sign: Floats) -> Floats:
    """Solve k + ln Φ(sign d2) = ln size.

    The left side is concave, so Newton's method stays on the branch where it starts. A call's rises to a peak and then
    falls; the market means the root past the peak, and the unadjusted strike lies beyond that root. A step that
    crosses the peak shows that there is no root.
    """
    k = start
    for _ in range(_STEPS):
        x = -sign * (k / s + s / 2)
        log_chance = log_ndtr(x)
        slope = 1 - sign * np.exp(-x * x / 2 - LOG_SQRT_2PI - log_chance) / s
        step = (k + log_chance - np.log(size)) / np.where(sign * slope < 0, slope, np.nan)
        k = k - step
        if not (np.abs(step) > _TOLERANCE).any():
            break
    return k


def log_moneyness_at_delta(
    delta: ArrayLike, total_vol: ArrayLike, *, discount: ArrayLike = 1.0, is_adjusted: ArrayLike = False
) -> Floats:
    """The k of the call, or for a negative delta the put, that has this delta. NaN if none has."""
    shape, (delta, s, discount, is_adjusted) = flatten(delta, total_vol, discount, is_adjusted)
    sign, size = np.sign(delta), np.where(delta == 0, np.nan, np.abs(delta) / discount)
    k = s * (s / 2 - sign * ndtri(np.where(size < 1, size, np.nan)))
    if (rows := is_adjusted == 1).any():
        start = np.where((size >= 1) & (sign < 0), np.log(size), k)  # an adjusted put's delta has no bound
        k[rows] = _adjusted_root(start[rows], size[rows], s[rows], sign[rows])
    return k.reshape(shape)


def delta_neutral_log_moneyness(total_vol: ArrayLike, *, is_adjusted: ArrayLike = False) -> Floats:
    """The k at which a straddle has no delta."""
    return np.where(is_adjusted, -0.5, 0.5) * np.square(total_vol)
