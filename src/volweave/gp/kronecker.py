"""The exact two-task Gaussian process of equations 18 to 24, for a source that is observed on a grid.

The kernel is a product over two axes, so the source's block is a Kronecker product, diagonal in the eigenvectors of
its two factors. What remains is a Schur complement on the target's points.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import Evidence, evidence, gaussian_value
from volweave.gp.kernels import Matern
from volweave.numerics.arrays import Floats


class TwoTaskData(NamedTuple):
    axes: tuple[Floats, Floats]
    source: Floats  # [first axis, second axis]
    points: tuple[Floats, Floats]
    target: Floats


class Gradient(NamedTuple):
    log_lengths: Floats
    task_covariance: Floats
    noise_variances: Floats


@dataclass(frozen=True, eq=False)
class TwoTaskProcess:
    data: TwoTaskData
    kernels: tuple[Matern, Matern]
    task_covariance: Floats  # source first
    noise_variances: Floats

    @cached_property
    def _eigen(self) -> list[tuple[Floats, Floats]]:
        pairs = (np.linalg.eigh(kernel(axis, axis)) for kernel, axis in zip(self.kernels, self.data.axes, strict=True))
        return [(np.maximum(values, 0), vectors) for values, vectors in pairs]

    @cached_property
    def _diagonal(self) -> Floats:
        return self.task_covariance[0, 0] * np.outer(self._eigen[0][0], self._eigen[1][0]) + self.noise_variances[0]

    def _to_grid(self, points: tuple[Floats, Floats]) -> list[Floats]:
        """Each axis's kernel between the grid and some points, in that axis's eigenvectors."""
        return [self._eigen[i][1].T @ self.kernels[i](self.data.axes[i], points[i]) for i in range(2)]

    def _white_cross(self, factors: list[Floats]) -> Floats:
        """The covariance of the whitened source with the target at those points."""
        cross = factors[0][:, None] * factors[1]
        cross *= (self.task_covariance[0, 1] / np.sqrt(self._diagonal))[:, :, None]
        return cross.reshape(self._diagonal.size, -1)

    @cached_property
    def _factors(self) -> list[Floats]:
        return self._to_grid(self.data.points)

    @cached_property
    def _cross(self) -> Floats:
        return self._white_cross(self._factors)

    @cached_property
    def _white_source(self) -> Floats:
        return (self._eigen[0][1].T @ self.data.source @ self._eigen[1][1] / np.sqrt(self._diagonal)).ravel()

    @cached_property
    def _target_factors(self) -> list[Floats]:
        return [kernel(x, x) for kernel, x in zip(self.kernels, self.data.points, strict=True)]

    @cached_property
    def _given_source(self) -> Evidence:
        schur = (
            self.task_covariance[1, 1] * self._target_factors[0] * self._target_factors[1] - self._cross.T @ self._cross
        )
        schur.flat[:: len(schur) + 1] += self.noise_variances[1]
        return evidence(schur, self.data.target - self._white_source @ self._cross)

    @property
    def value(self) -> float:
        """Equation 18, as the source's own likelihood and the target's given the source."""
        white = self._white_source
        return gaussian_value(float(white @ white), np.log(self._diagonal).sum(), len(white)) + self._given_source.value

    def gradient(self) -> Gradient:
        """Of `value`, by reverse differentiation through the Schur complement."""
        (c_ss, c_st), (_, c_tt) = self.task_covariance
        given, diagonal, root = self._given_source, self._diagonal, np.sqrt(self._diagonal)
        by_schur, shape = given.by_covariance, (*diagonal.shape, -1)
        white_weights = self._white_source - self._cross @ given.weights
        # -(K⁻¹ - a a') between the whitened source and the target, in one product.
        by_cross = np.column_stack([self._cross, white_weights]) @ np.vstack([given.precision, given.weights])
        cross, by_cross = self._cross.reshape(shape), by_cross.reshape(shape)
        own, projected = white_weights.reshape(root.shape), self._white_source.reshape(root.shape)
        by_diagonal = (1 + np.vecdot(by_cross, cross) - own * projected) / (2 * diagonal)

        by_lengths = np.empty(2)
        for i, axes in enumerate(((0, 1, 2), (1, 0, 2))):
            (_, vectors), (others, _), kernel = self._eigen[i], self._eigen[1 - i], self.kernels[i]
            pulls, crosses = by_cross.transpose(axes), cross.transpose(axes)
            weights, sources, roots = (matrix.transpose(axes[:2]) for matrix in (own, projected, root))
            # The source block's sensitivity, one matrix for each eigenvector of the other axis.
            blocks = pulls.transpose(1, 0, 2) @ crosses.transpose(1, 2, 0) - weights.T[:, :, None] * sources.T[:, None]
            blocks += np.eye(len(roots))
            by_factor = np.einsum("b,bij,ib,jb->ij", others, blocks, 1 / roots, 1 / roots) * (c_ss / 2)
            by_points = -c_st * np.einsum("abn,ab,bn->an", pulls, 1 / roots, self._factors[1 - i])
            axis, x = self.data.axes[i], self.data.points[i]
            by_lengths[i] = (
                np.vdot(vectors @ by_factor @ vectors.T, kernel.by_log_length(axis, axis))
                + np.vdot(vectors @ by_points, kernel.by_log_length(axis, x))
                + c_tt * np.vdot(by_schur * self._target_factors[1 - i], kernel.by_log_length(x, x))
            )
        by_c_st = np.vdot(by_points, self._factors[1]) / (2 * c_st) if c_st else 0.0
        by_c_tt = np.vdot(by_schur, self._target_factors[0] * self._target_factors[1])
        by_tasks = np.array([[self._eigen[0][0] @ by_diagonal @ self._eigen[1][0], by_c_st], [by_c_st, by_c_tt]])
        return Gradient(by_lengths, by_tasks, np.array([by_diagonal.sum(), by_schur.trace()]))

    def _given_source_at(self, points: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """The whitened cross-covariance at new points, and their covariance with the target given the source."""
        cross = self._white_cross(self._to_grid(points))
        first, second = (self.kernels[i](self.data.points[i], points[i]) for i in range(2))
        return cross, self.task_covariance[1, 1] * first * second

    def mean(self, points: tuple[Floats, Floats]) -> Floats:
        """Equation 23."""
        cross, direct = self._given_source_at(points)
        weights = self._given_source.weights
        return (self._white_source - self._cross @ weights) @ cross + weights @ direct

    def variance(self, points: tuple[Floats, Floats]) -> Floats:
        """Equation 24."""
        cross, direct = self._given_source_at(points)
        white = self._given_source.whiten @ (direct - self._cross.T @ cross)
        return np.maximum(self.task_covariance[1, 1] - (cross * cross).sum(axis=0) - (white * white).sum(axis=0), 0)
