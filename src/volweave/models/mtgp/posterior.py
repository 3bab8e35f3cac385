"""The default model, given the quotes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from volweave.gp.outliers import contradicted
from volweave.gp.separable import Term, covariances_between, posterior_mean
from volweave.gp.smoother import smooth
from volweave.market.clock import Clock
from volweave.models.mtgp.field import Field
from volweave.models.mtgp.learning import Hyperparameters
from volweave.models.mtgp.objective import LEAST_NOISE
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Bools, Floats
from volweave.surface.band import band_times

IGNORED_NOISE = 3.0  # of ln vol, for a quote that is set aside
LEAST_REVISION = 0.05  # of a weight of the clock


def scaled_terms(field: Field, hyperparameters: Hyperparameters) -> list[Term]:
    return [term.scaled(hyperparameters.variances[name]) for name, (term, _) in field.terms.items()]


@dataclass(frozen=True, eq=False)
class Posterior:
    field: Field
    hyperparameters: Hyperparameters
    times: Floats
    loads: Floats
    covariances: Floats

    @cached_property
    def _terms(self) -> list[Term]:
        return scaled_terms(self.field, self.hyperparameters)

    def _coefficients(self, times: Floats) -> Floats:
        coordinates = self.field.coordinates
        return posterior_mean(self._terms, coordinates(self.times), self.loads, coordinates(times))

    def vol(self, k: Floats, years: Floats) -> Floats:
        times, slot = np.unique(years, return_inverse=True)
        points = self.field.points(k, times, slot)
        departure = np.vecdot(points.design, self._coefficients(times)[slot])
        return np.exp(points.level + self.hyperparameters.weights @ points.sources + departure)

    def log_vol_std(self, k: Floats, years: Floats) -> Floats:
        """At the nearest of `self.times` or of their midpoints."""
        times = band_times(self.times)
        covariances = (
            self.covariances,
            covariances_between(self._terms, self.field.coordinates(times), self.covariances),
        )
        slot = np.interp(years, times, np.arange(len(times))).round().astype(int)
        design, variance = self.field.points(k, times, slot).design, np.empty(len(k))
        for start, end in pairwise(np.flatnonzero(np.diff(slot, prepend=-1, append=-1))):
            expiry, is_between = divmod(slot[start], 2)
            variance[start:end] = np.vecdot(design[start:end] @ covariances[is_between][expiry], design[start:end])
        return np.sqrt(np.maximum(variance, LEAST_NOISE**2))

    @property
    def clock_weights(self) -> Floats:
        """SABR's weights, revised by the quotes."""
        revision = self._coefficients(self.times[:1])[0, self.field.columns["clock"]]
        return self.field.sabr.clock_weights * np.maximum(1 + revision, LEAST_REVISION)

    @property
    def clock(self) -> Clock:
        return self.field.sabr.parts.clock(self.clock_weights)


class Conditioned(NamedTuple):
    posterior: Posterior
    contradicted: Bools  # by all the other quotes


def condition(data: TrainingSet, hyperparameters: Hyperparameters, outliers: Bools) -> Conditioned:
    """The posterior given every quote but the outliers."""
    field, own_noise = data.field, hyperparameters.noise(data)
    noise, counts = np.where(outliers, IGNORED_NOISE, own_noise), np.bincount(data.slot, minlength=len(data.times))
    departures = data.targets - hyperparameters.weights @ data.points.sources
    terms = scaled_terms(field, hyperparameters)
    smoothed = smooth(terms, field.coordinates(data.times), counts, data.points.design, departures, noise)
    found = np.zeros(len(noise), bool)
    for block in smoothed.blocks:
        found[block.points] = contradicted(block, noise, own_noise, data.slack, outliers)
    return Conditioned(Posterior(field, hyperparameters, data.times, smoothed.loads, smoothed.covariances), found)
