"""A single-task Gaussian process with a Matérn 5/2 product kernel, on the coordinates that suit it best."""

import numpy as np
from scipy.optimize import minimize

from volweave.gp.evidence import evidence
from volweave.gp.kernels import Matern
from volweave.methods.dense import OUT_OF_STEPS, in_chunks, relative_to, smile_inputs, within_limit
from volweave.methods.estimate import Estimate, Problem
from volweave.numerics.arrays import Floats

# Two length scales in standard deviations, then the variances of signal and noise, relative to that of the vols.
START = np.log([2.0, 3.0, 1.0, 1e-3])
BOUNDS = np.log([[0.05, 100], [0.05, 100], [1e-2, 1e3], [1e-9, 1]])


def fit_gp(problem: Problem) -> Estimate:
    quotes, left_out = within_limit(problem.market.observations.with_vol)
    inputs, mean = smile_inputs(quotes), quotes.vol.mean()
    scale = max(quotes.vol.std(), 0.02 * mean)
    x, y = inputs(quotes.k, quotes.expiry), (quotes.vol - mean) / scale

    def factors(parameters: Floats, at: tuple[Floats, Floats]) -> list[Floats]:
        return [Matern(2.5, np.exp(parameters[i]))(x[i], at[i]) for i in range(2)]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        (signal, noise), both = np.exp(parameters[2:]), factors(parameters, x)
        fit = evidence(signal * both[0] * both[1] + noise * np.eye(len(y)), y)
        by = fit.by_covariance
        slopes = [Matern(2.5, np.exp(parameters[i])).by_log_length(x[i], x[i]) * both[1 - i] for i in range(2)]
        return fit.value, np.array(
            [*(signal * np.vdot(by, part) for part in (*slopes, both[0] * both[1])), noise * by.trace()]
        )

    result = minimize(objective, START, jac=True, method="L-BFGS-B", bounds=BOUNDS)
    best = result.x
    signal, noise = np.exp(best[2:])

    def covariance(at: tuple[Floats, Floats]) -> Floats:
        return signal * np.multiply(*factors(best, at))

    fit = evidence(covariance(x) + noise * np.eye(len(y)), y)

    def deviation(k: Floats, years: Floats) -> Floats:
        white = fit.whiten @ covariance(inputs(k, years))
        return scale * np.sqrt(np.maximum(signal - (white * white).sum(axis=0), 0))

    vol = in_chunks(lambda k, years: mean + scale * fit.weights @ covariance(inputs(k, years)))
    details = {"length_scales": np.exp(best[:2]).tolist(), "noise_sd": float(scale * np.sqrt(noise))}
    unconverged = ["the hyperparameters"] * (result.status == OUT_OF_STEPS)
    return Estimate(vol, relative_to(vol, in_chunks(deviation)), details, left_out=left_out, unconverged=unconverged)
