"""The paper's SABR-informed multitask Gaussian process, on strike and time to expiry."""

import numpy as np

from volweave.gp.kronecker import TwoTaskData
from volweave.methods.dense import in_chunks, relative_to, standardiser, within_limit
from volweave.methods.estimate import Estimate, PaperSettings, Problem
from volweave.methods.paper.objective import PaperObjective, tasks_of
from volweave.methods.synthetic import synthesise
from volweave.numerics.arrays import Floats


def fit_paper(problem: Problem) -> Estimate:
    market, settings = problem.market, problem.settings or PaperSettings()
    random = np.random.default_rng(settings.seed)
    source, (quotes, left_out) = synthesise(market, settings, random), within_limit(market.observations.with_vol)
    scale_time, scale_strike = standardiser(source.expiries), standardiser(source.strikes)

    def inputs(k: Floats, years: Floats) -> tuple[Floats, Floats]:
        return scale_time(years), scale_strike(np.exp(np.minimum(k, 50)) * market.curves.forward(years))

    axes = scale_time(source.expiries), scale_strike(source.strikes)
    objective = PaperObjective(TwoTaskData(axes, source.vols, inputs(quotes.k, quotes.expiry), quotes.vol))
    parameters = objective.optimum(settings.embedding_size, random)
    process, tasks = objective.process(parameters), tasks_of(parameters)
    shared = tasks.shared_variance / tasks.covariance.diagonal()
    details = source.details | {
        "task_covariance": tasks.covariance.tolist(),
        "task_correlation": tasks.correlation.tolist(),
        "variance_shares": {"shared": shared.tolist(), "task_specific": (1 - shared).tolist()},
        "noise_sd": np.sqrt(process.noise_variances).tolist(),
    }
    vol = in_chunks(lambda k, years: process.mean(inputs(k, years)))
    sd = in_chunks(lambda k, years: np.sqrt(process.variance(inputs(k, years))))
    return Estimate(vol, relative_to(vol, sd), details, source.notes, source.sabr.vol, left_out=left_out)
