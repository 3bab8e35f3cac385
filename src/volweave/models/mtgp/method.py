"""The default method from end to end: its sources, then learning and conditioning until the outliers settle."""

import numpy as np

from volweave.market.clock import clock_parts
from volweave.market.curves import HORIZON
from volweave.models.estimate import Details, Estimate, Problem
from volweave.models.mtgp.earlier_source import EarlierSource, with_earlier_expiries
from volweave.models.mtgp.field import Field, smile_basis
from volweave.models.mtgp.learning import learn, sample_rows
from volweave.models.mtgp.posterior import Conditioned, Posterior, condition
from volweave.models.mtgp.sabr_source import fit_sabr_source
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.timeline import Timeline

ROUNDS = 8  # of finding outliers
RHO_NEAR_BOUND = 0.97
LARGEST_DECREMENT = 2.0  # in log probability: a search that ends with more to gain is two standard deviations short


def _training_set(problem: Problem, shape: ShapePrior) -> TrainingSet:
    quotes = problem.market.observations.with_vol
    times, others = quotes.coverage.expiries, []
    if problem.prior is not None:
        times = with_earlier_expiries(problem.prior, times)
        others.append(EarlierSource.levelled("prior", shape.move, problem.prior, quotes))
    events = problem.events[problem.events <= times[-1] + 1e-9]
    sabr = fit_sabr_source(quotes, clock_parts(problem.market.chain.timeline, times, events, HORIZON), shape.sabr)
    u = sabr.at(quotes.k, times, np.searchsorted(times, quotes.expiry)).u
    return TrainingSet(Field(shape, sabr, others, smile_basis(u, is_exact=not quotes.half_spread.any())), quotes, times)


def _without_outliers(data: TrainingSet) -> tuple[Conditioned, Bools]:
    (hyperparameters, outliers), sample = learn(data), sample_rows(data)
    for attempt in range(ROUNDS):
        conditioned = condition(data, hyperparameters, outliers)
        found = conditioned.contradicted | outliers & (attempt >= ROUNDS // 2)  # so that the rounds cannot cycle
        if (found == outliers).all() or attempt == ROUNDS - 1:
            break
        if (found != outliers)[sample].any() and not found[sample].all():
            hyperparameters, _ = learn(data, found)
        outliers = found
    return conditioned, outliers


def _details(posterior: Posterior, timeline: Timeline, expiries: Floats) -> Details:
    sabr, learned = posterior.field.sabr, posterior.hyperparameters
    weights, events = posterior.clock_weights, sabr.parts.events
    parameters = {name: values.tolist() for name, values in sabr.term_structure(expiries).items()}
    details: Details = {
        "transfer_weights": dict(zip(posterior.field.relatedness, learned.weights.tolist(), strict=True)),
        "task_correlation": learned.task_correlation.tolist(),
        "amplitudes": {name: float(np.sqrt(variance)) for name, variance in learned.variances.items()},
        "sabr": {"beta": 1.0, "expiry": expiries.tolist(), **parameters},
    }
    if sabr.parts.has_closed_days:
        details["closed_day_weight"] = float(weights[0])
    if len(events):
        # The variance rate is read at the first expiry after each event, which is what prices it.
        after = expiries[np.searchsorted(expiries[:-1], events - 1e-9)]
        rates = posterior.vol(np.zeros(len(events)), after) ** 2 * after / posterior.clock(after)
        moves = np.sqrt(rates * weights[-len(events) :])
        details["events"] = [
            {"when": timeline.label(t), "move": move} for t, move in zip(events, moves.tolist(), strict=True)
        ]
    return details


def fit_mtgp(problem: Problem) -> Estimate:
    data = _training_set(problem, ShapePrior())
    conditioned, outliers = _without_outliers(data)
    posterior, quotes, sabr = conditioned.posterior, data.quotes, data.field.sabr
    details = _details(posterior, problem.market.chain.timeline, quotes.coverage.expiries)
    is_on_bound = np.abs(details["sabr"]["rho"]).max() > RHO_NEAR_BOUND
    decrements = {"SABR's parameters": sabr.decrement, "the hyperparameters": posterior.hyperparameters.decrement}
    return Estimate(
        vol=posterior.vol,
        log_vol_std=conditioned.error_std,
        details=details,
        notes=["The SABR source's rho is at its bound, so it guides the wings poorly."] if is_on_bound else [],
        sabr_vol=sabr.vol,
        posterior=posterior,
        expiries=data.times,
        clock=posterior.clock,
        outliers=quotes.rows[outliers],
        unconverged=[name for name, decrement in decrements.items() if decrement > LARGEST_DECREMENT],
    )
