"""The paper's SABR-informed multitask Gaussian process, on strike and time to expiry."""

import numpy as np

from volweave.gp.kronecker import TwoTaskData
from volweave.methods.dense import OUT_OF_STEPS, in_chunks, relative_to, standardiser, within_limit
from volweave.methods.estimate import PAPER_BOUNDS, Estimate, Problem
from volweave.methods.paper.objective import PaperObjective, tasks_of
from volweave.methods.synthetic import synthesise
from volweave.numerics.arrays import Floats


def fit_paper(problem: Problem) -> Estimate:
    market, settings = problem.market, problem.settings
    random = np.random.default_rng(settings.seed)
    source = synthesise(market, settings, PAPER_BOUNDS, random)
    quotes, left_out = within_limit(market.observations.with_vol)
    scale_time, scale_strike = standardiser(source.expiries), standardiser(source.strikes)

    def inputs(k: Floats, years: Floats) -> tuple[Floats, Floats]:
        return scale_time(years), scale_strike(np.exp(np.minimum(k, 50)) * market.curves.forward(years))

    axes = scale_time(source.expiries), scale_strike(source.strikes)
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
    vol = in_chunks(lambda k, years: process.mean(inputs(k, years)))
    sd = in_chunks(lambda k, years: np.sqrt(process.variance(inputs(k, years))))
    unconverged = source.unconverged + ["the hyperparameters"] * (result.status == OUT_OF_STEPS)
    return Estimate(
        vol, relative_to(vol, sd), details, source.notes, source.sabr.vol, left_out=left_out, unconverged=unconverged
    )
