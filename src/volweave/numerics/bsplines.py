"""Cubic B-splines with clamped ends, continued as straight lines outside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Basis:
    """Cell 0 lies below the first knot, cell i between knots i - 1 and i, and the last cell above the last knot."""

    knots: Floats

    @property
    def size(self) -> int:
        return len(self.knots) + 2

    @cached_property
    def origins(self) -> Floats:
        """Each cell's polynomials are in the distance from this point."""
        return np.append(self.knots[0], self.knots)

    @cached_property
    def firsts(self) -> Ints:
        """The first of the four coefficients that each cell depends on."""
        return np.clip(np.arange(len(self.knots) + 1) - 1, 0, self.size - 4)

    @cached_property
    def _padded(self) -> Floats:
        return np.pad(self.knots, 3, mode="edge")

    @cached_property
    def abscissae(self) -> Floats:
        """Greville's points, where each coefficient acts."""
        return (self._padded[1:-3] + self._padded[2:-2] + self._padded[3:-1]) / 3

    @cached_property
    def polynomials(self) -> Floats:
        """[cell, power, which of the four], by the Cox-de Boor recursion on polynomials."""
        cells = len(self.knots) - 1
        near = np.array([self._padded[shift : shift + cells] for shift in range(8)]) - self.knots[:-1]
        inner = np.zeros((5, 4, cells))
        inner[3, 0] = 1
        for degree in (1, 2, 3):
            rising = np.zeros((5, 4, cells))
            for i in range(4 - degree, 4):
                times_x = np.roll(inner[i], 1, axis=0)
                rising[i] = (times_x - near[i] * inner[i]) / (near[i + degree] - near[i])
            inner[:4] = rising[:4] + (inner - rising)[1:]
        below, above = np.zeros((2, 1, 4, 4))
        below[0, :2] = inner[:4, :2, 0].T
        slope = 3 / (self.knots[-1] - self.knots[-2])
        above[0, :2, 2:] = [[0, 1], [-slope, slope]]
        return np.concatenate([below, inner[:4].T, above])

    def local(self, x: Floats, derivative: int = 0) -> tuple[Ints, Floats]:
        """At each point: the first coefficient that matters, and the weights of the four that do."""
        cell = np.searchsorted(self.knots, x, side="right")
        offset, factors = (x - self.origins[cell])[:, None], ((1, 1, 1, 1), (0, 1, 2, 3), (0, 0, 2, 6))[derivative]
        weights = np.zeros((len(x), 4))
        for power in range(3, derivative - 1, -1):
            weights = weights * offset + factors[power] * self.polynomials[:, power].take(cell, axis=0)
        return self.firsts[cell], weights

    def design(self, x: Floats, extra_columns: int = 0) -> Floats:
        first, weights = self.local(x)
        matrix = np.zeros((len(x), self.size + extra_columns))
        np.put_along_axis(matrix, first[:, None] + np.arange(4), weights, axis=1)
        return matrix

    def interpolate(self, values: Floats) -> Floats:
        """The coefficients of the splines through each row of values at the abscissae."""
        return np.linalg.solve(self.design(self.abscissae), values.T).T.astype(float, order="C")

    def cells(self, coefficients: Floats) -> Floats:
        """[spline, cell, power] for each row of coefficients."""
        return np.einsum("cpi,sci->scp", self.polynomials, coefficients[:, self.firsts[:, None] + np.arange(4)])
