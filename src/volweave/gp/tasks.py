"""How tasks relate: their covariance from embeddings (equations 11 and 12), and its prior (equations 15 and 17)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Tasks:
    """C = σ_h² exp(-|e - e'|²) + κ² δ. The length scale l_h is one, as the embeddings' own scale absorbs it.

    The target is the last task.
    """

    embeddings: Floats  # one row a task
    shared_variance: float
    own_variances: Floats

    @cached_property
    def shared(self) -> Floats:
        return self.shared_variance * np.exp(-((self.embeddings[:, None] - self.embeddings) ** 2).sum(axis=2))

    @property
    def covariance(self) -> Floats:
        return self.shared + np.diag(self.own_variances)

    @property
    def correlation(self) -> Floats:
        std = np.sqrt(np.diag(self.covariance))
        return self.covariance / np.outer(std, std)

    def by_embeddings(self, by_covariance: Floats) -> Floats:
        """Carry a gradient with respect to the covariance, or a stack of them, back to the embeddings."""
        pull = (by_covariance + by_covariance.mT) * self.shared
        return 2 * (pull @ self.embeddings - pull.sum(axis=-1, keepdims=True) * self.embeddings)

    def given_sources(self) -> Transfer:
        """Condition the target on sources that are known everywhere."""
        covariance = self.covariance
        inverse = np.linalg.inv(covariance[:-1, :-1])
        weights = inverse @ covariance[:-1, -1]
        residual = np.append(-weights, 1.0)
        rows = np.vstack([np.column_stack([inverse, np.zeros(len(weights))]), residual])
        gradients = self.by_embeddings(rows[:, :, None] * residual)
        return Transfer(weights, float(residual @ covariance @ residual), gradients[:-1], gradients[-1])


class Transfer(NamedTuple):
    """target = weights @ sources + a process of this variance. Gradients are with respect to the embeddings."""

    weights: Floats
    variance: float
    weights_gradient: Floats
    variance_gradient: Floats


class EmbeddingPenalty(NamedTuple):
    value: float
    gradient: Floats
    mean: Floats  # μ_e
    variance: float  # σ_e²


@dataclass(frozen=True)
class HierarchicalPrior:
    """Embeddings are N(μ_e, σ_e² I), and σ_e² is inverse-gamma: without that, equation 19 has no minimum."""

    shape: float
    scale: float

    def penalty(self, embeddings: Floats) -> EmbeddingPenalty:
        """Equation 17 plus the hyperprior, at the μ_e and σ_e² that minimise the sum."""
        mean = embeddings.mean(axis=0)
        offsets, power = embeddings - mean, embeddings.size / 2 + self.shape + 1
        variance = (float((offsets**2).sum()) / 2 + self.scale) / power
        value = power * (1 + math.log(variance)) + embeddings.size / 2 * math.log(2 * math.pi)
        return EmbeddingPenalty(value, offsets / variance, mean, variance)
