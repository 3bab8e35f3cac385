"""A small neural network, trained on the SABR source and then tuned on the quotes."""

import warnings

import numpy as np

from volweave.errors import needs_extra
from volweave.methods.dense import residual_band, smile_inputs
from volweave.methods.estimate import WIDE_BOUNDS, Estimate, Problem
from volweave.methods.synthetic import synthesise
from volweave.numerics.arrays import Floats

with needs_extra("nn"):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

LAYERS, TRAINING_STEPS, TUNING_STEPS = (32, 32), 400, 800


def fit_nn(problem: Problem) -> Estimate:
    settings, quotes = problem.settings, problem.market.observations.with_vol
    source = synthesise(problem.market, settings, WIDE_BOUNDS, np.random.default_rng(settings.seed))
    inputs, mean = smile_inputs(quotes), quotes.vol.mean()
    scale = max(quotes.vol.std(), 0.02 * mean)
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
            network.set_params(max_iter=steps).fit(np.column_stack(inputs(k, years)), (vols - mean) / scale)

    def vol(k: Floats, years: Floats) -> Floats:
        return mean + scale * network.predict(np.column_stack(inputs(k, years))) if len(k) else k

    band = residual_band(vol, quotes)
    return Estimate(vol, band, source.details, source.notes, source.sabr.vol, unconverged=source.unconverged)
