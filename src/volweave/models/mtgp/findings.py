"""What the posterior says beyond the vols: the events, the carry, and the model's own parameters."""

import numpy as np

from volweave.market.carry.estimate import LEAST_TOLERANCE, MATERIAL, Carry
from volweave.models.estimate import CarryRevision, Details
from volweave.models.mtgp.posterior import Conditioned, Posterior
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline
from volweave.surface.inferred import Event

PROBABLE, WIDEST_WINDOW = 0.6, 50 / 365  # for an inferred event to be listed
LEAST_CARRY_STEP = 1.0  # posterior standard deviations


def events(conditioned: Conditioned, expiries: Floats) -> list[Event]:
    """Those that were declared, and those that are both probable and placed."""
    posterior, found = conditioned.posterior, []
    if not posterior.field.sabr.parts.events:
        return []
    sabr, weights, columns = posterior.field.sabr, posterior.clock_weights, posterior.field.columns["clock"]
    stds = np.sqrt(np.maximum(conditioned.covariances[0, columns, columns].diagonal(), 0)) * sabr.clock_weights
    # The variance rate is read at the first expiry after each event, which is what prices it.
    rates = posterior.vol(np.zeros(len(expiries)), expiries) ** 2 * expiries / posterior.clock(expiries)
    for event in sabr.parts.events:
        first, last = event.window
        if event.is_declared or (event.chance > PROBABLE and last - first < WIDEST_WINDOW and last <= expiries[-1]):
            move = float(np.sqrt(rates[np.searchsorted(expiries[:-1], last - 1e-9)] * weights[event.row]))
            found.append(Event(first, last, move, move * stds[event.row] / weights[event.row] / 2, event.is_declared))
    return sorted(found, key=lambda event: event.latest)


def carry_revision(conditioned: Conditioned, data: TrainingSet, carry: Carry) -> CarryRevision:
    """A step is worth another fit if it is beyond the posterior's own doubt, and shows against some spread."""
    rows = conditioned.carry_evidence
    narrowed = carry.narrowed(conditioned.posterior.field.shape.band.inflation * conditioned.carry_factor)
    if not len(rows.data):
        return CarryRevision(narrowed, None)
    later, step = carry.given(rows)
    moves = np.abs(data.carry_loadings @ step) / np.maximum(data.spread, LEAST_TOLERANCE)
    if np.linalg.norm(np.append(rows.design @ step, step)) <= LEAST_CARRY_STEP or moves.max() <= MATERIAL:
        return CarryRevision(narrowed, None)
    return CarryRevision(narrowed, carry.revised(later), is_slight=bool(np.sqrt(np.mean(moves**2)) < MATERIAL))


def details(posterior: Posterior, found: list[Event], timeline: Timeline, expiries: Floats) -> Details:
    sabr, learned = posterior.field.sabr, posterior.hyperparameters
    parameters = {name: values.tolist() for name, values in sabr.term_structure(expiries).items()}
    learnings: Details = {
        "transfer_weights": dict(zip(posterior.field.relatedness, learned.weights.tolist(), strict=True)),
        "task_correlation": learned.task_correlation.tolist(),
        "amplitudes": {name: float(np.sqrt(variance)) for name, variance in learned.variances.items()},
        "sabr": {"beta": 1.0, "expiry": expiries.tolist(), **parameters},
    }
    if sabr.parts.has_closed_days:
        learnings["closed_day_weight"] = float(posterior.clock_weights[0])
    if found:
        learnings["events"] = [{"when": timeline.label(event.latest), "move": event.move} for event in found]
    return learnings
