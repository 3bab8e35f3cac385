"""Hagan's expansion of the SABR implied vol (equation 5), with the forward normalised to one."""

import math

import numpy as np

from volweave.numerics.arrays import Floats, flatten
from volweave.numerics.compiled import compiled, inlined

SERIES_BELOW = 1e-6  # of |z| / √(1 - ρ²): under it, z / χ(z) comes from its Taylor series


@inlined
def smile(z: float, rho: float) -> tuple[float, float, float]:
    """z / χ(z), which lifts the vol at z = (nu / alpha) ln(F/K), and the slopes of its logarithm in ln z and rho."""
    side = -1.0 if z < 0 else 1.0  # χ(-z, -rho) = -χ(z, rho), so only z > 0 needs a stable form
    z, rho = side * z, side * rho
    flat = (1 - rho) * (1 + rho)
    if z < SERIES_BELOW * math.sqrt(flat):
        return 1 - rho * z / 2 + (2 - 3 * rho**2) * z**2 / 12, -rho * z / 2, -side * z / 2
    root = math.sqrt((z - rho) ** 2 + flat)
    lifted = root + (z - rho) if z > rho else flat / (root + (rho - z))  # root + z - rho
    chi = math.log1p(z * (lifted + 1 - rho) / ((1 + root) * (1 - rho)))
    chi_by_rho = z * z / (root * (root + 1 - rho * z))
    return z / chi, 1 - z / (root * chi), -side * chi_by_rho / chi


@compiled
def _lifts(z: Floats, rho: Floats, out: Floats) -> None:
    for i in range(len(z)):
        out[i] = smile(z[i], rho[i])[0]


def time_factor(
    k: Floats, expiry: Floats | float, alpha: Floats | float, beta: float, rho: Floats | float, nu: Floats | float
) -> Floats:
    """1 + I¹τ. It turns negative for long expiries with a large vol-of-vol."""
    level = alpha * np.exp(-k * (1 - beta) / 2)
    return 1 + expiry * (((1 - beta) * level) ** 2 / 24 + rho * beta * nu * level / 4 + (2 - 3 * rho**2) * nu**2 / 24)


def hagan_vol(
    k: Floats, expiry: Floats | float, alpha: Floats | float, beta: float, rho: Floats | float, nu: Floats | float
) -> Floats:
    """The vol at k = ln(K/F), unfloored. `alpha` is the paper's alpha over F^(1 - beta)."""
    level = alpha * np.exp(-k * (1 - beta) / 2)
    spread = ((1 - beta) * k) ** 2
    shape, (z, rhos) = flatten(-k * nu / level, rho)
    lifts = np.empty(len(z))
    _lifts(z, rhos, lifts)
    leading = level * lifts.reshape(shape) / (1 + spread / 24 + spread**2 / 1920)
    return leading * time_factor(k, expiry, alpha, beta, rho, nu)
