"""The tables of `Typical`, trained so that the model predicts the hidden quotes of lessons well.

The score is of prediction, and not the marginal likelihood, because the SABR source was fitted to the shown quotes.
"""

from typing import NamedTuple

import numpy as np

from volweave.learning.lessons import SHOWN, Lesson
from volweave.models.mtgp.shape_prior import Table, Typical
from volweave.models.mtgp.typical import BUMPS, CHAIN_TRAITS, EXPIRY_TRAITS, MODE_TRAITS, MODES, SIZED_TERMS
from volweave.numerics.arrays import Floats

FREEDOM, SCALE = 4, 0.65  # of the Student-t law of a miss; at this scale, 1.96 of the band's stds cover 96%
BAND_WEIGHT = 0.5  # of that law's score, against the logarithm of the mean miss in vol
SMALL_MISS = 1e-4  # of ln vol, under which a miss is not worth reducing
STEPS, BATCH = 900, 32
PER_CHAIN = 10  # independent quotes that the lessons of one chain are worth


class Tables(NamedTuple):
    """As in `Typical`."""

    mean: Floats
    modes: Floats
    sizes: Floats  # [term, trait]

    @classmethod
    def of(cls, typical: Typical | None) -> Tables:
        """With none, the modes start small and at random, as zero is a saddle."""
        if typical:
            return cls(*map(np.array, (typical.mean, typical.modes, [typical.sizes[name] for name in SIZED_TERMS])))
        modes = 0.003 * np.random.default_rng(0).standard_normal((MODES, MODE_TRAITS, len(BUMPS)))
        return cls(np.zeros((EXPIRY_TRAITS, len(BUMPS))), modes, np.zeros((len(SIZED_TERMS), CHAIN_TRAITS)))

    def typical(self) -> Typical:
        def rows(table: Floats) -> Table:
            return tuple(map(tuple, table.tolist()))

        return Typical(
            rows(self.mean), tuple(map(rows, self.modes)), dict(zip(SIZED_TERMS, rows(self.sizes), strict=True))
        )


RATES = (1.5e-3, 2e-3, 0.03)  # the size of a step in each table
LEEWAY = (0.025, 0.06, 0.4)  # the std of each table's entries about where they start, a priori


def stacked(lessons: list[Lesson]) -> Lesson:
    return Lesson(*map(np.array, zip(*lessons, strict=True)))


class Prediction(NamedTuple):
    misses: Floats  # [lesson, hidden point]
    variances: Floats  # of those, as the band states them
    takes: Floats  # [lesson, hidden point, point]: a miss is this row times the departures from the mean
    covariance: Floats  # of the shown departures
    solved: Floats  # those departures, times their precision
    modes: Floats  # [lesson, point, mode]
    factors: Floats  # on each term's variance


def _features(batch: Lesson, traits: int) -> Floats:
    products = batch.expiry_traits[:, :, :traits, None] * batch.bumps[:, :, None]
    return products.reshape(*products.shape[:2], -1)


def predict(tables: Tables, batch: Lesson) -> Prediction:
    left = batch.departures - np.vecdot(batch.expiry_traits @ tables.mean, batch.bumps)
    modes = _features(batch, MODE_TRAITS) @ tables.modes.reshape(len(tables.modes), -1).T
    scaled, factors = modes * batch.mode_scale[:, None, None], np.exp(2 * batch.chain_traits @ tables.sizes.T)
    covariance = np.einsum("lt,ltsp->lsp", factors, batch.grams) + scaled[:, :SHOWN] @ scaled.mT
    own, cross = covariance[:, :, :SHOWN], covariance[:, :, SHOWN:]
    rounding = 2e-6 * batch.grams.diagonal(axis1=2, axis2=3).sum(axis=1)  # as they are stored in single precision
    own[:, range(SHOWN), range(SHOWN)] += batch.noise[:, :SHOWN] + rounding
    solved = np.linalg.solve(own, np.concatenate([cross, left[:, :SHOWN, None]], axis=2))
    gains, count = solved[:, :, :-1].mT, cross.shape[2]
    takes = np.concatenate([-gains, np.broadcast_to(np.eye(count), (len(gains), count, count))], axis=2)
    prior = np.einsum("lt,lth->lh", factors, batch.variances) + np.square(scaled[:, SHOWN:]).sum(axis=2)
    variances = batch.inflation**2 * np.maximum(prior - np.vecdot(gains, cross.mT), 0) + batch.noise[:, SHOWN:]
    return Prediction(np.vecdot(takes, left[:, None]), variances, takes, own, solved[:, :, -1], modes, factors)


