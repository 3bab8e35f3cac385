"""The MAP objective of the default model (equation 19), on a sample of the quotes.

The parameters are logarithms: a scale common to all terms, one of each term's own, two for the noise, and the distance
of each source's embedding from the market's. Each source lies on an axis of its own, so their errors are independent.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import Evidence, evidence
from volweave.gp.tasks import HierarchicalPrior, Tasks
from volweave.numerics.arrays import Floats
from volweave.numerics.newton import Quadratic, minimise

PARTS = ("misfit", "detail", "expiry", "parameters", "events", "fixed", "spread", "floor")
OWN_SD = {"detail": 0.6, "expiry": 0.45, "parameters": 0.45, "events": 1.0, "spread": 0.4, "floor": 0.3}
COMMON_SD = 0.55
BARE_FLOOR_SD = 1.5  # where quotes have no spread, the floor is all the noise there is
TAIL_FREEDOM = 4  # of the Student-t priors
SHRINKS_WITH_PRIOR = ("misfit", "detail", "events")
TYPICAL_DISTANCES = (0.1, 0.05)  # of SABR, which gives it a weight of 0.99, and of an earlier surface
EMBEDDING_SIZE = 3
TAIL_SHAPES = (2.0, -0.5)
LEAST_NOISE = 2e-6  # of ln vol


class Hyperparameters(NamedTuple):
    variances: Floats  # of each of PARTS, over its typical value
    weights: Floats  # of each source
    tasks: Tasks
    log_variances_by: Floats  # Jacobians with respect to the parameters
    weights_by: Floats


def _tasks(distances: Floats) -> Tasks:
    embeddings = np.eye(len(distances) + 1, EMBEDDING_SIZE) * np.append(distances, 0)[:, None]
    return Tasks(embeddings, 1.0, np.zeros(len(embeddings)))


@dataclass(frozen=True, eq=False)
class Objective:
    grams: Floats  # of each of PARTS
    targets: Floats  # ln vol less the at-the-money level
    sources: Floats  # likewise, a row for each
    is_exact: bool

    @cached_property
    def _prior_sd(self) -> Floats:
        return np.array([COMMON_SD, *(OWN_SD | ({"floor": BARE_FLOOR_SD} if self.is_exact else {})).values()])

    @cached_property
    def _loadings(self) -> Floats:
        return 2.0 * np.array([[part != "fixed", *(part == own for own in OWN_SD)] for part in PARTS])

    @property
    def typical(self) -> Floats:
        return np.zeros(len(self._prior_sd) + len(self.sources))

    def decode(self, parameters: Floats) -> Hyperparameters:
        own, count = len(self._prior_sd), len(self.sources)
        distances = np.exp(parameters[own:]) * TYPICAL_DISTANCES[:count]
        tasks = _tasks(distances)
        transfer, axes = tasks.given_sources(), np.arange(count)
        # What SABR alone would leave unexplained, and how much less is left given every source.
        alone = -np.expm1(-2 * distances[0] ** 2)
        alone_by = 4 * distances[0] ** 2 * (1 - alone) / alone * (axes == 0)
        left_by = transfer.variance_gradient[axes, axes] * distances / transfer.variance
        is_misfit, shrinks = np.equal(PARTS, "misfit"), np.array([part in SHRINKS_WITH_PRIOR for part in PARTS])
        variances = np.exp(self._loadings @ parameters[:own]) * (transfer.variance / alone) ** shrinks
        variances *= (alone / -np.expm1(-2 * TYPICAL_DISTANCES[0] ** 2)) ** is_misfit
        by_distances = np.outer(shrinks, left_by - alone_by) + np.outer(is_misfit, alone_by)
        weights_by = np.hstack([np.zeros((count, own)), transfer.weights_gradient[:, axes, axes] * distances])
        return Hyperparameters(variances, transfer.weights, tasks, np.hstack([self._loadings, by_distances]), weights_by)

    def evidence(self, at: Hyperparameters) -> Evidence:
        covariance = (at.variances @ self.grams.reshape(len(PARTS), -1)).reshape(self.grams.shape[1:])
        covariance.flat[:: len(covariance) + 1] += LEAST_NOISE**2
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
            value += penalty.value - EMBEDDING_SIZE * log_distance
            slope = penalty.gradient[0] @ pair[0] - EMBEDDING_SIZE
            gradient = np.append(gradient, slope)
            curvature = np.append(curvature, slope / log_distance if abs(log_distance) > 1e-3 else EMBEDDING_SIZE)
        return value, gradient, curvature

    def __call__(self, parameters: Floats) -> Quadratic:
        """The curvature is the average information, which costs no more than the gradient."""
        try:
            at = self.decode(parameters)
            fit = self.evidence(at)
        except np.linalg.LinAlgError:
            return Quadratic(np.inf, 0 * parameters, np.eye(len(parameters)))
        pushes = at.variances[:, None] * (self.grams @ fit.weights)
        traces = at.variances * (self.grams.reshape(len(PARTS), -1) @ fit.precision.ravel())
        shifts, stretches = at.weights_by.T @ self.sources, at.log_variances_by.T @ pushes
        value, gradient, curvature = self._prior(parameters, at.tasks)
        gradient += traces @ at.log_variances_by / 2 - (stretches / 2 + shifts) @ fit.weights
        information = stretches @ fit.precision @ stretches.T / 2 + shifts @ fit.precision @ shifts.T
        return Quadratic(fit.value + value, gradient, information + np.diag(curvature))

    def optimum(self) -> Hyperparameters:
        """With an earlier surface there can be two modes, trusting it and not, so both are tried."""
        starts = [self.typical, *[np.append(self.typical[:-1], 3.0)] * (len(self.sources) > 1)]
        ends = [minimise(self, start, tolerance=0.02, steps=25, reach=1.0) for start in starts]
        return self.decode(min(ends, key=lambda end: end[1].value)[0])
