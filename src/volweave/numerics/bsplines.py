"""Cubic B-splines with clamped ends, continued as straight lines outside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.compiled import compiled

_FACTORS = np.array([(1.0, 1, 1, 1), (0, 1, 2, 3), (0, 0, 2, 6)])  # that each derivative puts on each power


@compiled
def _cox_de_boor(padded: Floats, polynomials: Floats) -> None:
    """[cell, power, which of the four], by the recursion on polynomials."""
    for cell in range(len(polynomials)):
        polynomials[cell, 0, 3] = 1
        for degree in range(1, 4):
            for i in range(4 - degree, 4):
                start, lower = padded[cell + i] - padded[cell + 3], 0.0
                for power in range(4):
                    value = polynomials[cell, power, i]
                    rising = (lower - start * value) / (padded[cell + i + degree] - padded[cell + i])
                    polynomials[cell, power, i - 1] += value - rising
                    polynomials[cell, power, i], lower = rising, value


@compiled
def _weights(offset: Floats, cell: Ints, column: Ints, polynomials: Floats, derivative: int, out: Floats) -> None:
    for point in range(len(cell)):
        for which in range(4):
            total = 0.0
            for power in range(3, derivative - 1, -1):
                total = total * offset[point] + _FACTORS[derivative, power] * polynomials[cell[point], power, which]
            out[point, column[point] + which] = total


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
        return self.knots[(np.arange(len(self.knots) + 6) - 3).clip(0, len(self.knots) - 1)]

    @cached_property
    def abscissae(self) -> Floats:
        """Greville's points, where each coefficient acts."""
        return (self._padded[1:-3] + self._padded[2:-2] + self._padded[3:-1]) / 3

    @cached_property
    def polynomials(self) -> Floats:
        """[cell, power, which of the four]."""
        polynomials, slope = np.zeros((len(self.knots) + 1, 4, 4)), 3 / (self.knots[-1] - self.knots[-2])
        _cox_de_boor(self._padded, polynomials[1:-1])
        polynomials[0, :2], polynomials[-1, :2, 2:] = polynomials[1, :2], [[0, 1], [-slope, slope]]
        return polynomials

    def local(self, x: Floats, derivative: int = 0) -> tuple[Ints, Floats]:
        """At each point: the first coefficient that matters, and the weights of the four that do."""
        cell, weights = self.knots.searchsorted(x, side="right"), np.empty((len(x), 4))
        _weights(x - self.origins[cell], cell, 0 * cell, self.polynomials, derivative, weights)
        return self.firsts[cell], weights

    def design(self, x: Floats, extra_columns: int = 0) -> Floats:
        cell, matrix = self.knots.searchsorted(x, side="right"), np.zeros((len(x), self.size + extra_columns))
        _weights(x - self.origins[cell], cell, self.firsts[cell], self.polynomials, 0, matrix)
        return matrix

    def interpolate(self, values: Floats) -> Floats:
        """The coefficients of the splines through each row of values at the abscissae."""
        return np.linalg.solve(self.design(self.abscissae), values.T).T.astype(float, order="C")

    def cells(self, coefficients: Floats) -> Floats:
        """[spline, cell, power] for each row of coefficients."""
        return np.einsum("cpi,sci->scp", self.polynomials, coefficients[:, self.firsts[:, None] + np.arange(4)])