def score(tables: Tables, batch: Lesson) -> tuple[float, Tables]:
    """The mean over the lessons, of which less is better, and its gradient."""
    misses, variances, takes, _, solved, modes, factors = predict(tables, batch)
    sizes, spread = np.hypot(misses, SMALL_MISS), FREEDOM * SCALE**2 * variances
    mean_size, shares = np.vecdot(batch.shares * batch.vols, sizes), BAND_WEIGHT * batch.shares
    surprises = np.log(variances) / 2 + (FREEDOM + 1) / 2 * np.log1p(misses**2 / spread)
    pull = (FREEDOM + 1) * misses / (spread + misses**2)
    by_misses = batch.shares * batch.vols * misses / sizes / mean_size[:, None] + shares * pull
    by_process = shares * (1 - pull * misses) / (2 * variances) * batch.inflation**2
    by_left = (by_misses[:, None] @ takes)[:, 0]
    by_covariance = takes.mT @ (by_process[:, :, None] * takes)
    by_covariance[:, :SHOWN] -= solved[:, :, None] * by_left[:, None]
    by_covariance += by_covariance.mT.copy()
    by_modes = by_covariance @ modes * batch.mode_scale[:, None, None] ** 2
    by_covariance[:, :SHOWN, SHOWN:] *= 2  # a gram holds only one of the two blocks
    by_terms = np.einsum("lsp,ltsp->lt", by_covariance[:, :SHOWN], batch.grams)
    by_terms += 2 * np.einsum("lh,lth->lt", by_process, batch.variances)
    gradient = (
        -(batch.expiry_traits.mT @ (by_left[:, :, None] * batch.bumps)).sum(axis=0),
        (by_modes.mT @ _features(batch, MODE_TRAITS)).sum(axis=0).reshape(tables.modes.shape),
        (factors * by_terms).T @ batch.chain_traits,
    )
    count = len(misses)
    return (np.log(mean_size).sum() + np.vdot(shares, surprises)) / count, Tables(*(one / count for one in gradient))


def trained(start: Tables, lessons: list[Lesson], tables: Tables, chains: float, seed: int) -> Tables:
    """From `tables`, by Adam with a falling rate. The fewer the `chains`, the nearer they stay to `start`."""
    random, current = np.random.default_rng(seed), [table.copy() for table in tables]
    drifts, squares = ([np.zeros_like(table) for table in tables] for _ in range(2))
    for step in range(1, STEPS + 1):
        batch = stacked([lessons[at] for at in random.integers(len(lessons), size=BATCH)])
        for i, gradient in enumerate(score(Tables(*current), batch)[1]):
            gradient = gradient + (current[i] - start[i]) / (LEEWAY[i] ** 2 * PER_CHAIN * chains)
            drifts[i] += 0.1 * (gradient - drifts[i])
            squares[i] += 0.01 * (gradient**2 - squares[i])
            direction = drifts[i] / (1 - 0.9**step) / np.sqrt(squares[i] / (1 - 0.99**step) + 1e-16)
            current[i] -= RATES[i] * (1 - step / STEPS) * direction
    return Tables(*current)


def embedding(tables: Tables, lessons: list[Lesson], days: float) -> Floats:
    """The mean of one name's weights on the modes, by generalised least squares on the quotes that were shown.

    The hidden ones would say little, as a lesson's own weights are fitted before it predicts them. The mean is standard
    normal a priori, and the lessons together count as so many independent `days`.
    """
    prediction = predict(tables, stacked(lessons))
    modes = prediction.modes[:, :SHOWN]
    precision = (modes.mT @ np.linalg.solve(prediction.covariance, modes)).mean(axis=0)
    shift = np.vecdot(modes.mT, prediction.solved[:, None]).mean(axis=0)
    return np.asarray(np.linalg.solve(precision + np.eye(len(shift)) / days, shift), float)
