"""Where no quote or model can speak: wings continued so that prices fall like a power of the strike."""

import math

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled, inlined
from volweave.numerics.normal import LOG_SQRT_2PI

TRUSTED_DEPTH = 3.0  # total vols; the model holds this far, or to the last quote if that is further
STEEPEST = 1.2  # of w in k; Lee's bound is 2
THINNING, THINNING_SCALE = 2.0, 12.0  # the power grows by this factor of itself, over this many e-folds


@inlined
def _depth(x: float, w: float) -> float:
    """-d1 for a call, and d2 for a put."""
    return max(x / math.sqrt(w) - math.sqrt(w) / 2, 0.0)


@inlined
def _prefactor(x: float, w: float) -> float:
    """ln(price / min(F, K)) + depth² / 2, to leading order."""
    return math.log(math.sqrt(w) / (2 + x * x / w)) - LOG_SQRT_2PI


@inlined
def _log_price(x: float, w: float) -> float:
    return _prefactor(x, w) - _depth(x, w) ** 2 / 2


@inlined
def _edge(x: Floats, w: Floats, quoted: float) -> int:
    """The first point beyond the quotes that is too deep, or from which variance rises too fast or the price rises."""
    for i in range(len(x) - 1):
        if x[i] > quoted:
            is_steep = w[i + 1] - w[i] > STEEPEST * (x[i + 1] - x[i])
            is_rising = _depth(x[i + 1], w[i + 1]) > 0.5 and _log_price(x[i + 1], w[i + 1]) >= _log_price(x[i], w[i])
            if _depth(x[i], w[i]) > TRUSTED_DEPTH or is_steep or is_rising:
                return max(i, 2)
    return len(x) - 1


@inlined
def _variance_for(log_price: float, x: float, w: float) -> float:
    """From a guess at it."""
    for _ in range(5):
        depth = math.sqrt(2 * max(_prefactor(x, w) - log_price, 0.0))
        w = (2 * x / (math.sqrt(depth**2 + 2 * x) + depth)) ** 2
    return w


@compiled
def _continue_wing(x: Floats, variances: Floats, quoted: Floats, calendar_order: bool) -> None:
    """Overwrite each row beyond its edge. `folds` counts the e-folds by which the price has fallen since."""
    for node in range(len(variances)):
        w = variances[node]
        edge = _edge(x, w, quoted[node])
        start, highest = _log_price(x[edge], w[edge]), w[edge]
        power = max((_log_price(x[edge - 1], w[edge - 1]) - start) / (x[edge] - x[edge - 1]), 1 / x[edge], 0.05)
        growth = max(w[0] / variances[node - 1, 0], 1.0) ** 0.1 if node and calendar_order else 0.0
        for i in range(edge + 1, len(x)):
            folds = power * (x[i] - x[edge])
            folds *= 1 + THINNING * folds / (folds + THINNING_SCALE)
            highest = max(highest, _variance_for(start - folds, x[i], w[i]))
            w[i] = max(highest, growth * variances[node - 1, i])


def with_rising_wings(coefficients: Floats, margin: float, *, calendar_order: bool) -> Floats:
    """With outward slopes that are positive, and that steepen from node to node if need be, by this relative margin."""
    coefficients, inner = coefficients.copy(), coefficients[:, [1, -2]]
    outward, least = np.maximum(coefficients[:, [0, -1]] - inner, 0), 2 * margin * np.abs(inner)
    least = np.cumsum(least, axis=0) if calendar_order else least
    spare = np.maximum(outward - least, 0)
    coefficients[:, [0, -1]] = inner + least + (np.maximum.accumulate(spare) if calendar_order else spare)
    return coefficients


def continue_wings(k: Floats, variances: Floats, lowest: Floats, highest: Floats, *, calendar_order: bool) -> None:
    """Replace the far wings in place. `lowest` and `highest` are the k quoted at each node."""
    centre = int(np.abs(k).argmin())
    for side, quoted in ((slice(centre, None, -1), -lowest), (slice(centre, None), highest)):
        wing = variances[:, side].copy()
        _continue_wing(np.abs(k[side]), wing, quoted, calendar_order)
        variances[:, side] = wing
