"""A single-task Gaussian process with a Matérn 5/2 product kernel, on the coordinates that suit it best."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from volweave.gp.evidence import Evidence, evidence
from volweave.gp.kernels import Matern
from volweave.models.dense import OUT_OF_STEPS, SmileScaling, within_limit
from volweave.models.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats
from volweave.surface.total_variance import LOWEST_PREDICTION, in_chunks

type Inputs = tuple[Floats, Floats]
# Two length scales in standard deviations, then the variances of signal and noise, relative to that of the vols.
START = np.log([2.0, 3.0, 1.0, 1e-3])
BOUNDS = np.log([[0.05, 100], [0.05, 100], [1e-2, 1e3], [1e-9, 1]])


def _factors(parameters: Floats, a: Inputs, b: Inputs) -> list[Floats]:
    return [Matern(2.5, np.exp(parameters[i]))(a[i], b[i]) for i in range(2)]


def _evidence(parameters: Floats, factors: list[Floats], y: Floats) -> Evidence:
    signal, noise = np.exp(parameters[2:])
    return evidence(signal * factors[0] * factors[1] + noise * np.eye(len(y)), y)


def _objective(parameters: Floats, x: Inputs, y: Floats) -> tuple[float, Floats]:
    (signal, noise), both = np.exp(parameters[2:]), _factors(parameters, x, x)
    fit = _evidence(parameters, both, y)
    by = fit.by_covariance
    slopes = [Matern(2.5, np.exp(parameters[i])).by_log_length(x[i], x[i]) * both[1 - i] for i in range(2)]
    by_signal = [signal * np.vdot(by, part) for part in (*slopes, both[0] * both[1])]
    return fit.value, np.array([*by_signal, noise * by.trace()])


@dataclass(frozen=True, eq=False)
class SingleTaskProcess:
    scaling: SmileScaling
    x: Inputs
    parameters: Floats
    fit: Evidence

    def _cross(self, k: Floats, years: Floats) -> Floats:
        across, along = _factors(self.parameters, self.x, self.scaling.inputs(k, years))
        return np.exp(self.parameters[2]) * (across * along)

    def vol(self, k: Floats, years: Floats) -> Floats:
        return self.scaling.vol.restore(in_chunks(lambda *at: self.fit.weights @ self._cross(*at), k, years))

    def log_vol_std(self, k: Floats, years: Floats) -> Floats:
        explained = in_chunks(lambda *at: np.square(self.fit.whiten @ self._cross(*at)).sum(axis=0), k, years)
        std = self.scaling.vol.std * np.sqrt(np.maximum(np.exp(self.parameters[2]) - explained, 0))
        return std / np.maximum(self.vol(k, years), LOWEST_PREDICTION)


def fit_gp(problem: Problem) -> Estimate:
    quotes, thinned = within_limit(problem.market.observations.with_vol)
    scaling = SmileScaling.of(quotes)
    x, y = scaling.inputs(quotes.k, quotes.expiry), scaling.vol(quotes.vol)
    result = minimize(_objective, START, (x, y), jac=True, method="L-BFGS-B", bounds=BOUNDS)
    process = SingleTaskProcess(scaling, x, result.x, _evidence(result.x, _factors(result.x, x, x), y))
    lengths, noise = np.exp(result.x[:2]), np.exp(result.x[3])
    details = {"length_scales": lengths.tolist(), "noise_sd": float(scaling.vol.std * np.sqrt(noise))}
    unconverged = ["the hyperparameters"] if result.status == OUT_OF_STEPS else []
    return Estimate(process.vol, process.log_vol_std, details, thinned=thinned, unconverged=unconverged)
