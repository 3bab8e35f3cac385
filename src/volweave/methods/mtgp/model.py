"""The default model: ln vol = level + weights @ (sources - level) + a Gaussian process."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from volweave.gp.outliers import Block, contradicted
from volweave.gp.separable import Term, covariances_between, posterior_mean
from volweave.gp.smoother import smooth
from volweave.market.clock import Clock
from volweave.market.observations import Observations
from volweave.methods.mtgp.field import CLOCK, Earlier, Field
from volweave.methods.mtgp.hyperparameters import BARE_FLOOR, LEAST_NOISE, PARTS, Hyperparameters, Objective
from volweave.numerics.arrays import Bools, Floats, Ints, runs
from volweave.numerics.newton import Minimum
from volweave.sabr.pooled import PooledSabr
from volweave.spline.band import band_times

SPREAD_NOISE = 0.15  # of the half-spread
NOISE_FLOOR = 1.5e-4  # of ln vol
SAMPLE_SIZE = 180  # quotes that set the hyperparameters
IGNORED_NOISE = 3.0  # of ln vol, for a quote that is set aside
LEAST_MISS, LEAST_BARE_MISS = 0.007, 0.015  # of ln vol beyond the spread, for an outlier
OUTLIER_COST = 6.0  # minus the log density of an outlier: about one quote in 400, off by up to 50%
ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Posterior:
    field: Field
    hyperparameters: Hyperparameters
    terms: list[Term]
    times: Floats
    loads: Floats
    covariances: Floats
    decrement: float  # of the search for the hyperparameters, where it ended

    def vol(self, k: Floats, years: Floats) -> Floats:
        times, slot = np.unique(years, return_inverse=True)
        points = self.field.points(k, times, slot)
        departure = np.vecdot(points.design, posterior_mean(self.terms, self.times, self.loads, times)[slot])
        return np.exp(points.level + self.hyperparameters.weights @ points.sources + departure)

    def relative_sd(self, k: Floats, years: Floats) -> Floats:
        """Of ln vol, at the nearest of `self.times` or of their midpoints."""
        times, covariances = (
            band_times(self.times),
            (self.covariances, covariances_between(self.terms, self.times, self.covariances)),
        )
        slot = np.interp(years, times, np.arange(len(times))).round().astype(int)
        design, variance = self.field.points(k, times, slot).design, np.empty(len(k))
        for start, end in pairwise(np.flatnonzero(np.diff(slot, prepend=-1, append=-1))):
            expiry, is_between = divmod(slot[start], 2)
            variance[start:end] = np.vecdot(design[start:end] @ covariances[is_between][expiry], design[start:end])
        return np.sqrt(np.maximum(variance, LEAST_NOISE**2))

    @property
    def clock_weights(self) -> Floats:
        """The source's weights, revised by the quotes."""
        revision = posterior_mean(self.terms, self.times, self.loads, self.times[:1])[0, self.field.columns(CLOCK)]
        return self.field.source.clock_weights * np.maximum(1 + revision, 0.05)

    @property
    def clock(self) -> Clock:
        return self.field.source.parts.clock(self.clock_weights)


