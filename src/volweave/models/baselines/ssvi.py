"""SSVI with a correlation and a curvature for each expiry, as in eSSVI, and no butterfly arbitrage in any slice."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from volweave.formulas.ssvi import largest_eta_at, ssvi_variance
from volweave.models.dense import ResidualBand
from volweave.models.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats

# The start and the bounds of each parameter.
ETA, GAMMA, RHO, BEND = (0.7, 1e-4, 10.0), (0.4, -0.5, 1.0), (-0.5, -0.999, 0.999), (0.0, -3.0, 3.0)
LEAST_VOL = 1e-4
STIFFNESS = 1e-3  # the miss in vol that a unit bend, or step in rho, costs; it settles an expiry with few quotes


@dataclass(frozen=True, eq=False)
class Ssvi:
    expiries: Floats
    eta: float
    gamma: float
    rhos: Floats
    bends: Floats  # the logarithm of each expiry's curvature over the power law's
    forward_vols: Floats  # at the money, of each period

    @classmethod
    def of(cls, expiries: Floats, parameters: Floats) -> Ssvi:
        return cls(expiries, float(parameters[0]), float(parameters[1]), *np.split(parameters[2:], 3))

    def vol(self, k: Floats, years: Floats) -> Floats:
        knots = np.append(0, self.expiries)
        thetas = np.append(0, np.cumsum(self.forward_vols**2 * np.diff(knots)))
        theta = np.interp(years, knots, thetas) * np.maximum(years / knots[-1], 1)
        rho, bend = (np.interp(years, self.expiries, values) for values in (self.rhos, self.bends))
        eta = np.minimum(self.eta * np.exp(bend), largest_eta_at(theta, rho, self.gamma))
        return np.sqrt(ssvi_variance(k, theta, rho, eta, self.gamma) / years)


def fit_ssvi(problem: Problem) -> Estimate:
    quotes = problem.market.observations.with_vol
    expiries = quotes.coverage.expiries

    def misses(parameters: Floats) -> Floats:
        model = Ssvi.of(expiries, parameters)
        strains = STIFFNESS * np.append(np.diff(model.rhos), model.bends)
        return np.append(model.vol(quotes.k, quotes.expiry) - quotes.vol, strains)

    levels = [(np.interp(0, one.k, one.vol), LEAST_VOL, np.inf) for one in quotes.slices()]
    start, *bounds = np.transpose([ETA, GAMMA, *[RHO] * len(expiries), *[BEND] * len(expiries), *levels])
    result = least_squares(misses, start, bounds=bounds, ftol=1e-4, max_nfev=60)
    model = Ssvi.of(expiries, result.x)
    details = {"rho": float(model.rhos.mean()), "eta": model.eta, "gamma": model.gamma}
    band = ResidualBand.of(model.vol, quotes)
    return Estimate(model.vol, band, details, unconverged=[] if result.success else ["SSVI's parameters"])
