"""The MAP objective of the default model (equation 19).

The parameters are logarithms: a scale common to the terms of the covariance, a scale of each term's own, and the
distance of each source's embedding from the market's. Sources lie on separate axes, so their errors are independent.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import Evidence, evidence
from volweave.gp.tasks import HierarchicalPrior, Tasks
from volweave.models.mtgp.field import Scaling
from volweave.models.mtgp.shape_prior import Relatedness
from volweave.numerics.arrays import Bools, Floats
from volweave.numerics.memo import remembered
from volweave.numerics.newton import Minimum, Quadratic, minimise

TAIL_FREEDOM = 4  # of the Student-t priors on the scales
UNRELATED = 2.4  # the distance at which a source says nothing of the market
EMBEDDING_SIZE = 3
LEAST_NOISE = 2e-6  # of ln vol


class Decoded(NamedTuple):
    variances: Floats  # of each term, over its typical value
    weights: Floats  # of each source
    tasks: Tasks
    log_variances_by: Floats  # Jacobians with respect to the parameters
    weights_by: Floats


@dataclass(frozen=True, eq=False)
class Objective:
    common_std: float
    scalings: list[Scaling]
    relatedness: list[Relatedness]
    grams: Floats  # of each term
    targets: Floats  # ln vol less the at-the-money level
    sources: Floats  # likewise, a row for each

    def without(self, is_out: Bools) -> Objective:
        if not is_out.any():
            return self
        kept = ~is_out
        grams = np.ascontiguousarray(self.grams[:, kept][:, :, kept])
        return replace(self, grams=grams, targets=self.targets[kept], sources=self.sources[:, kept])

    @cached_property
    def _prior_stds(self) -> Floats:
        return np.array([self.common_std, *(scaling.own_std for scaling in self.scalings if scaling.own_std)])

    @cached_property
    def _powers(self) -> Floats:
        """Each term's log variance: in the scales, then in the logarithms of the factors that `decode` lists."""
        own_std, common, misfit, unexplained, source = np.array(self.scalings).T
        by_weights = 2 * (source[:, None] == np.arange(1, len(self.sources)))
        return np.column_stack([2 * common, 2 * np.eye(len(common))[:, own_std > 0], misfit, unexplained, by_weights])

    @property
    def starts(self) -> list[Floats]:
        """With sources beyond SABR there are two modes: distrusting them, and trusting them."""
        typical = np.zeros(len(self._prior_stds) + len(self.sources))
        far = [np.log(UNRELATED / prior.distance) for prior in self.relatedness[1:]]
        distrusting = np.append(typical[: len(typical) - len(far)], far)
        return [distrusting, typical] if distrusting.any() else [typical]

    @remembered
    def decode(self, parameters: Floats) -> Decoded:
        own, count = len(self._prior_stds), len(self.sources)
        typical_distances, axes = [prior.distance for prior in self.relatedness], np.arange(count)
        distances = np.exp(parameters[own:]) * typical_distances
        embeddings = np.eye(count + 1, max(count, EMBEDDING_SIZE)) * np.append(distances, 0)[:, None]
        tasks = Tasks(embeddings, 1.0, np.zeros(count + 1))
        transfer = tasks.given_sources()
        weights_by = transfer.weights_gradient[:, axes, axes] * distances
        alone, typically = -np.expm1(-2 * np.square([distances[0], typical_distances[0]]))
        alone_by = 4 * distances[0] ** 2 * (1 - alone) / alone * (axes == 0)
        left_by = transfer.variance_gradient[axes, axes] * distances / transfer.variance
        trust = np.maximum(transfer.weights[1:], 1e-100)
        factors = np.log([alone / typically, transfer.variance / alone, *trust])
        factors_by = np.vstack([alone_by, left_by - alone_by, weights_by[1:] / trust[:, None]])
        return Decoded(
            variances=np.exp(self._powers @ np.append(parameters[:own], factors)),
            weights=transfer.weights,
            tasks=tasks,
            log_variances_by=np.hstack([self._powers[:, :own], self._powers[:, own:] @ factors_by]),
            weights_by=np.hstack([np.zeros((count, own)), weights_by]),
        )

    @remembered
    def evidence(self, parameters: Floats) -> Evidence:
        at = self.decode(parameters)
        covariance = (at.variances @ self.grams.reshape(len(self.grams), -1)).reshape(self.grams.shape[1:])
        covariance.flat[:: len(covariance) + 1] += LEAST_NOISE**2 + 1e-14 * covariance.diagonal()
        return evidence(covariance, self.targets - at.weights @ self.sources)

    def _prior(self, parameters: Floats, tasks: Tasks) -> tuple[float, Floats, Floats]:
        """The value, gradient and a diagonal curvature."""
        scales, spread = parameters[: len(self._prior_stds)], TAIL_FREEDOM * self._prior_stds**2
        value = (TAIL_FREEDOM + 1) / 2 * np.log1p(scales**2 / spread).sum()
        curvature = (TAIL_FREEDOM + 1) / (spread + scales**2)
        gradient, size = curvature * scales, tasks.embeddings.shape[1]
        for i, (log_distance, prior) in enumerate(zip(parameters[len(scales) :], self.relatedness, strict=True)):
            # The scale puts the mode at the typical distance; the last term is the volume of a shell of embeddings.
            scale = prior.distance**2 / 4 * (1 + 2 * (prior.tail_shape + 1) / size)
            hierarchy, pair = HierarchicalPrior(prior.tail_shape, scale), tasks.embeddings[[i, -1]]
            penalty = hierarchy.penalty(pair)
            cost = penalty.value - hierarchy.penalty(pair / np.exp(log_distance)).value - size * log_distance
            slope = (penalty.gradient[0] @ pair[0] - size) / (1 + np.exp(cost - prior.most_cost))
            value -= np.logaddexp(-cost, -prior.most_cost)
            gradient = np.append(gradient, slope)
            curvature = np.append(curvature, max(slope / log_distance, 0.1) if abs(log_distance) > 1e-3 else size)
        return value, gradient, curvature

    def __call__(self, parameters: Floats) -> Quadratic:
        """The curvature is the average information, which costs no more than the gradient."""
        try:
            at, fit = self.decode(parameters), self.evidence(parameters)
        except np.linalg.LinAlgError:
            return Quadratic(np.inf, 0 * parameters, np.eye(len(parameters)))
        by_terms = at.variances[:, None] * (self.grams @ fit.weights)
        traces = at.variances * (self.grams.reshape(len(self.grams), -1) @ fit.precision.ravel())
        of_mean, of_covariance = at.weights_by.T @ self.sources, at.log_variances_by.T @ by_terms
        value, gradient, curvature = self._prior(parameters, at.tasks)
        gradient += traces @ at.log_variances_by / 2 - (of_covariance / 2 + of_mean) @ fit.weights
        information = of_covariance @ fit.precision @ of_covariance.T / 2 + of_mean @ fit.precision @ of_mean.T
        return Quadratic(fit.value + value, gradient, information + np.diag(curvature))

    def minimum(self) -> Minimum:
        ends = [minimise(self, start, tolerance=0.02, steps=25, reach=1.0) for start in self.starts]
        return min(ends, key=lambda end: end.value)
