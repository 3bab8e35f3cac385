"""Where no quote or model can speak: wings continued so that prices fall like a power of the strike."""

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.normal import LOG_SQRT_2PI

TRUSTED_DEPTH = 3.0  # total vols; the model holds this far, or to the last quote if that is further
STEEPEST = 1.2  # of w in k; Lee's bound is 2
THINNING, THINNING_SCALE = 2.0, 12.0  # the power grows by this factor of itself, over this many e-folds


def _depth(x: Floats, w: Floats) -> Floats:
    """-d1 for a call, and d2 for a put."""
    return np.maximum(x / np.sqrt(w) - np.sqrt(w) / 2, 0)


def _prefactor(x: Floats, w: Floats) -> Floats:
    """ln(price / min(F, K)) + depth² / 2, to leading order."""
    return 0.5 * np.log(w) - np.log(2 + x * x / w) - LOG_SQRT_2PI


def _continue_wing(x: Floats, w: Floats, quoted: Floats, calendar_order: bool) -> None:
    """Overwrite each row of w beyond its edge. `folds` counts the e-folds by which the price has fallen since."""
    nodes, depth = np.arange(len(w)), _depth(x, w)
    log_price = _prefactor(x, w) - depth**2 / 2
    is_untrusted = depth > TRUSTED_DEPTH
    is_untrusted[:, :-1] |= (np.diff(w) > STEEPEST * np.diff(x)) | ((np.diff(log_price) >= 0) & (depth[:, 1:] > 0.5))
    is_untrusted &= x > quoted[:, None]
    is_untrusted[:, -1] = True
    edge = np.maximum(is_untrusted.argmax(axis=1), 2)
    power = (log_price[nodes, edge - 1] - log_price[nodes, edge]) / (x[edge] - x[edge - 1])
    folds = np.maximum(power, np.maximum(1 / x[edge], 0.05))[:, None] * np.maximum(x - x[edge, None], 0)
    folds *= 1 + THINNING * folds / (folds + THINNING_SCALE)
    tail, wanted = w.copy(), log_price[nodes, edge, None] - folds
    for _ in range(5):
        deeper = np.sqrt(2 * np.maximum(_prefactor(x, tail) - wanted, 0))
        tail = np.where(folds > 0, (2 * x / (np.sqrt(deeper**2 + 2 * x) + deeper + 1e-300)) ** 2, w)
    tail = np.where(folds > 0, np.maximum.accumulate(np.where(x >= x[edge, None], tail, 0), axis=1), w)
    if calendar_order:
        for j in nodes[1:]:
            tail[j] = np.where(
                folds[j] > 0, np.maximum(tail[j], max(w[j, 0] / w[j - 1, 0], 1) ** 0.1 * tail[j - 1]), tail[j]
            )
    w[:] = tail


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
    _continue_wing(np.abs(k[centre::-1]), variances[:, centre::-1], -lowest, calendar_order)
    _continue_wing(np.abs(k[centre:]), variances[:, centre:], highest, calendar_order)
