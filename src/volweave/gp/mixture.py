"""A mixture of Gaussians under linear evidence. All is in square-root form, as the evidence may be nearly exact."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from volweave.numerics.arrays import Floats, log_sum, qr_triangle

PLAUSIBLE = 0.025  # the probability from which a component counts in the covariance: one tail of a 95% band
NEGLIGIBLE = 40.0  # in log probability behind the best, from which a component is not worth solving for


class Rows(NamedTuple):
    """Evidence on a step from some point: design @ step = data + white noise."""

    design: Floats
    data: Floats
    cost: float = 0.0  # minus the log likelihood of all that the rows leave out

    @classmethod
    def of_information(cls, precision: Floats, shift: Floats) -> Rows:
        """For the log likelihood shift @ x - x @ precision @ x / 2."""
        values, vectors = np.linalg.eigh(precision)
        is_informed = values > 1e-6
        roots, vectors = np.sqrt(values[is_informed]), vectors.T[is_informed]
        return cls(roots[:, None] * vectors, vectors @ shift / roots)


def _with_unit_prior(rows: Floats) -> Floats:
    """R of the QR factorisation of these rows under an identity, which leaves out their last column."""
    size = rows.shape[1]
    prior = np.eye(size, order="F")
    prior[-1, -1] = 0
    return lapack.dtpqrt(0, min(size, 8 + size // 32), prior, rows, overwrite_a=True)[0] if len(rows) else prior


@dataclass(frozen=True, eq=False)
class Mixture:
    log_weights: Floats  # not normalised, so that after `given` they include the evidence
    means: Floats
    factors: Floats  # of each covariance
    labels: list[int]  # each component's place in the first mixture that this one came from; no two are alike

    @property
    def log_total(self) -> float:
        return log_sum(self.log_weights)

    @property
    def chances(self) -> Floats:
        return np.exp(self.log_weights - self.log_total)

    @property
    def mean(self) -> Floats:
        return self.chances @ self.means

    def given(self, rows: Rows, point: Floats) -> Mixture:
        misses = rows.data - (self.means - point) @ rows.design.T
        evidence = np.concatenate([rows.design @ self.factors, misses[:, :, None]], axis=2)
        triangles = np.array([_with_unit_prior(one) for one in evidence])
        diagonals = np.abs(triangles.diagonal(0, 1, 2))
        logs = self.log_weights - np.log(diagonals[:, :-1]).sum(axis=1) - diagonals[:, -1] ** 2 / 2
        (kept,) = np.nonzero(logs > logs.max() - NEGLIGIBLE)
        factors = np.array([blas.dtrsm(1.0, triangles[i, :-1, :-1], self.factors[i], side=1) for i in kept])
        means = self.means[kept] + np.vecdot(factors, triangles[kept, None, :-1, -1])
        return Mixture(logs[kept], means, factors, [self.labels[i] for i in kept])

    def beside(self, other: Mixture, log_odds: float) -> Mixture:
        """With the other's components too, which together have these odds against this one's."""
        log_weights = np.append(self.log_weights, other.log_weights - other.log_total + self.log_total + log_odds)
        labels = self.labels + [max(self.labels) + 1 + label for label in other.labels]
        return Mixture(
            log_weights, np.vstack([self.means, other.means]), np.vstack([self.factors, other.factors]), labels
        )

    def widened_by(self, later: Mixture) -> Mixture:
        """The components as they stand. Each gains the chance that more evidence gives it, but loses none."""
        chances, kept = self.chances, [self.labels.index(label) for label in later.labels]
        chances[kept] = np.maximum(chances[kept], later.chances)
        return replace(self, log_weights=np.log(chances))

    def factor_about(self, point: Floats) -> Floats:
        """Of the second moment of the plausible components about a point."""
        chances = self.chances * (self.chances >= min(PLAUSIBLE, self.chances.max()))
        (plausible,) = np.nonzero(chances)
        rows = np.concatenate([self.factors[plausible].mT, self.means[plausible, None] - point], axis=1)
        return qr_triangle(np.vstack(np.sqrt(chances[plausible] / chances.sum())[:, None, None] * rows)).T
