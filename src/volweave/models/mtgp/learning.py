"""Learning a chain's hyperparameters, from a sample of its quotes."""

from dataclasses import dataclass

import numpy as np

from volweave.gp.outliers import Block, contradicted
from volweave.models.mtgp.field import Field, Scaling
from volweave.models.mtgp.objective import LEAST_NOISE, Decoded, Objective
from volweave.models.mtgp.shape_prior import NoisePrior
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Bools, Floats, Ints, runs, slots_of

NOISES = ("spread", "floor")
SAMPLE_SIZE = 180
DENSE_SHARE = 6  # how many more quotes a densely sampled expiry gives than the others


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    variances: dict[str, float]  # of each term and of the noise's "spread" and "floor", over their typical values
    weights: Floats  # of each source
    task_correlation: Floats  # of the sources and, last, the market
    decrement: float = 0.0  # of the search for them, where it ended

    def noise(self, prior: NoisePrior, spread: Floats) -> Floats:
        """Of the ln vol of quotes with these half-spreads in it."""
        by_spread, by_floor = self.variances["spread"], self.variances["floor"]
        return np.sqrt(by_spread * (prior.spread * spread) ** 2 + by_floor * prior.floor**2 + LEAST_NOISE**2)


def sample_rows(data: TrainingSet) -> Ints:
    """A few quotes of each expiry, which show the term structure, and many of some, which show noise and detail."""
    counts = np.unique(data.slot, return_counts=True)[1]
    if counts.sum() <= SAMPLE_SIZE:
        return np.arange(counts.sum())
    shown = np.unique(np.linspace(0, len(counts) - 1, SAMPLE_SIZE // DENSE_SHARE).round().astype(int))
    quota_weights = np.zeros(len(counts))
    quota_weights[shown] = 1
    quota_weights[shown[1::5] if len(shown) > 10 else shown] = DENSE_SHARE
    sizes = np.arange(1, DENSE_SHARE * SAMPLE_SIZE) / DENSE_SHARE
    quotas = np.minimum(np.ceil(np.outer(sizes, quota_weights)).astype(int), counts)
    quota = quotas[np.searchsorted(quotas.sum(axis=1), SAMPLE_SIZE, side="right") - 1]
    slot, place = runs(quota)
    phase = (slot * 0.618 + 0.5) % 1  # the golden ratio, so that expiries are sampled at different strikes
    return (np.cumsum(counts) - counts)[slot] + ((place + phase) * counts[slot] / quota[slot]).astype(int)


def _expected(field: Field, name: str) -> float:
    """A variance over its typical value, before today's quotes revise it."""
    return field.earlier.noise.get(name, 1.0) if field.earlier else 1.0


def _objective(data: TrainingSet, rows: Ints) -> Objective:
    field, noise = data.field, data.field.shape.noise
    times, slot = slots_of(data.quotes.expiry[rows])
    at, design = field.coordinates(times), data.points.design[rows]
    grams = [term.gram(design, at, slot) for term, _ in field.terms.values()]
    by_spread, by_floor = (_expected(field, name) for name in NOISES)
    grams += [
        np.diag(by_spread * (noise.spread * data.spread[rows]) ** 2),
        by_floor * noise.floor**2 * np.eye(len(rows)),
    ]
    floor_std = noise.floor_scale_std if data.spread.any() else noise.bare_floor_scale_std
    scalings = [scaling for _, scaling in field.terms.values()]
    # A large move since an earlier surface is no sign that its quotes have grown noisier.
    scalings += [Scaling(std, common=int(not field.continues)) for std in (noise.spread_scale_std, floor_std)]
    return Objective(
        (field.shape.move if field.continues else field.shape).common_scale_std,
        scalings,
        list(field.relatedness.values()),
        np.array(grams),
        data.targets[rows],
        data.points.sources[:, rows],
    )


def _named(data: TrainingSet, at: Decoded, decrement: float = 0.0) -> Hyperparameters:
    named = zip((*data.field.terms, *NOISES), at.variances.tolist(), strict=True)
    variances = {name: variance * _expected(data.field, name) for name, variance in named}
    return Hyperparameters(variances, at.weights, at.tasks.correlation, decrement)


def _suspects(data: TrainingSet, rows: Ints, objective: Objective, start: Floats) -> Bools:
    """Outliers would inflate the hyperparameters until they looked normal, so typical ones name the first suspects."""
    typical, fit, identity = objective.decode(start), objective.evidence(start), np.eye(len(rows))
    noise = _named(data, typical).noise(data.field.shape.noise, data.spread[rows])
    block = Block(slice(None), identity, fit.precision * np.outer(noise, noise) - identity)
    return contradicted(block, fit.weights * noise, noise, noise, data.slack[rows], np.zeros(len(rows), bool))


def learn(data: TrainingSet, outliers: Bools | None = None) -> tuple[Hyperparameters, Bools]:
    """The most probable hyperparameters, and the outliers that they leave out.

    Unless those are given, there are two explanations of a surprising quote: it is an outlier, or the market is
    rougher than is typical. The more probable is taken.
    """
    rows = sample_rows(data)
    objective = _objective(data, rows)
    if outliers is not None:
        best = objective.without(outliers[rows]).minimum()
    else:
        # A quote that SABR cannot fault may still be the only one at odds with an earlier surface.
        accused = [_suspects(data, rows, objective, start) for start in objective.starts]
        best, outliers, cost = objective.minimum(), np.zeros(len(data.slot), bool), data.field.shape.noise.outlier_cost
        for suspects in {one.tobytes(): one for one in accused}.values():
            if suspects.any() and not suspects.all():
                calm = objective.without(suspects).minimum()
                if calm.value + cost * suspects.sum() < best.value + cost * outliers.sum():
                    best, outliers[rows] = calm, suspects
    return _named(data, objective.decode(best.x), best.decrement), outliers
