"""Sparse rows over the coefficients of cubic splines at a series of nodes, and their banded normal equations."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.compiled import compiled


class Rows(NamedTuple):
    """Row r is weights[r] @ (here[r] c[node, first:first + 4] + after[r] c[node + 1, first:first + 4])."""

    node: Ints
    first: Ints
    here: Floats
    after: Floats
    weights: Floats

    def __call__(self, coefficients: Floats) -> Floats:
        values = np.empty(len(self.node))
        _apply(*self, coefficients, values)
        return values


def rows_at(node: Ints, first: Ints, weights: Floats, here: Floats | float = 1.0, after: Floats | float = 0.0) -> Rows:
    """Rows from arguments that broadcast together, `weights` with one further axis."""
    shape = np.broadcast(node, first, here, after, weights[..., 0]).shape
    node, first = (np.full(shape, values, np.intp).ravel() for values in (node, first))
    shares = (np.full(shape, values, float).ravel() for values in (here, after))
    return Rows(node, first, next(shares), next(shares), np.full((*shape, 4), weights, float).reshape(-1, 4))


def stack(*parts: Rows) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


@compiled
def _apply(node: Ints, first: Ints, here: Floats, after: Floats, weights: Floats, c: Floats, values: Floats) -> None:
    last = len(c) - 1
    for r in range(len(node)):
        j, following, total = node[r], min(node[r] + 1, last), 0.0
        for a in range(4):
            total += weights[r, a] * (here[r] * c[j, first[r] + a] + after[r] * c[following, first[r] + a])
        values[r] = total


@compiled
def _accumulate(
    node: Ints, first: Ints, here: Floats, after: Floats, weights: Floats,
    stiffness: Floats, force: Floats, node_step: int, step: int, band: Floats, total: Floats,
) -> None:  # fmt: skip
    for r in range(len(node)):
        if stiffness[r] == 0 and force[r] == 0:
            continue
        start, near, far = node[r] * node_step + first[r] * step, here[r], after[r]
        for a in range(4):
            if weights[r, a] == 0:
                continue
            i, scaled = start + a * step, stiffness[r] * weights[r, a]
            total[i] += force[r] * near * weights[r, a]
            for b in range(a, 4):
                band[i, (b - a) * step] += scaled * near * near * weights[r, b]
            if far != 0:
                total[i + node_step] += force[r] * far * weights[r, a]
                for b in range(4):
                    gap = node_step + (b - a) * step
                    band[i + min(gap, 0), abs(gap)] += scaled * near * far * weights[r, b]
                    if b >= a:
                        band[i + node_step, (b - a) * step] += scaled * far * far * weights[r, b]


class NormalEquations:
    """Σ stiffness r r' x = Σ force r, with the unknowns in whichever order makes the band narrower."""

    def __init__(self, nodes: int, size: int) -> None:
        self._shape, self._by_node = (nodes, size), size + 3 <= 3 * nodes + 1
        self._steps = (size, 1) if self._by_node else (1, nodes)
        self._band, self._total = (
            np.zeros((nodes * size, self._steps[0] + 3 * self._steps[1] + 1)),
            np.zeros(nodes * size),
        )

    def add(self, rows: Rows, stiffness: Floats, force: Floats) -> None:
        _accumulate(*rows, stiffness, force, *self._steps, self._band, self._total)

    def _shaped(self, x: Floats) -> Floats:
        return np.ascontiguousarray(x.reshape(self._shape) if self._by_node else x.reshape(self._shape[::-1]).T)

    def clear(self) -> None:
        self._band[:], self._total[:] = 0, 0

    def solve(self, moving: range) -> tuple[Floats, float] | None:
        """The solution and its product with the forces, or None if rounding made the matrix indefinite.

        Only the `moving` nodes need move. The rest are held still where that saves work.
        """
        some = slice(moving.start * self._shape[1], moving.stop * self._shape[1]) if self._by_node else slice(None)
        band, x = self._band[some], np.zeros(len(self._total))
        band[:, 0] *= 1 + 1e-13
        _, x[some], failed = lapack.dpbsv(band.T, self._total[some], lower=True, overwrite_ab=True)
        work = float(x @ self._total)
        return None if failed or not np.isfinite(work) else (self._shaped(x), work)
