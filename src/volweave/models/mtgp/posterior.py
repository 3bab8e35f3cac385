"""The default model, given the quotes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from volweave.gp.kernels import Matern
from volweave.gp.outliers import contradicted
from volweave.gp.separable import Term, posterior_mean
from volweave.gp.smoother import Smoother
from volweave.market.clock import Clock
from volweave.market.observations import Coverage
from volweave.models.mtgp.field import Field
from volweave.models.mtgp.learning import Hyperparameters
from volweave.models.mtgp.objective import LEAST_NOISE
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Bools, Floats, group_median
from volweave.surface.band import band_times

IGNORED_NOISE = 3.0  # of ln vol, for a quote that is set aside
LEAST_REVISION = 0.05  # of a weight of the clock


def _scaled_terms(field: Field, hyperparameters: Hyperparameters) -> list[Term]:
    return [term.scaled(hyperparameters.variances[name]) for name, (term, _) in field.terms.items()]


@dataclass(frozen=True, eq=False)
class Observed:
    """Where the quotes lay and how noisy they were, which is all that the covariance needs of them."""

    k: Floats
    years: Floats
    noise: Floats  # of ln vol
    spreads: Floats  # the median half-spread in ln vol, at each quoted expiry
    typical_vol: float

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.k, self.years)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The mean of ln vol and the covariance of its error, at any points.

    The error is the Gaussian process's own, inflated, plus the part of their error that neighbouring mids share.
    """

    field: Field
    hyperparameters: Hyperparameters
    observed: Observed
    times: Floats
    loads: Floats  # at each time, for `posterior_mean`

    @cached_property
    def _terms(self) -> list[Term]:
        return _scaled_terms(self.field, self.hyperparameters)

    def _coefficients(self, times: Floats) -> Floats:
        coordinates = self.field.coordinates
        return posterior_mean(self._terms, coordinates(self.times), self.loads, coordinates(times))

    def vol(self, k: Floats, years: Floats) -> Floats:
        times, slot = np.unique(years, return_inverse=True)
        points = self.field.points(k, times, slot)
        departure = np.vecdot(points.design, self._coefficients(times)[slot])
        return np.exp(points.level + self.hyperparameters.weights @ points.sources + departure)

    @property
    def clock_weights(self) -> Floats:
        """SABR's weights, revised by the quotes."""
        revision = self._coefficients(self.times[:1])[0, self.field.columns["clock"]]
        return self.field.sabr.clock_weights * np.maximum(1 + revision, LEAST_REVISION)

    @property
    def clock(self) -> Clock:
        return self.field.sabr.parts.clock(self.clock_weights)

    def inflation(self, k: Floats, years: Floats) -> Floats:
        prior, (lowest, highest) = self.field.shape.band, self.observed.coverage.at(years)
        beyond = np.maximum(np.maximum(lowest - k, k - highest), 0) / (self.observed.typical_vol * np.sqrt(years))
        return prior.inflation + prior.wing_inflation * np.tanh(beyond / prior.wing_width)

    def shared_mid_error(self, years: Floats) -> Floats:
        observed = self.observed
        return self.field.shape.band.shared_mid_error * np.interp(years, observed.coverage.expiries, observed.spreads)

    def local_correlation(self, k: Floats, years: Floats) -> Floats:
        """Of errors that neighbours share, and that fade as the smile's detail does."""
        sabr, detail = self.field.sabr, self.field.shape.detail
        u, log_time = sabr.at(k, *np.unique(years, return_inverse=True)).u, sabr.log_time(years)
        return Matern(2.5, detail.length)(u, u) * Matern(1.5, detail.time_length)(log_time, log_time)

    def _process_covariance(self, k: Floats, years: Floats) -> Floats:
        """Equation 24."""
        field, observed, (times, slot) = self.field, self.observed, np.unique(years, return_inverse=True)
        seen_slot, seen_at = np.searchsorted(self.times, observed.years), field.coordinates(self.times)
        counts = np.bincount(seen_slot, minlength=len(self.times))
        smoother = Smoother(
            self._terms, seen_at, counts, field.points(observed.k, self.times, seen_slot).design, observed.noise
        )
        return smoother.covariance(field.points(k, times, slot).design, field.coordinates(times), slot)

    def error_covariance(self, k: Floats, years: Floats) -> Floats:
        inflation, shared = self.inflation(k, years), self.shared_mid_error(years)
        process = self._process_covariance(k, years) + LEAST_NOISE**2 * np.eye(len(k))
        return np.outer(inflation, inflation) * process + np.outer(shared, shared) * self.local_correlation(k, years)


@dataclass(frozen=True, eq=False)
class Conditioned:
    """A posterior, with what the same pass of the smoother tells at no further cost."""

    posterior: Posterior
    contradicted: Bools  # the quotes that all the others contradict
    covariances: Floats  # of the field's coefficients, at the posterior's times and midway between them

    def error_std(self, k: Floats, years: Floats) -> Floats:
        """The root of the diagonal of `error_covariance`, at the nearest of those times."""
        posterior, times = self.posterior, band_times(self.posterior.times)
        slot = np.interp(years, times, np.arange(len(times))).round().astype(int)
        design, variance = posterior.field.points(k, times, slot).design, np.empty(len(k))
        for start, end in pairwise(np.flatnonzero(np.diff(slot, prepend=-1, append=-1))):
            variance[start:end] = np.vecdot(design[start:end] @ self.covariances[slot[start]], design[start:end])
        std = np.sqrt(np.maximum(variance, 0) + LEAST_NOISE**2)
        return np.hypot(posterior.inflation(k, years) * std, posterior.shared_mid_error(years))


def condition(data: TrainingSet, hyperparameters: Hyperparameters, outliers: Bools) -> Conditioned:
    """The posterior given every quote but the outliers."""
    field, quotes, own_noise = data.field, data.quotes, hyperparameters.noise(data)
    noise, times = np.where(outliers, IGNORED_NOISE, own_noise), band_times(data.times)
    counts = np.bincount(2 * data.slot, minlength=len(times))
    smoother = Smoother(
        _scaled_terms(field, hyperparameters), field.coordinates(times), counts, data.points.design, noise
    )
    smoothed = smoother.smooth(data.targets - hyperparameters.weights @ data.points.sources)
    found = np.zeros(len(noise), bool)
    for block in smoothed.blocks:
        found[block.points] = contradicted(block, noise, own_noise, data.slack, outliers)
    spreads = group_median(data.spread, data.slot, len(data.times))
    observed = Observed(quotes.k, quotes.expiry, noise, spreads[counts[::2] > 0], float(np.median(quotes.vol)))
    posterior = Posterior(field, hyperparameters, observed, data.times, smoothed.loads[::2])
    return Conditioned(posterior, found, smoothed.covariances)
