"""SABR by slice."""

import numpy as np

from volweave.methods.dense import residual_band
from volweave.methods.estimate import WIDE_BOUNDS, Estimate, Problem
from volweave.methods.synthetic import synthesise


def fit_sabr(problem: Problem) -> Estimate:
    settings = problem.settings
    source = synthesise(problem.market, settings, WIDE_BOUNDS, np.random.default_rng(settings.seed))
    band = residual_band(source.sabr.vol, problem.market.observations.with_vol)
    return Estimate(source.sabr.vol, band, source.details, source.notes, unconverged=source.unconverged)
