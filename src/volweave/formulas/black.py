"""Black's formula and its inverse, accurate far into the wings.

With k = ln(K/F), s = vol √τ, a = |k|/s and t = s/2, an out-of-the-money option is worth

    F φ(d1) [M(a - t) - M(a + t)]  =  min(F, K) - F φ(d1) [M(t - a) + M(t + a)],

where M is Mills' ratio. The logarithm of either form needs no exponential and never underflows.
"""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from volweave.numerics.arrays import Floats, flatten
from volweave.numerics.compiled import compiled, inlined
from volweave.numerics.normal import LOG_SQRT_2PI, mills, pdf

SERIES_BELOW = 0.01  # for a smaller t the two Mills ratios cancel, and their Taylor series takes over
PRICE_ROUNDING = 8 * np.finfo(float).eps
SMALLEST_PRICE = 1e-280  # over the forward; a lower one loses digits to underflow
BLOCK = 8192  # arrays of this length stay in the processor's cache between passes


class PriceStatus(IntEnum):
    """Why a price has no implied vol."""

    OK = 0
    TOO_LOW = 1
    TOO_HIGH = 2
    NO_TIME_VALUE = 3
    MISSING = 4


@inlined
def _bracket(a: float, t: float, from_cap: bool) -> float:
    """The square bracket of the first form, or of the second if `from_cap`."""
    small = t < SERIES_BELOW and not from_cap
    near = mills(a if small else max(t - a if from_cap else a - t, -1.0))
    far = mills(a + t)
    first = 1 - a * near
    second = near - a * first
    third = 2 * first - a * second
    fifth = 4 * third - a * (3 * second - a * third)
    series = t * (2 * first + t * t * (third / 3 + t * t * fifth / 60))
    return series if small else near + far if from_cap else near - far


@inlined
def price_from_pdf(k: float, total_vol: float, ratio: float, sign: float, density: float) -> float:
    """`black`, given K/F and φ(d1)."""
    a, t = abs(k) / total_vol, total_vol / 2
    from_cap = t - a > 0.5
    part = density * _bracket(a, t, from_cap)
    return (min(1.0, ratio) - part if from_cap else part) + max(sign * (1 - ratio), 0.0)


@compiled
def _prices(k: Floats, total_vol: Floats, ratio: Floats, sign: Floats, values: Floats) -> None:
    for i in range(len(k)):
        values[i] = price_from_pdf(k[i], total_vol[i], ratio[i], sign[i], values[i])


def black(k: ArrayLike, total_vol: ArrayLike, sign: ArrayLike) -> Floats:
    """The undiscounted price over the forward. `total_vol` is vol √τ; `sign` is 1 for a call, -1 for a put."""
    shape, (k, total_vol, sign) = flatten(k, total_vol, sign)
    values = pdf(total_vol / 2 - k / total_vol)
    _prices(k, total_vol, np.exp(k), sign, values)
    return values.reshape(shape)


@compiled
def _classify(
    price: Floats, ratio: Floats, sign: Floats, status: NDArray[np.int8], share: Floats, tails: Floats, gap: Floats
) -> None:
    """Find each time value as a share of its cap, and the arguments of the logarithms that the solver needs."""
    for i in range(len(price)):
        intrinsic = max(sign[i] * (1 - ratio[i]), 0.0)
        rounding = PRICE_ROUNDING * max(1.0, ratio[i]) if intrinsic > 0 else 1e-300
        value = price[i] - intrinsic
        c = value / min(1.0, ratio[i])
        # The value of a `PriceStatus`: MISSING, TOO_LOW, NO_TIME_VALUE, TOO_HIGH or OK.
        code = 4 if c != c else 1 if value < -rounding else 3 if value <= rounding else 2 if c >= 1 else 0
        c = c if code == 0 else 0.25
        excess = max(ratio[i], 1 / ratio[i]) - 1
        status[i], share[i], gap[i] = code, c, min(c, 1 - c)
        tails[i] = 4 * (c * (c + 1 + excess) / (2 * c + excess)) * ((1 - c) * (c + excess) / (2 * c + excess))


