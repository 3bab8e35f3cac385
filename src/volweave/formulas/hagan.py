"""Hagan's expansion of the SABR implied vol (equation 5), with the forward normalised to one."""

from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats

SERIES_BELOW = 1e-6  # of |z| / √(1 - ρ²): under it, z / χ(z) comes from its Taylor series


class Smile(NamedTuple):
    """z / χ(z), and the derivatives of its logarithm."""

    value: Floats
    by_log_z: Floats
    by_rho: Floats


def smile(z: Floats, rho: Floats | float) -> Smile:
    """The factor by which vol-of-vol lifts the vol at z = (nu / alpha) ln(F/K)."""
    side = np.where(z < 0, -1.0, 1.0)  # χ(-z, -rho) = -χ(z, rho), so only z > 0 needs a stable form
    z, rho = side * z, side * rho
    flat = (1 - rho) * (1 + rho)
    tiny = z < SERIES_BELOW * np.sqrt(flat)
    series = (1 - rho * z / 2 + (2 - 3 * rho**2) * z**2 / 12, -rho * z / 2, -z / 2)
    z = np.where(tiny, 1.0, z)
    root = np.sqrt((z - rho) ** 2 + flat)
    lifted = np.where(z > rho, root + (z - rho), flat / (root + np.abs(rho - z)))  # root + z - rho
    chi = np.log1p(z * (lifted + 1 - rho) / ((1 + root) * (1 - rho)))
    chi_by_rho = z * z / (root * (root + 1 - rho * z))
    exact = (z / chi, 1 - z / (root * chi), -chi_by_rho / chi)
    value, by_log_z, by_rho = (np.where(tiny, near, far) for near, far in zip(series, exact, strict=True))
    return Smile(value, by_log_z, side * by_rho)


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
    leading = level * smile(-k * nu / level, rho).value / (1 + spread / 24 + spread**2 / 1920)
    return leading * time_factor(k, expiry, alpha, beta, rho, nu)
