"""SSVI, fitted inside its no-arbitrage conditions."""

import numpy as np
from scipy.optimize import least_squares

from volweave.formulas.ssvi import largest_eta, ssvi_variance
from volweave.methods.dense import residual_band
from volweave.methods.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats

# rho, eta as a share of its bound, and gamma; then the at-the-money forward vol of each period.
START, LOW, HIGH = np.array([[-0.5, 0.5, 0.4], [-0.999, 1e-4, 0.01], [0.999, 0.999, 0.5]])


def fit_ssvi(problem: Problem) -> Estimate:
    quotes = problem.market.observations.with_vol
    knots = np.append(0, quotes.coverage.expiries)

    def vol(parameters: Floats, k: Floats, years: Floats) -> Floats:
        rho, share, gamma = parameters[:3]
        thetas = np.append(0, np.cumsum(parameters[3:] ** 2 * np.diff(knots)))
        theta = np.interp(years, knots, thetas) * np.maximum(years / knots[-1], 1)
        return np.sqrt(ssvi_variance(k, theta, rho, share * largest_eta(rho, gamma), gamma) / years)

    levels = [np.interp(0, one.k, one.vol) for one in quotes.slices()]
    bounds = np.append(LOW, np.full(len(levels), 1e-4)), np.append(HIGH, np.full(len(levels), np.inf))
    result = least_squares(
        lambda p: vol(p, quotes.k, quotes.expiry) - quotes.vol, np.append(START, levels), bounds=bounds, max_nfev=60
    )
    best = result.x

    def fitted(k: Floats, years: Floats) -> Floats:
        return vol(best, k, years)

    details = {"rho": float(best[0]), "eta": float(best[1] * largest_eta(best[0], best[2])), "gamma": float(best[2])}
    return Estimate(
        fitted, residual_band(fitted, quotes), details, unconverged=["SSVI's parameters"] * (not result.success)
    )
