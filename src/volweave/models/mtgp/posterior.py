"""The default model, given the quotes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.kernels import Matern
from volweave.gp.mixture import Rows
from volweave.gp.outliers import contradicted, left_out
from volweave.gp.regression import Regression
from volweave.gp.separable import Term, posterior_mean
from volweave.gp.smoother import regression
from volweave.market.clock import Clock
from volweave.market.observations import Coverage
from volweave.models.mtgp.field import Field, Points
from volweave.models.mtgp.learning import Hyperparameters
from volweave.models.mtgp.objective import LEAST_NOISE
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Bools, Floats, Ints, by_slot, group_median, slots_of
from volweave.numerics.memo import remembered
from volweave.surface.band import band_times

IGNORED_NOISE = 3.0  # of ln vol, for a quote that is set aside
MOST_RESTORED = 4.0  # times the variance that the smiles leave of the carry
MANY_STALE = 0.03  # as a share of the quotes
MANY_QUOTES = 10  # of one expiry
LEAST_REVISION = 0.05  # of a weight of the clock


def _scaled_terms(field: Field, hyperparameters: Hyperparameters) -> list[Term]:
    least = field.earlier.least_variance * hyperparameters.weights[-1] ** 2 if field.earlier else 0.0
    return [
        term.scaled(max(hyperparameters.variances[name], least * scaling.source))
        for name, (term, scaling) in field.terms.items()
    ]


def _carry_factor(covariances: Floats, columns: slice) -> Floats:
    covariance = covariances[0, columns, columns]
    return np.asarray(np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance))), float)


def _tempered(covariances: Floats, carry: slice, kept: float, field: Field) -> Floats:
    """With a share of the carry's prior variance given back, and the error in vols that goes with it."""
    if not kept:
        return covariances
    variances, directions = np.linalg.eigh(covariances[0, carry, carry])
    # A smile whose shape is known from an earlier surface does show the forward, if less well than it seems to.
    restored = np.minimum(kept, MOST_RESTORED * variances) if field.continues else kept
    slopes = covariances[:, :, carry] @ directions / variances
    return covariances + restored * slopes @ slopes.mT


