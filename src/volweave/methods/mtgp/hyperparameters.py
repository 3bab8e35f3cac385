"""The MAP objective of the default model (equation 19), on a sample of the quotes.

The parameters are logarithms: a scale common to the parts of the covariance, a scale of each part's own, and the
distance of each source's embedding from the market's. Sources lie on separate axes, so their errors are independent.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import Evidence, evidence
from volweave.gp.tasks import HierarchicalPrior, Tasks
from volweave.numerics.arrays import Floats
from volweave.numerics.newton import Minimum, Quadratic, minimise


class Part(NamedTuple):
    """How the variance of one part of the covariance depends on the parameters."""

    common: int = 1  # the power of the common scale
    own_sd: float = 0.0  # of the logarithm of its own scale, if it has one
    misfit: int = 0  # the power of what SABR alone would leave unexplained
    novelty: float = 0  # of the share of that which an earlier surface leaves too
    trust: int = 0  # of the weight on the earlier surface


PARTS = {
    "misfit": Part(misfit=1, novelty=1),
    "detail": Part(own_sd=0.5, novelty=1),
    "expiry": Part(own_sd=0.4),
    "events": Part(own_sd=1.1, novelty=1),
    "wings": Part(common=0, novelty=0.5),
    "clock": Part(common=0),
    "move": Part(own_sd=0.5, trust=2),
    "drift": Part(own_sd=0.3, trust=2),
    "spread": Part(own_sd=0.55),
    "floor": Part(own_sd=0.3),
}
BARE_FLOOR = Part(own_sd=1.5)  # where quotes have no spread, the floor is all the noise there is
COMMON_SD = 0.55
TAIL_FREEDOM = 4  # of the Student-t priors on the scales
TYPICAL_DISTANCES = (0.1, 0.006)  # of SABR, which alone gets a weight of 0.99, and of an earlier surface
TAIL_SHAPES = (2.0, 0.3)  # of their inverse-gamma hyperpriors
DISTRUST = 6.0  # the log distance at which an earlier surface is unrelated to today
MOST_DOUBTS = (50.0, 11.0)  # the most that each source's distance can cost, as it may be unrelated
EMBEDDING_SIZE = 3
LEAST_NOISE = 2e-6  # of ln vol


class Hyperparameters(NamedTuple):
    variances: Floats  # of each part, over its typical value
    weights: Floats  # of each source
    tasks: Tasks
    log_variances_by: Floats  # Jacobians with respect to the parameters
    weights_by: Floats


@dataclass(frozen=True, eq=False)
class Objective:
    parts: list[Part]
    grams: Floats  # of each part
    targets: Floats  # ln vol less the at-the-money level
    sources: Floats  # likewise, a row for each

    @cached_property
    def _prior_sd(self) -> Floats:
        return np.array([COMMON_SD, *(part.own_sd for part in self.parts if part.own_sd)])

    @cached_property
    def _powers(self) -> Floats:
        """Each part's log variance, in the scales and then in the logarithms of misfit, novelty and trust."""
        common, own_sd, *through_tasks = np.array(self.parts).T
        return np.column_stack([2 * common, 2 * np.eye(len(common))[:, own_sd > 0], *through_tasks])

    @property
    def starts(self) -> list[Floats]:
        """With an earlier surface there are two modes: distrusting it, and trusting it."""
        typical = np.zeros(len(self._prior_sd) + len(self.sources))
        return [typical] if len(self.sources) == 1 else [np.append(typical[:-1], DISTRUST), typical]

    def decode(self, parameters: Floats) -> Hyperparameters:
        own, count = len(self._prior_sd), len(self.sources)
        distances, axes = np.exp(parameters[own:]) * TYPICAL_DISTANCES[:count], np.arange(count)
        tasks = Tasks(np.eye(count + 1, EMBEDDING_SIZE) * np.append(distances, 0)[:, None], 1.0, np.zeros(count + 1))
        transfer = tasks.given_sources()
        weights_by = transfer.weights_gradient[:, axes, axes] * distances
        alone, typically = -np.expm1(-2 * np.square([distances[0], TYPICAL_DISTANCES[0]]))
        alone_by = 4 * distances[0] ** 2 * (1 - alone) / alone * (axes == 0)
        left_by = transfer.variance_gradient[axes, axes] * distances / transfer.variance
        trust = max(transfer.weights[-1], 1e-100)
        factors = np.log([alone / typically, transfer.variance / alone, trust])
        by_distances = self._powers[:, own:] @ np.array([alone_by, left_by - alone_by, weights_by[-1] / trust])
        return Hyperparameters(
            variances=np.exp(self._powers @ np.append(parameters[:own], factors)),
            weights=transfer.weights,
            tasks=tasks,
            log_variances_by=np.hstack([self._powers[:, :own], by_distances]),
            weights_by=np.hstack([np.zeros((count, own)), weights_by]),
        )

    def evidence(self, at: Hyperparameters) -> Evidence:
        covariance = (at.variances @ self.grams.reshape(len(self.parts), -1)).reshape(self.grams.shape[1:])
        covariance.flat[:: len(covariance) + 1] += LEAST_NOISE**2 + 1e-14 * covariance.diagonal()
        return evidence(covariance, self.targets - at.weights @ self.sources)

    def _prior(self, parameters: Floats, tasks: Tasks) -> tuple[float, Floats, Floats]:
        """The value, gradient and a diagonal curvature."""
        scales, spread = parameters[: len(self._prior_sd)], TAIL_FREEDOM * self._prior_sd**2
        value = (TAIL_FREEDOM + 1) / 2 * np.log1p(scales**2 / spread).sum()
        curvature = (TAIL_FREEDOM + 1) / (spread + scales**2)
        gradient = curvature * scales
        for i, log_distance in enumerate(parameters[len(scales) :]):
            # The scale puts the mode at the typical distance; the last term is the volume of a shell of embeddings.
            shape, pair = TAIL_SHAPES[i], tasks.embeddings[[i, -1]]
            scale = TYPICAL_DISTANCES[i] ** 2 / 4 * (1 + 2 * (shape + 1) / EMBEDDING_SIZE)
            penalty = HierarchicalPrior(shape, scale).penalty(pair)
            at_mode = HierarchicalPrior(shape, scale).penalty(pair / np.exp(log_distance)).value
            doubt = penalty.value - at_mode - EMBEDDING_SIZE * log_distance
            slope = (penalty.gradient[0] @ pair[0] - EMBEDDING_SIZE) / (1 + np.exp(doubt - MOST_DOUBTS[i]))
            value -= np.logaddexp(-doubt, -MOST_DOUBTS[i])
            gradient = np.append(gradient, slope)
            curvature = np.append(
                curvature, max(slope / log_distance, 0.1) if abs(log_distance) > 1e-3 else EMBEDDING_SIZE
            )
        return value, gradient, curvature

    def __call__(self, parameters: Floats) -> Quadratic:
        """The curvature is the average information, which costs no more than the gradient."""
        try:
            at = self.decode(parameters)
            fit = self.evidence(at)
        except np.linalg.LinAlgError:
            return Quadratic(np.inf, 0 * parameters, np.eye(len(parameters)))
        pushes = at.variances[:, None] * (self.grams @ fit.weights)
        traces = at.variances * (self.grams.reshape(len(self.parts), -1) @ fit.precision.ravel())
        shifts, stretches = at.weights_by.T @ self.sources, at.log_variances_by.T @ pushes
        value, gradient, curvature = self._prior(parameters, at.tasks)
        gradient += traces @ at.log_variances_by / 2 - (stretches / 2 + shifts) @ fit.weights
        information = stretches @ fit.precision @ stretches.T / 2 + shifts @ fit.precision @ shifts.T
        return Quadratic(fit.value + value, gradient, information + np.diag(curvature))

    def optimum(self) -> Minimum:
        ends = [minimise(self, start, tolerance=0.02, steps=25, reach=1.0) for start in self.starts]
        return min(ends, key=lambda end: end.value)
