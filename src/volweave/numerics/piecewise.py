"""Piecewise-linear functions that find their piece in constant time."""

import math

import numpy as np
from numpy.typing import NDArray

from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled, inlined

type Buckets = NDArray[np.int32]
MOST_BUCKETS, BUCKETS_A_PIECE = 4096, 24


@inlined
def locate(x: float, table: Floats, buckets: Buckets) -> np.uint32:
    """The row of the last breakpoint at or below x, or row 0."""
    place = (math.copysign(math.sqrt(abs(x)), x) - table[-1, 1]) * table[-1, 2]
    row = np.uint32(buckets[np.uint32(min(place, len(buckets) - 1.0) if place > 0 else 0)])  # so no index can wrap
    row += x >= table[row + 1, 0]  # the usual one step takes no branch
    while x >= table[row + 1, 0]:
        row += 1
    return np.uint32(row)


@inlined
def interpolate(x: float, table: Floats, buckets: Buckets) -> tuple[float, float]:
    """The value and the slope to the right."""
    row = locate(x, table, buckets)
    return table[row, 1] + table[row, 2] * (x - table[row, 0]), table[row, 2]


@compiled
def _interpolate_all(x: Floats, table: Floats, buckets: Buckets, values: Floats, slopes: Floats) -> None:
    for i in range(len(x)):
        values[i], slopes[i] = interpolate(x[i], table, buckets)


class Piecewise:
    """Linear between breakpoints, and flat outside them. Buckets are even in √|x|, as breakpoints crowd near zero.

    `table` has a row (x, y, slope) for the stretch below the first breakpoint, then one for each breakpoint. Its last
    row stops the search with a NaN, and holds the buckets' origin and density.
    """

    def __init__(self, x: Floats, y: Floats) -> None:
        # The last breakpoint is often a distant horizon, not worth any buckets.
        low, high = (math.copysign(math.sqrt(abs(end)), end) for end in (x[0], x[max(len(x) - 2, 0)]))
        count = min(MOST_BUCKETS, BUCKETS_A_PIECE * len(x))
        density, self.table = count / max(high - low, 1e-6), np.zeros((len(x) + 2, 3))
        self.table[0, :2], self.table[1:-1, 0], self.table[1:-1, 1] = (x[0], y[0]), x, y
        self.table[1:-2, 2], self.table[-1] = (y[1:] - y[:-1]) / (x[1:] - x[:-1]), (np.nan, low, density)
        edges = low + (np.arange(count) - 0.01) / density
        self.buckets = x.searchsorted(edges * np.abs(edges)).astype(np.int32)
        self.tables = self.table, self.buckets

    def with_slope(self, x: Floats) -> tuple[Floats, Floats]:
        flat = np.array(x, float).reshape(-1)
        values, slopes = np.empty(len(flat)), np.empty(len(flat))
        _interpolate_all(flat, *self.tables, values, slopes)
        return values.reshape(np.shape(x)), slopes.reshape(np.shape(x))

    def __call__(self, x: Floats) -> Floats:
        return self.with_slope(x)[0]
