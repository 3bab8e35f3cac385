"""SABR fitted expiry by expiry (equation 6), with its parameters interpolated between them (equation 7)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from volweave.formulas.hagan import hagan_vol
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats

NAMES = ("alpha", "rho", "nu")


@dataclass(frozen=True, eq=False)
class SlicedSabr:
    beta: float
    expiries: Floats
    parameters: Floats  # a row of alpha, rho and nu for each expiry
    bounds: Floats  # a row of low and high for each parameter
    converged: bool = True

    def vol(self, k: Floats, years: Floats) -> Floats:
        """Unfloored, so it can be negative."""
        alpha, rho, nu = (np.interp(years, self.expiries, column) for column in self.parameters.T)
        return hagan_vol(k, years, alpha, self.beta, rho, nu)

    @property
    def on_bounds(self) -> dict[str, int]:
        """How many expiries left each parameter on a bound."""
        is_on = np.isclose(self.parameters[:, :, None], self.bounds, rtol=1e-4, atol=1e-4).any(axis=2)
        return {name: int(count) for name, count in zip(NAMES, is_on.sum(axis=0), strict=True) if count}


def _fit_slice(quotes: Observations, beta: float, bounds: Floats) -> tuple[Floats, bool]:
    """With whether the search converged."""
    years, (low, high) = quotes.expiry[0], bounds.T

    def within_bounds(angles: Floats) -> Floats:
        """A simplex that is clipped at a bound collapses on it, so the bounds are built into the coordinates."""
        return low + (high - low) * (1 + np.sin(angles)) / 2

    def squared_error(angles: Floats) -> float:
        alpha, rho, nu = within_bounds(angles)
        miss = hagan_vol(quotes.k, years, alpha, beta, rho, nu) - quotes.vol
        return float(miss @ miss)

    guess = np.array(
        [np.interp(0, quotes.k, quotes.vol), -0.5 if quotes.vol[0] >= quotes.vol[-1] else 0.3, 0.6 / years**0.5]
    )
    start = np.arcsin(np.clip(2 * (guess - low) / (high - low) - 1, -0.9999, 0.95))
    options = {
        "xatol": 1e-6,
        "fatol": 1e-14,
        "maxiter": 2000,
        "initial_simplex": start + np.vstack([np.zeros(3), np.diag([0.02, 0.2, 0.05])]),
    }
    result = minimize(squared_error, start, method="Nelder-Mead", options=options)
    return within_bounds(result.x), result.success


def fit_slices(quotes: Observations, beta: float, bounds: Floats) -> SlicedSabr:
    parameters, converged = zip(*(_fit_slice(one, beta, bounds) for one in quotes.slices()), strict=True)
    return SlicedSabr(beta, quotes.coverage.expiries, np.array(parameters), bounds, all(converged))
