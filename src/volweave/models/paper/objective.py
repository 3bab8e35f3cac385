"""The MAP objective of equation 19, and its minimum by L-BFGS.

The parameters are the logarithms of two length scales, σ_h², κ_S², κ_T², σ_S² and σ_T², then the two embeddings.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from volweave.gp.kernels import Matern
from volweave.gp.kronecker import TwoTaskData, TwoTaskProcess
from volweave.gp.tasks import HierarchicalPrior, Tasks
from volweave.numerics.arrays import Floats

EMBEDDING_PRIOR = HierarchicalPrior(shape=2.0, scale=0.5)
# For inputs in standard deviations. Variances are relative to the mean square of the vols.
LOG_BOUNDS = np.log([[0.02, 100]] * 2 + [[1e-8, 30]] * 3 + [[1e-8, 1]] * 2)
START = np.log([2, 2, 0.5, 0.05, 0.05, 1e-3, 1e-4])


def tasks_of(parameters: Floats) -> Tasks:
    return Tasks(parameters[7:].reshape(2, -1), np.exp(parameters[2]), np.exp(parameters[3:5]))


@dataclass(frozen=True, eq=False)
class PaperObjective:
    data: TwoTaskData

    def process(self, parameters: Floats) -> TwoTaskProcess:
        first, second = np.exp(parameters[:2])
        kernels = Matern(2.5, first), Matern(2.5, second)
        return TwoTaskProcess(self.data, kernels, tasks_of(parameters).covariance, np.exp(parameters[5:7]))

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        """The value and its gradient."""
        process, tasks = self.process(parameters), tasks_of(parameters)
        penalty, (by_lengths, by_tasks, by_noise) = EMBEDDING_PRIOR.penalty(tasks.embeddings), process.gradient()
        gradient = np.r_[
            by_lengths,
            np.vdot(by_tasks, tasks.shared),
            by_tasks.diagonal() * tasks.own_variances,
            by_noise * process.noise_variances,
            (tasks.by_embeddings(by_tasks) + penalty.gradient).ravel(),
        ]
        return process.value + penalty.value, gradient

    def optimum(self, embedding_size: int, random: np.random.Generator) -> OptimizeResult:
        units = np.full(len(START), np.log(np.mean(self.data.target**2)))
        units[:2] = 0  # the length scales are not variances
        start = np.append(START + units, 0.2 * random.standard_normal(2 * embedding_size))
        bounds = np.vstack([LOG_BOUNDS + units[:, None], [[-3, 3]] * (2 * embedding_size)])
        return minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200, "ftol": 1e-8})