def _sample(counts: Ints) -> Ints:
    """A few quotes of each expiry, which show the term structure, and many of some, which show noise and detail."""
    if counts.sum() <= SAMPLE_SIZE:
        return np.arange(counts.sum())
    shown = np.unique(np.linspace(0, len(counts) - 1, SAMPLE_SIZE // 6).round().astype(int))
    appetite = np.zeros(len(counts))
    appetite[shown] = 1
    appetite[shown[1::5] if len(shown) > 10 else shown] = 6
    quotas = np.minimum(np.ceil(np.outer(np.arange(1, 6 * SAMPLE_SIZE) / 6, appetite)).astype(int), counts)
    quota = quotas[np.searchsorted(quotas.sum(axis=1), SAMPLE_SIZE, side="right") - 1]
    slot, place = runs(quota)
    phase = (slot * 0.618 + 0.5) % 1
    return (np.cumsum(counts) - counts)[slot] + ((place + phase) * counts[slot] / quota[slot]).astype(int)


def _noise(spread: Floats, at: Hyperparameters) -> Floats:
    return np.sqrt(at.variances[-2] * (SPREAD_NOISE * spread) ** 2 + at.variances[-1] * NOISE_FLOOR**2 + LEAST_NOISE**2)


def _without(objective: Objective, is_out: Bools) -> Objective:
    if not is_out.any():
        return objective
    kept = ~is_out
    grams = np.ascontiguousarray(objective.grams[:, kept][:, :, kept])
    return replace(objective, grams=grams, targets=objective.targets[kept], sources=objective.sources[:, kept])


def _suspects(objective: Objective, spread: Floats, slack: Floats) -> Bools:
    """Outliers would inflate the hyperparameters until they looked normal, so typical ones name the first suspects."""
    typical = objective.decode(objective.starts[0])
    fit, noise, identity = objective.evidence(typical), _noise(spread, typical), np.eye(len(spread))
    block = Block(slice(None), identity, fit.precision * np.outer(noise, noise) - identity, fit.weights * noise)
    return contradicted(block, noise, noise, slack, np.zeros(len(spread), bool))


def _explain(objective: Objective, suspects: Bools) -> tuple[Minimum, Bools]:
    """Either the suspects are outliers, or the market is rougher than is typical: whichever is more probable."""
    rough = objective.optimum()
    if suspects.any() and not suspects.all():
        calm = _without(objective, suspects).optimum()
        if calm.value + OUTLIER_COST * suspects.sum() < rough.value:
            return calm, suspects
    return rough, np.zeros(len(suspects), bool)


def fit_posterior(
    quotes: Observations, times: Floats, source: PooledSabr, earlier: Earlier | None
) -> tuple[Posterior, Bools]:
    """The posterior at these expiries, which include the quoted ones, and which quotes it set aside."""
    slot, spread = np.searchsorted(times, quotes.expiry), quotes.half_spread / quotes.vol
    counts, is_exact = np.bincount(slot, minlength=len(times)), not spread.any()
    field = Field.covering(source, earlier, source.at(quotes.k, times, slot).u, is_exact=is_exact)
    level, sources, design = field.points(quotes.k, times, slot)
    targets, slack = np.log(quotes.vol) - level, np.log1p(spread) + (LEAST_BARE_MISS if is_exact else LEAST_MISS)

    sample = _sample(counts[counts > 0])
    grams = [
        term.gram(design[sample], *np.unique(quotes.expiry[sample], return_inverse=True))
        for term in field.terms.values()
    ]
    grams += [np.diag((SPREAD_NOISE * spread[sample]) ** 2), NOISE_FLOOR**2 * np.eye(len(sample))]
    parts = [*(PARTS[name] for name in field.terms), PARTS["spread"], BARE_FLOOR if is_exact else PARTS["floor"]]
    objective = Objective(parts, np.array(grams), targets[sample], sources[:, sample])
    is_out = np.zeros(len(quotes), bool)
    minimum, is_out[sample] = _explain(objective, _suspects(objective, spread[sample], slack[sample]))

    judged = is_out
    for attempt in range(ROUNDS):
        if (is_out != judged)[sample].any() and not is_out[sample].all():
            minimum = _without(objective, is_out[sample]).optimum()
        best = objective.decode(minimum.x)
        terms = [term.scaled(variance) for term, variance in zip(field.terms.values(), best.variances, strict=False)]
        own_noise = _noise(spread, best)
        noise, judged = np.where(is_out, IGNORED_NOISE, own_noise), is_out.copy()
        smoothed = smooth(terms, times, counts, design, targets - best.weights @ sources, noise)
        for block in smoothed.blocks:
            is_out[block.points] = contradicted(block, noise, own_noise, slack, judged)
        is_out |= judged & (attempt >= ROUNDS // 2)  # no more returns, so that the rounds cannot cycle
        if (is_out == judged).all():
            break
    return Posterior(field, best, terms, times, smoothed.loads, smoothed.covariances, minimum.decrement), judged
