"""The SSVI surface of Gatheral and Jacquier, with a power-law curvature."""

import numpy as np

from volweave.numerics.arrays import Floats


def ssvi_variance(k: Floats, theta: Floats, rho: Floats | float, eta: Floats | float, gamma: float = 0.5) -> Floats:
    """Total variance, given its at-the-money value `theta`.

    It is free of static arbitrage if theta rises with time, 0 < gamma <= 1/2 and eta <= `largest_eta(rho, gamma)`.
    """
    scaled = k * eta / (theta**gamma * (1 + theta) ** (1 - gamma))
    return theta / 2 * (1 + rho * scaled + np.sqrt((scaled + rho) ** 2 + 1 - rho**2))


def largest_eta(rho: float, gamma: float = 0.5) -> float:
    """The bound that keeps θφ(1 + |rho|) < 4 and θφ²(1 + |rho|) <= 4 for every θ."""
    peak = (1 - 2 * gamma) ** (1 - 2 * gamma) / (2 - 2 * gamma) ** (2 - 2 * gamma)  # of θφ² / eta²
    return min(2 / np.sqrt(peak * (1 + abs(rho))), 4 / (1 + abs(rho)))


def largest_eta_at(theta: Floats, rho: Floats, gamma: float) -> Floats:
    """The same bound for single slices, which is looser."""
    reach = theta * (1 + np.abs(rho))
    return np.minimum(4 / reach, 2 / np.sqrt(reach)) * theta**gamma * (1 + theta) ** (1 - gamma)
