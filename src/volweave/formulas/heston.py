"""Heston's model, priced by Carr and Madan's damped Fourier integral.

One FFT with one damping leaves an absolute error, which swamps a wing worth 1e-14. Here each strike has its own
damping, near the integrand's saddle point, so the error is relative.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volweave.formulas.black import implied_total_vol
from volweave.numerics.arrays import Floats

DAMPINGS = np.geomspace(0.05, 2000, 200)
NODES = 1200


@dataclass(frozen=True)
class Heston:
    kappa: float
    theta: float
    vol_of_vol: float
    rho: float
    v0: float

    def _log_moment(self, z: NDArray[np.complex128], years: float) -> NDArray[np.complex128]:
        """ln E[(S/F)^z], in the form whose logarithm does not cross its branch cut."""
        drift, squared = self.kappa - self.rho * self.vol_of_vol * z, self.vol_of_vol**2
        root = np.sqrt(drift**2 - squared * z * (z - 1))
        ratio, decay = (drift - root) / (drift + root), np.exp(-root * years)
        mean_part = (drift - root) * years - 2 * np.log((1 - ratio * decay) / (1 - ratio))
        return (
            self.kappa * self.theta * mean_part + self.v0 * (drift - root) * (1 - decay) / (1 - ratio * decay)
        ) / squared

    def _explosion_time(self, power: Floats) -> Floats:
        """When E[S^power] becomes infinite."""
        drift = self.kappa - self.rho * self.vol_of_vol * power
        square = drift**2 - self.vol_of_vol**2 * power * (power - 1)
        root = np.sqrt(np.abs(square))
        with np.errstate(invalid="ignore", divide="ignore"):
            real_roots = np.where(drift > 0, np.inf, np.log((drift - root) / (drift + root)) / root)
            return np.where(square < 0, 2 * np.arctan2(root, -drift) / root, real_roots)

    def time_value(self, k: Floats, years: float) -> Floats:
        """The out-of-the-money option's undiscounted price over the forward."""
        values = np.empty(len(k))
        for side, powers in ((k >= 0, 1 + DAMPINGS), (k < 0, -DAMPINGS)):
            powers = powers[self._explosion_time(powers) > 1.25 * years]
            peaks = self._log_moment(powers.astype(complex), years).real - np.log(powers * (powers - 1))
            power = powers[np.argmin(peaks - np.outer(k[side], powers - 1), axis=1), None]
            # The trapezium rule in x, with u = width sinh(x), converges geometrically.
            x, step = np.linspace(0, 9, NODES, retstep=True)
            width = np.minimum(np.abs(power - 0.5), 2.0)
            z = power + 1j * width * np.sinh(x)
            integrand = (np.exp(self._log_moment(z, years) - k[side, None] * (z - 1)) / (z * (z - 1))).real
            values[side] = np.trapezoid(integrand * width * np.cosh(x), dx=step, axis=1) / np.pi
        return values

    def vol(self, k: Floats, years: float) -> Floats:
        return implied_total_vol(self.time_value(k, years), np.exp(k), np.where(k >= 0, 1.0, -1.0))[0] / np.sqrt(years)