@dataclass(frozen=True, eq=False)
class Observed:
    """Where the quotes lay and how noisy they were, which is all that the covariance needs of them."""

    k: Floats
    years: Floats
    noise: Floats  # of ln vol
    exposures: Floats  # to the errors that they share
    spreads: Floats  # the median half-spread in ln vol, at each of the posterior's times
    typical_vol: float
    carry_doubt_kept: float  # the share of its prior variance that the smiles cannot remove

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

    @remembered
    def _coefficients(self, times: Floats) -> Floats:
        coordinates = self.field.coordinates
        return posterior_mean(self._terms, coordinates(self.times), self.loads, coordinates(times))

    def vol_at(self, points: Points, times: Floats, slot: Ints) -> Floats:
        departure = by_slot(points.design, self._coefficients(times)[:, :, None], slot)[:, 0]
        return np.exp(points.level + self.hyperparameters.weights @ points.sources + departure)

    def vol(self, k: Floats, years: Floats) -> Floats:
        times, slot = slots_of(years)
        return self.vol_at(self.field.points(k, times, slot), times, slot)

    @cached_property
    def clock_weights(self) -> Floats:
        """SABR's weights, revised by the quotes."""
        revision = self._coefficients(self.times)[0, self.field.columns["clock"]]
        return self.field.sabr.clock_weights * np.maximum(1 + revision, LEAST_REVISION)

    @cached_property
    def clock(self) -> Clock:
        return self.field.sabr.parts.clock(self.clock_weights)

    def inflation(self, k: Floats, years: Floats) -> Floats:
        prior, (lowest, highest) = self.field.shape.band, self.observed.coverage.at(years)
        beyond = np.maximum(np.maximum(lowest - k, k - highest), 0) / (self.observed.typical_vol * np.sqrt(years))
        # An earlier surface's error has its wings' inflation already.
        fresh = 1 - self.hyperparameters.weights[-1] * self.field.continues
        return prior.inflation + fresh * prior.wing_inflation * np.tanh(beyond / prior.wing_width)

    def shared_mid_error(self, years: Floats) -> Floats:
        return self.field.shape.band.shared_mid_error * np.interp(years, self.times, self.observed.spreads)

    def local_correlation(self, k: Floats, years: Floats) -> Floats:
        """Of errors that neighbours share, and that fade as the smile's detail does."""
        sabr, detail = self.field.sabr, self.field.shape.detail
        u, log_time = sabr.at(k, *slots_of(years)).u, sabr.log_time(years)
        return Matern(2.5, detail.length)(u, u) * Matern(1.5, detail.time_length)(log_time, log_time)

    def _smoother(self, times: Floats) -> Regression:
        """At these times, which include the posterior's own."""
        observed, slot = self.observed, np.searchsorted(times, self.observed.years)
        design = self.field.points(observed.k, times, slot, observed.exposures).design
        counts = np.bincount(slot, minlength=len(times))
        return regression(self._terms, self.field.coordinates(times), counts, design, observed.noise)

    @cached_property
    def _own_smoother(self) -> Regression:
        return self._smoother(self.times)

    @cached_property
    def _by_carry_factor(self) -> Floats:
        """[band time, coefficient, factor]."""
        carry, covariances = self.field.columns["carry"], self._smoother(band_times(self.times)).smooth().covariances
        covariances = _tempered(covariances, carry, self.observed.carry_doubt_kept, self.field)
        return covariances[:, :, carry] @ np.linalg.inv(_carry_factor(covariances, carry)).T

    def on_carry(self, k: Floats, years: Floats) -> Floats:
        """The loadings of the error on the carry's factors, at the nearest band time.

        The factors are the carry's own, made independent and standard by the Cholesky factor of their covariance.
        """
        if not self.field.carry_factors:
            return np.empty((len(k), 0))
        times = band_times(self.times)
        slot = np.interp(years, times, np.arange(len(times))).round().astype(int)
        loadings = by_slot(self.field.points(k, times, slot).design, self._by_carry_factor, slot)
        return self.field.shape.band.inflation * loadings

    def _process_covariance(self, k: Floats, years: Floats) -> Floats:
        """Equation 24."""
        times, slot = slots_of(years)
        design, count = self.field.points(k, times, slot).design, len(k)
        factors = np.eye(design.shape[1])[self.field.columns["carry"]]
        rows, slot = np.vstack([design, factors]), np.pad(slot, (0, len(factors)))
        joint = self._own_smoother.covariance(rows, self.field.coordinates(times), slot)
        return _tempered(joint[None], slice(count, None), self.observed.carry_doubt_kept, self.field)[0, :count, :count]

    def error_covariance(self, k: Floats, years: Floats) -> Floats:
        inflation, shared = self.inflation(k, years), self.shared_mid_error(years)
        process = self._process_covariance(k, years) + LEAST_NOISE**2 * np.eye(len(k))
        return np.outer(inflation, inflation) * process + np.outer(shared, shared) * self.local_correlation(k, years)


class Tabulated(NamedTuple):
    vol: Floats
    std: Floats  # of ln vol
    std_given_carry: Floats


@dataclass(frozen=True, eq=False)
class Conditioned:
    """A posterior, with what the same pass of the smoother tells at no further cost."""

    posterior: Posterior
    contradicted: Bools  # the quotes that all the others contradict
    left_out_miss: Floats  # how far each quote's ln vol lies above the others' prediction
    left_out_std: Floats
    carry_evidence: Rows  # what the smiles alone say of the factors of the carry's error
    covariances: Floats  # of the field's coefficients, at the posterior's times and midway between them

    @property
    def carry_factor(self) -> Floats:
        """Of the covariance of those factors."""
        return _carry_factor(self.covariances, self.posterior.field.columns["carry"])

    def tabulate(self, k: Floats, years: Floats) -> Tabulated:
        """The stds are the root of the diagonal of `error_covariance`, at the nearest of those times."""
        posterior, times = self.posterior, band_times(self.posterior.times)
        nearest, slot = slots_of(np.interp(years, times, np.arange(len(times))).round())
        times, carry = times[nearest.astype(int)], posterior.field.columns["carry"]
        points = posterior.field.points(k, times, slot)
        cross = by_slot(points.design, self.covariances[nearest.astype(int)], slot)
        variance, shared = np.vecdot(cross, points.design), cross[:, carry] @ np.linalg.inv(self.carry_factor).T
        stds = np.sqrt(np.maximum([variance, variance - np.vecdot(shared, shared)], 0) + LEAST_NOISE**2)
        stds = np.sqrt((posterior.inflation(k, years) * stds) ** 2 + posterior.shared_mid_error(years) ** 2)
        return Tabulated(posterior.vol_at(points, times, slot), *stds)

    def error_std(self, k: Floats, years: Floats) -> Floats:
        return self.tabulate(k, years).std


