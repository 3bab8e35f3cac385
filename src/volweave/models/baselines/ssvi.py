"""SSVI, fitted inside its no-arbitrage conditions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from volweave.formulas.ssvi import largest_eta, ssvi_variance
from volweave.models.dense import ResidualBand
from volweave.models.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats

# rho, eta as a share of its bound, and gamma; then the at-the-money forward vol of each period.
START, LOW, HIGH = np.array([[-0.5, 0.5, 0.4], [-0.999, 1e-4, 0.01], [0.999, 0.999, 0.5]])


@dataclass(frozen=True, eq=False)
class Ssvi:
    knots: Floats  # zero, and the expiries
    parameters: Floats

    def vol(self, k: Floats, years: Floats) -> Floats:
        rho, share, gamma = self.parameters[:3]
        thetas = np.append(0, np.cumsum(self.parameters[3:] ** 2 * np.diff(self.knots)))
        theta = np.interp(years, self.knots, thetas) * np.maximum(years / self.knots[-1], 1)
        return np.sqrt(ssvi_variance(k, theta, rho, share * largest_eta(rho, gamma), gamma) / years)


def fit_ssvi(problem: Problem) -> Estimate:
    quotes = problem.market.observations.with_vol
    knots = np.append(0, quotes.coverage.expiries)

    def misses(parameters: Floats) -> Floats:
        return Ssvi(knots, parameters).vol(quotes.k, quotes.expiry) - quotes.vol

    levels = [np.interp(0, one.k, one.vol) for one in quotes.slices()]
    bounds = np.append(LOW, np.full(len(levels), 1e-4)), np.append(HIGH, np.full(len(levels), np.inf))
    result = least_squares(misses, np.append(START, levels), bounds=bounds, max_nfev=60)
    vol, (rho, share, gamma) = Ssvi(knots, result.x).vol, result.x[:3].tolist()
    details = {"rho": rho, "eta": float(share * largest_eta(rho, gamma)), "gamma": gamma}
    return Estimate(
        vol, ResidualBand.of(vol, quotes), details, unconverged=["SSVI's parameters"] * (not result.success)
    )