@compiled
def _first_guess(k: Floats, ratio: Floats, share: Floats, log_tails: Floats, total_vol: Floats) -> None:
    """A lower bound on s from Φ(d1) >= c (c + e^|k|) / (2c + e^|k| - 1), with a rough inverse of Φ."""
    for i in range(len(k)):
        c, excess = share[i], max(ratio[i], 1 / ratio[i]) - 1
        centred = (2 * c * c + (2 * c - 1) * excess) / (2 * c + excess)  # 2 Φ(d1) - 1
        middle = 4.33 + log_tails[i] / 2
        size = math.sqrt(2 * abs(math.sqrt(middle * middle - log_tails[i] / 0.147) - middle))
        d1 = 1.2533 * centred if abs(centred) < 0.01 else math.copysign(size, centred)
        root = math.sqrt(d1 * d1 + 2 * abs(k[i]))
        total_vol[i] = d1 + root if d1 > 0 else 2 * abs(k[i]) / (root - d1)


@compiled
def _brackets(k: Floats, total_vol: Floats, share: Floats, values: Floats) -> None:
    for i in range(len(k)):
        values[i] = _bracket(abs(k[i]) / total_vol[i], total_vol[i] / 2, share[i] > 0.5)


def log_time_value(k: ArrayLike, total_vol: ArrayLike) -> Floats:
    """ln of the out-of-the-money price over the forward, even where that price underflows."""
    shape, (k, total_vol) = flatten(k, total_vol)
    value, bracket = black(k, total_vol, np.where(k < 0, -1.0, 1.0)), np.empty(len(k))
    _brackets(k, total_vol, np.zeros(len(k)), bracket)
    far = np.log(np.maximum(bracket, 1e-300)) - (total_vol / 2 - k / total_vol) ** 2 / 2 - LOG_SQRT_2PI
    return np.where(value < SMALLEST_PRICE, far, np.log(np.maximum(value, SMALLEST_PRICE))).reshape(shape)


@compiled
def _householder(
    k: Floats, share: Floats, log_gap: Floats, bracket: Floats, log_bracket: Floats, total_vol: Floats
) -> None:
    """One fourth-order step on the logarithm of the distance to zero, or to the cap if that is nearer."""
    for i in range(len(k)):
        s = total_vol[i]
        inverse = 1 / s
        a, t = abs(k[i]) * inverse, s / 2
        run = -bracket[i] if share[i] > 0.5 else bracket[i]  # one over the objective's slope
        newton = (log_gap[i] - log_bracket[i] + 0.5 * (a - t) ** 2 + LOG_SQRT_2PI) * run
        slope, bend = 1 / run, (a * a - t * t) * inverse
        second = bend - slope
        third = second * (second - slope) - 3 * (a * inverse) ** 2 - 0.25
        step = newton * (1 + 0.5 * second * newton) / (1 + newton * (second + third * newton / 6))
        total_vol[i] = max(s + step, 0.25 * s)


def implied_total_vol(price: ArrayLike, ratio: ArrayLike, sign: ArrayLike) -> tuple[Floats, NDArray[np.int8]]:
    """Invert `black`, given K/F. Returns vol √τ, NaN where there is none, and each price's `PriceStatus`."""
    shape, (price, ratio, sign) = flatten(price, ratio, sign)
    total_vols, statuses = np.empty(len(price)), np.empty(len(price), np.int8)
    for start in range(0, len(price), BLOCK):
        part = slice(start, start + BLOCK)
        k, total_vol, status = np.log(ratio[part]), total_vols[part], statuses[part]
        share, logs, gap, bracket = np.empty((4, len(k)))
        _classify(price[part], ratio[part], sign[part], status, share, logs, gap)
        _first_guess(k, ratio[part], share, np.log(logs, out=logs), total_vol)
        np.log(gap, out=gap)
        for _ in range(3):
            _brackets(k, total_vol, share, bracket)
            _householder(k, share, gap, bracket, np.log(bracket, out=logs), total_vol)
        total_vol[status != PriceStatus.OK] = np.nan
    return total_vols.reshape(shape), statuses.reshape(shape)
