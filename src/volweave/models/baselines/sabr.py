"""SABR by slice."""

import numpy as np

from volweave.models.dense import ResidualBand
from volweave.models.estimate import Estimate, Problem
from volweave.models.paper.settings import WIDE_BOUNDS
from volweave.models.paper.synthetic import synthesise


def fit_sabr(problem: Problem) -> Estimate:
    settings = problem.settings
    source = synthesise(problem.market, settings, WIDE_BOUNDS, np.random.default_rng(settings.seed))
    band = ResidualBand.of(source.sabr.vol, problem.market.observations.with_vol)
    return Estimate(source.sabr.vol, band, source.details, source.notes, unconverged=source.unconverged)
