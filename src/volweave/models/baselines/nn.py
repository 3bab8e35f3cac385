"""A small neural network, trained on the SABR source and then tuned on the quotes."""

import warnings
from dataclasses import dataclass

import numpy as np

from volweave.errors import needs_extra
from volweave.models.dense import ResidualBand, SmileScaling
from volweave.models.estimate import Estimate, Problem
from volweave.models.paper.settings import WIDE_BOUNDS
from volweave.models.paper.synthetic import synthesise
from volweave.numerics.arrays import Floats

with needs_extra("nn"):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

LAYERS, TRAINING_STEPS, TUNING_STEPS = (32, 32), 400, 800


@dataclass(frozen=True, eq=False)
class Network:
    scaling: SmileScaling
    regressor: MLPRegressor

    def vol(self, k: Floats, years: Floats) -> Floats:
        inputs = np.column_stack(self.scaling.inputs(k, years))
        return self.scaling.vol.restore(self.regressor.predict(inputs)) if len(k) else k


def fit_nn(problem: Problem) -> Estimate:
    settings, quotes = problem.settings, problem.market.observations.with_vol
    source = synthesise(problem.market, settings, WIDE_BOUNDS, np.random.default_rng(settings.seed))
    scaling = SmileScaling.of(quotes)
    network = MLPRegressor(
        hidden_layer_sizes=LAYERS,
        activation="tanh",
        solver="lbfgs",
        tol=1e-9,
        warm_start=True,
        random_state=settings.seed,
    )
    grid = source.k.ravel(), np.repeat(source.expiries, len(source.strikes)), source.vols.ravel()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the step limits are the regulariser
        for (k, years, vols), steps in ((grid, TRAINING_STEPS), ((quotes.k, quotes.expiry, quotes.vol), TUNING_STEPS)):
            network.set_params(max_iter=steps).fit(np.column_stack(scaling.inputs(k, years)), scaling.vol(vols))
    vol = Network(scaling, network).vol
    band = ResidualBand.of(vol, quotes)
    return Estimate(vol, band, source.details, source.notes, source.sabr.vol, unconverged=source.unconverged)
