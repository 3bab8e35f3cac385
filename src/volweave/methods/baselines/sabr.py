"""SABR by slice."""

import numpy as np

from volweave.methods.dense import residual_band
from volweave.methods.estimate import Estimate, Problem
from volweave.methods.synthetic import UNBOUNDED, synthesise


def fit_sabr(problem: Problem) -> Estimate:
    settings = problem.settings or UNBOUNDED
    source = synthesise(problem.market, settings, np.random.default_rng(settings.seed))
    band = residual_band(source.sabr.vol, problem.market.observations.with_vol)
    return Estimate(source.sabr.vol, band, source.details, source.notes)
