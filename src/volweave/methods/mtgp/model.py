"""The default model: ln vol = level + weights @ (sources - level) + a Gaussian process."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from volweave.gp.outliers import Block, contradicted
from volweave.gp.separable import Term, posterior_mean
from volweave.gp.smoother import smooth
from volweave.market.clock import Clock
from volweave.market.observations import Observations
from volweave.methods.mtgp.field import Field
from volweave.methods.mtgp.hyperparameters import LEAST_NOISE, PARTS, Hyperparameters, Objective
from volweave.numerics.arrays import Bools, Floats, Ints, runs
from volweave.sabr.pooled import PooledSabr, SourcePoints
from volweave.spline.band import band_times
from volweave.spline.model import Pointwise

SPREAD_NOISE = 0.15  # of the half-spread
NOISE_FLOOR = 1.5e-4  # of ln vol
SAMPLE_SIZE = 180  # quotes that set the hyperparameters
IGNORED_NOISE = 3.0  # of ln vol, for a quote that is set aside
LEAST_MISS, LEAST_BARE_MISS = 0.007, 0.015  # of ln vol beyond the spread, for an outlier
ROUNDS = 8


class _Points(NamedTuple):
    level: Floats
    sources: Floats  # less the level
    design: Floats


def _points(field: Field, prior: Pointwise | None, at: SourcePoints, k: Floats, years: Floats) -> _Points:
    sources = np.array([at.log_vol] if prior is None else [at.log_vol, prior(k, years)])
    return _Points(at.log_level, sources - at.log_level, field.design(at))


@dataclass(frozen=True, eq=False)
class Posterior:
    field: Field
    prior: Pointwise | None
    hyperparameters: Hyperparameters
    terms: list[Term]
    times: Floats  # the quoted expiries and the midpoints between them
    loads: Floats
    covariances: Floats

    def vol(self, k: Floats, years: Floats) -> Floats:
        times, slot = np.unique(years, return_inverse=True)
        points = _points(self.field, self.prior, self.field.source.at(k, times, slot), k, years)
        departure = np.einsum("ij,ij->i", points.design, posterior_mean(self.terms, self.times, self.loads, times)[slot])
        return np.exp(points.level + self.hyperparameters.weights @ points.sources + departure)

    def relative_sd(self, k: Floats, years: Floats) -> Floats:
        """Of ln vol, at the nearest of `self.times`."""
        slot = np.interp(years, self.times, np.arange(len(self.times))).round().astype(int)
        design, variance = self.field.design(self.field.source.at(k, self.times, slot)), np.empty(len(k))
        for start, end in pairwise(np.flatnonzero(np.diff(slot, prepend=-1, append=-1))):
            variance[start:end] = np.vecdot(design[start:end] @ self.covariances[slot[start]], design[start:end])
        return np.sqrt(np.maximum(variance, LEAST_NOISE**2))

    @property
    def clock_weights(self) -> Floats:
        """The source's weights, revised by the quotes."""
        revision = posterior_mean(self.terms, self.times, self.loads, self.times[:1])[0, self.field.clock_columns]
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


def fit_posterior(quotes: Observations, source: PooledSabr, prior: Pointwise | None) -> tuple[Posterior, Bools]:
    """The posterior, and which quotes it set aside."""
    expiries, slot, counts = np.unique(quotes.expiry, return_inverse=True, return_counts=True)
    spread, at_quotes = quotes.half_spread / quotes.vol, source.at(quotes.k, expiries, slot)
    is_exact = not spread.any()
    field = Field.covering(source, at_quotes.u, is_exact=is_exact, has_prior=prior is not None)
    points = _points(field, prior, at_quotes, quotes.k, quotes.expiry)
    targets = np.log(quotes.vol) - points.level
    slack = np.log1p(spread) + (LEAST_BARE_MISS if is_exact else LEAST_MISS)

    sample = _sample(counts)
    grams = [term.gram(points.design[sample], expiries, slot[sample]) for term in field.terms.values()]
    grams += [np.diag((SPREAD_NOISE * spread[sample]) ** 2), NOISE_FLOOR**2 * np.eye(len(sample))]

    def objective(is_out: Bools) -> Objective:
        kept = ~is_out[sample]
        stack = np.array(grams)[:, kept][:, :, kept] if is_out.any() else np.array(grams)
        return Objective(np.ascontiguousarray(stack), targets[sample[kept]], points.sources[:, sample[kept]], is_exact)

    # Outliers would inflate the hyperparameters until they looked normal, so typical ones name the first suspects.
    is_out = np.zeros(len(quotes), bool)
    everything = objective(is_out)
    typical = everything.decode(everything.typical if prior is None else np.append(everything.typical[:-1], 3.0))
    fit, noise = everything.evidence(typical), _noise(spread[sample], typical)
    identity = np.eye(len(sample))
    block = Block(slice(None), identity, fit.precision * np.outer(noise, noise) - identity, fit.weights * noise)
    is_out[sample] = contradicted(block, noise, noise, slack[sample], is_out[sample])

    times = band_times(expiries)
    counts_at_times = np.zeros(len(times), int)
    counts_at_times[::2] = counts
    judged = is_out
    for attempt in range(ROUNDS):
        if is_out[sample].all():
            is_out[sample] = False
        if attempt == 0 or (is_out != judged)[sample].any():
            best = (objective(is_out) if is_out.any() else everything).optimum()
        terms = [field.terms[part].scaled(variance) for part, variance in zip(PARTS[:-2], best.variances, strict=False)]
        own_noise = _noise(spread, best)
        noise, judged = np.where(is_out, IGNORED_NOISE, own_noise), is_out.copy()
        smoothed = smooth(terms, times, counts_at_times, points.design, targets - best.weights @ points.sources, noise)
        for block in smoothed.blocks:
            is_out[block.points] = contradicted(block, noise, own_noise, slack, judged)
        is_out |= judged & (attempt >= ROUNDS // 2)  # no more returns, so that the rounds cannot cycle
        if (is_out == judged).all():
            break
    return Posterior(field, prior, best, terms, times, smoothed.loads, smoothed.covariances), judged