def _shared_spreads(data: TrainingSet) -> Floats:
    """An earlier surface's error has its mids' share already, which only many new quotes would wear away."""
    counts = np.bincount(data.slot, minlength=len(data.times))
    spreads = group_median(data.spread, data.slot, len(data.times))[counts > 0]
    share = -np.expm1(-counts / MANY_QUOTES) if data.field.continues else 1.0
    return share * np.interp(data.times, data.times[counts > 0], spreads)


def _kept_carry(data: TrainingSet) -> float:
    """The share of the carry's prior standard deviation that the smiles cannot remove."""
    band = data.field.shape.band
    if not data.is_one_sided or data.field.continues:
        return band.kept_carry * (data.is_one_sided or data.is_american)
    if data.is_american and not (data.sign > 0).any():
        return 1.0  # puts in the money are exercised before the carry can show in them
    # Stale rows that offer no arbitrage stay in, and bend one side's smiles just as a wrong carry would.
    return band.kept_carry + (1 - band.kept_carry) * float(np.tanh(data.stale_share / MANY_STALE))


def condition(data: TrainingSet, hyperparameters: Hyperparameters, outliers: Bools) -> Conditioned:
    """The posterior given every quote but the outliers.

    Its mean is for the carry as it stands, so that its vols and those forwards give back the quoted prices.
    """
    field, quotes, own_noise = data.field, data.quotes, hyperparameters.noise(data.field.shape.noise, data.spread)
    noise, times = np.where(outliers, IGNORED_NOISE, own_noise), band_times(data.times)
    counts = np.bincount(2 * data.slot, minlength=len(times))
    smoother = regression(
        _scaled_terms(field, hyperparameters), field.coordinates(times), counts, data.points.design, noise
    )
    departures, carry = data.targets - hyperparameters.weights @ data.points.sources, field.columns["carry"]
    (loads, weights), (covariances, blocks) = smoother.solve(departures), smoother.smooth()
    found, diagonal = np.zeros(len(noise), bool), np.empty(len(noise))
    for block in blocks:
        found[block.points] = contradicted(block, weights, noise, own_noise, data.slack, outliers)
        diagonal[block.points] = block.diagonal
    prior_variance, precision = hyperparameters.variances.get("carry", 1.0), np.linalg.inv(covariances[0, carry, carry])
    shift = precision @ (data.carry_offset + prior_variance * loads[:, carry].sum(axis=0))
    evidence = Rows.of_information(
        precision - np.eye(len(shift)) / prior_variance, shift - data.carry_offset / prior_variance
    )
    if field.carry_factors:
        # Conditioning on factors of zero gives the same mean as the prior under which zero is expected.
        loads, _ = smoother.solve(departures + prior_variance * data.carry_loadings @ shift)
    kept = _kept_carry(data) ** 2 * bool(field.carry_factors)
    observed = Observed(
        quotes.k, quotes.expiry, noise, data.exposures, _shared_spreads(data), float(np.median(quotes.vol)), kept
    )
    posterior = Posterior(field, hyperparameters, observed, data.times, loads[::2])
    return Conditioned(
        posterior,
        found,
        *left_out(diagonal, weights, noise, own_noise),
        evidence,
        _tempered(covariances, carry, kept, field),
    )
