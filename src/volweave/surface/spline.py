"""Total variance w(k, τ): cubic B-splines in k = ln(K/F), linear between nodes in the variance clock."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.market.clock import Clock
from volweave.numerics.arrays import Floats
from volweave.numerics.bsplines import Basis
from volweave.numerics.compiled import compiled, inlined
from volweave.numerics.piecewise import Buckets, Piecewise, locate


class Jet(NamedTuple):
    """Total variance and its derivatives."""

    w: Floats
    by_k: Floats
    by_kk: Floats
    by_time: Floats


def durrleman(k: Floats, w: Floats, by_k: Floats, by_kk: Floats) -> Floats:
    """g, which has the sign of the risk-neutral density."""
    return (1 - k * by_k / (2 * w)) ** 2 - by_k * by_k * (1 / w + 0.25) / 4 + by_kk / 2


@inlined
def jet_at(
    k: float, position: float, knots: Floats, buckets: Buckets, cells: Floats
) -> tuple[float, float, float, float]:
    """`position` counts nodes, from zero at time zero; the last derivative is with respect to it."""
    node = min(int(position), len(cells) - 1) if position > 0 else 0
    cell = locate(k, knots, buckets)
    share, x = position - node, k - knots[cell, 0]
    d0, d1, d2, d3 = cells[node, cell, 4], cells[node, cell, 5], cells[node, cell, 6], cells[node, cell, 7]
    c0, c1 = cells[node, cell, 0] + share * d0, cells[node, cell, 1] + share * d1
    c2, c3 = cells[node, cell, 2] + share * d2, cells[node, cell, 3] + share * d3
    w, rise = c0 + x * (c1 + x * (c2 + x * c3)), d0 + x * (d1 + x * (d2 + x * d3))
    return w, c1 + x * (2 * c2 + 3 * x * c3), 2 * c2 + 6 * x * c3, rise


@compiled
def variances_at(k: Floats, position: Floats, knots: Floats, buckets: Buckets, cells: Floats, out: Floats) -> None:
    for i in range(len(k)):
        out[i] = jet_at(k[i], position[i], knots, buckets, cells)[0]


@compiled
def jets_at(k: Floats, position: Floats, knots: Floats, buckets: Buckets, cells: Floats, out: Floats) -> None:
    for i in range(len(k)):
        out[0, i], out[1, i], out[2, i], out[3, i] = jet_at(k[i], position[i], knots, buckets, cells)


@dataclass(frozen=True, eq=False)
class VarianceSpline:
    """Before the first node, variance scales to zero with the clock. After the last, forward variance is flat.

    Queries take vectors of equal length, as `flatten` returns them.
    """

    basis: Basis
    times: Floats  # of the nodes, in years
    coefficients: Floats  # a row for each node
    tail_rate: float  # forward variance after the last node, a unit of the clock
    clock_times: Floats  # from zero to the last time that can be queried
    clock_readings: Floats

    @property
    def clock(self) -> Clock:
        return Clock(self.clock_times, self.clock_readings)

    @cached_property
    def _node_readings(self) -> Floats:
        return self.clock(np.array([0, *self.times, self.clock_times[-1]]))

    @cached_property
    def position(self) -> Piecewise:
        """Of each time among the nodes, as `jet_at` takes it."""
        times = np.union1d(self.clock_times, self.times)
        return Piecewise(times, np.interp(self.clock(times), self._node_readings, np.arange(len(self._node_readings))))

    @cached_property
    def at_the_money(self) -> Piecewise:
        times = np.union1d(self.clock_times, self.times)
        return Piecewise(times, self(0 * times, times))

    @cached_property
    def _tables(self) -> tuple[Floats, Buckets, Floats]:
        """Each cell holds its cubic at one node, and the change to the next."""
        at_nodes = self.basis.cells(np.vstack([np.zeros(self.basis.size), self.coefficients]))
        tail = np.zeros(at_nodes[:1].shape)
        tail[..., 0] = self.tail_rate * np.diff(self._node_readings)[-1]
        cells = np.concatenate([at_nodes, np.concatenate([np.diff(at_nodes, axis=0), tail])], axis=2)
        knots = Piecewise(self.basis.knots, self.basis.knots)
        return knots.table, knots.buckets, np.ascontiguousarray(cells)

    def __call__(self, k: Floats, years: Floats) -> Floats:
        out = np.empty(len(k))
        variances_at(k, self.position(years), *self._tables, out)
        return out

    def jet(self, k: Floats, years: Floats) -> Jet:
        out, (position, pace) = np.empty((4, len(k))), self.position.with_slope(years)
        jets_at(k, position, *self._tables, out)
        return Jet(out[0], out[1], out[2], out[3] * pace)

    @property
    def tables(self) -> tuple[Floats, Buckets, Floats, Buckets, Floats]:
        """For compiled code: those of the position in time, and those of `jet_at`."""
        return *self.position.tables, *self._tables
