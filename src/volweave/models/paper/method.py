"""The paper's SABR-informed multitask Gaussian process, on strike and time to expiry."""

from dataclasses import dataclass

import numpy as np

from volweave.gp.kronecker import TwoTaskData, TwoTaskProcess
from volweave.market.curves import Curves
from volweave.models.dense import OUT_OF_STEPS, Standardiser, within_limit
from volweave.models.estimate import Estimate, Problem
from volweave.models.paper.objective import PaperObjective, tasks_of
from volweave.models.paper.settings import PAPER_BOUNDS
from volweave.models.paper.synthetic import synthesise
from volweave.numerics.arrays import Floats
from volweave.surface.total_variance import LOWEST_PREDICTION, in_chunks


@dataclass(frozen=True, eq=False)
class Inputs:
    """Time and strike, standardised."""

    time: Standardiser
    strike: Standardiser
    curves: Curves

    def __call__(self, k: Floats, years: Floats) -> tuple[Floats, Floats]:
        return self.time(years), self.strike(np.exp(np.minimum(k, 50)) * self.curves.forward(years))


@dataclass(frozen=True, eq=False)
class PaperPosterior:
    inputs: Inputs
    process: TwoTaskProcess

    def vol(self, k: Floats, years: Floats) -> Floats:
        return in_chunks(lambda *at: self.process.mean(self.inputs(*at)), k, years)

    def log_vol_std(self, k: Floats, years: Floats) -> Floats:
        variance = in_chunks(lambda *at: self.process.variance(self.inputs(*at)), k, years)
        return np.sqrt(variance) / np.maximum(self.vol(k, years), LOWEST_PREDICTION)


def fit_paper(problem: Problem) -> Estimate:
    market, settings = problem.market, problem.settings
    random = np.random.default_rng(settings.seed)
    source = synthesise(market, settings, PAPER_BOUNDS, random)
    quotes, thinned = within_limit(market.observations.with_vol)
    inputs = Inputs(Standardiser.of(source.expiries), Standardiser.of(source.strikes), market.curves)
    axes = inputs.time(source.expiries), inputs.strike(source.strikes)
    objective = PaperObjective(TwoTaskData(axes, source.vols, inputs(quotes.k, quotes.expiry), quotes.vol))
    result = objective.optimum(settings.embedding_size, random)
    process, tasks = objective.process(result.x), tasks_of(result.x)
    shared = tasks.shared_variance / tasks.covariance.diagonal()
    details = source.details | {
        "task_covariance": tasks.covariance.tolist(),
        "task_correlation": tasks.correlation.tolist(),
        "variance_shares": {"shared": shared.tolist(), "task_specific": (1 - shared).tolist()},
        "noise_sd": np.sqrt(process.noise_variances).tolist(),
    }
    posterior = PaperPosterior(inputs, process)
    unconverged = source.unconverged + (["the hyperparameters"] if result.status == OUT_OF_STEPS else [])
    return Estimate(
        posterior.vol,
        posterior.log_vol_std,
        details,
        source.notes,
        source.sabr.vol,
        thinned=thinned,
        unconverged=unconverged,
    )
