"""The normal distribution through Mills' ratio, which keeps its relative accuracy in the tails."""

import math

import numpy as np
from numpy.typing import ArrayLike

from volweave.numerics.arrays import Floats, flatten
from volweave.numerics.compiled import compiled, inlined

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

# Chebyshev fit of (x + 6) M(x) in q = 1 - 10 / (x + 6), highest power first.
_MILLS = (
    -1.5601106199840856e-08, 1.0378993451687548e-07, 1.63284621183547e-07, -1.1955493719705546e-06,
    -8.27641606854948e-07, 8.453861614135137e-06, 9.649222767692526e-07, -5.151734901518683e-05,
    3.685172151989531e-05, 0.0002778027095576991, -0.0006034995626817141, -0.0008511133033603133,
    0.005908323605907739, -0.008182521201492187, -0.02183209789286135, 0.1469714479894257,
    -0.44928390873256074, 0.9819817189013315, -1.707982483479836, 2.4722675950258703,
    -3.046349994442784, 3.233684925249135, -2.9725230054401255, 2.366523829135609,
)  # fmt: skip
_MILLS_TABLE = np.array(_MILLS)
_MILLS_TERMS = len(_MILLS)


@inlined
def mills(x: float) -> float:
    """M(x) = (1 - Φ(x)) / φ(x) for x >= -1, to 3e-15, with no branch or library call."""
    scale = 1 / (x + 6)
    q = 1 - 10 * scale
    odd = even = 0.0
    for i in range(0, _MILLS_TERMS, 2):
        odd = odd * (q * q) + _MILLS_TABLE[i]
        even = even * (q * q) + _MILLS_TABLE[i + 1]
    return (odd * q + even) * scale


@inlined
def cdf_from_pdf(x: float, density: float) -> float:
    tail = density * mills(abs(x))
    return 1 - tail if x > 0 else tail


@compiled
def _cdf(x: Floats, values: Floats) -> None:
    for i in range(len(x)):
        values[i] = cdf_from_pdf(x[i], values[i])


def pdf(x: Floats) -> Floats:
    return np.exp(-0.5 * x * x - LOG_SQRT_2PI)


def cdf(x: ArrayLike) -> Floats:
    shape, (flat,) = flatten(x)
    values = pdf(flat)
    _cdf(flat, values)
    return values.reshape(shape)
