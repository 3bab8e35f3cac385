"""The no-arbitrage conditions as inequalities on the coefficients, each with a margin that bounds local vol."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Bools, Floats, Ints
from volweave.numerics.banded import Rows, rows_at, stack
from volweave.numerics.bsplines import Basis
from volweave.numerics.compiled import compiled

# Local variance is (dw/dτ) / g, so these floors keep it from vanishing and from exploding.
FORWARD_VARIANCE_FLOOR = 0.01  # of the at-the-money variance
G_FLOOR, CENTRAL_G_FLOOR = 0.005, 0.05  # everywhere, and added near the money
G_ROOM, LINEAR_ROOM, RISE_ROOM = 0.07, 1e-5, 100.0  # the second is of the coefficients, and the third of the floor
POINTS_A_CELL = 3
TAIL_SHARES = np.array([0.4, 0.75, 0.999])  # s stands for adding s / (1 - s) of the last at-the-money variance


class _Samples(NamedTuple):
    """Points at which g is held above its floor. Each looks up its k and its basis in a shared table."""

    node: Ints
    point: Ints
    share: Floats  # of the way to the next node
    added: Floats  # variance, after the last node
    floor: Floats


class _Points(NamedTuple):
    k: Floats
    first: Ints
    weights: Floats  # [point, derivative, four]


@compiled
def _durrleman(
    node: Ints, point: Ints, share: Floats, added: Floats, floor: Floats,
    k: Floats, first: Ints, weights: Floats, c: Floats, slack: Floats, gradient: Floats,
) -> None:  # fmt: skip
    last = len(c) - 1
    for r in range(len(node)):
        p, j, following = point[r], node[r], min(node[r] + 1, last)
        w, slope, bend = added[r], 0.0, 0.0
        for a in range(4):
            value = c[j, first[p] + a] + share[r] * (c[following, first[p] + a] - c[j, first[p] + a])
            w += weights[p, 0, a] * value
            slope += weights[p, 1, a] * value
            bend += weights[p, 2, a] * value
        inverse = 1 / w
        lean = 1 - k[p] * slope * inverse / 2
        slack[r] = lean * lean - slope * slope * (inverse + 0.25) / 4 + bend / 2 - floor[r]
        by_w = (lean * k[p] + slope / 4) * slope * inverse * inverse
        by_slope = -lean * k[p] * inverse - slope * (inverse + 0.25) / 2
        for a in range(4):
            gradient[r, a] = by_w * weights[p, 0, a] + by_slope * weights[p, 1, a] + weights[p, 2, a] / 2


def typical_rises(theta: Floats, readings: Floats) -> Floats:
    """The variance that each period would add at the lowest at-the-money vol of its own node or a later one."""
    return np.minimum.accumulate((theta / readings)[::-1])[::-1] * np.diff(readings, prepend=0)


def _within(basis: Basis, cell: Ints, y: Floats) -> Floats:
    """The k a share y of the way across each cell, or out along a wing."""
    widths = np.r_[basis.knots[0], np.diff(basis.knots), basis.knots[-1]]
    is_wing = (cell == 0) | (cell == len(basis.knots))
    return basis.origins[cell] + widths[cell] * np.where(is_wing, 1e-9 + y / (1.001 - y), y * (1 - 1e-9))


@dataclass(frozen=True, eq=False)
class Conditions:
    basis: Basis
    theta: Floats  # at-the-money variance at each node
    linear: Rows
    linear_floor: Floats
    points: _Points
    samples: _Samples
    sample_rows: Rows

    @classmethod
    def of(cls, basis: Basis, theta: Floats, readings: Floats, *, calendar_order: bool) -> Conditions:
        """`readings` is the clock at each node."""
        size, nodes = basis.size, np.arange(len(theta))[:, None]
        first = np.r_[np.minimum(np.arange(size), size - 4), 0, size - 4]
        weights = np.vstack([np.eye(4)[np.arange(size) - first[:size]], [1, -1, 0, 0], [0, 0, -1, 1]])
        is_rise = (nodes > 0) & calendar_order
        linear = rows_at(nodes - is_rise, first, weights, np.where(is_rise, -1.0, 1.0), is_rise.astype(float))
        lowest = typical_rises(theta, readings) if calendar_order else theta
        floor = np.outer(FORWARD_VARIANCE_FLOOR * lowest, np.arange(size + 2) < size).ravel()

        empty, cells = np.empty(0, np.intp), np.arange(len(basis.knots) + 1)
        nothing = _Samples(empty, empty, *np.empty((3, 0)))
        self = cls(basis, theta, linear, floor, _Points(np.empty(0), empty, np.empty((0, 3, 4))), nothing, linear)
        cell = np.r_[np.repeat(cells, POINTS_A_CELL), 0, cells[-1], cells[-2]]
        y = np.r_[np.tile(np.arange(POINTS_A_CELL) / POINTS_A_CELL, len(cells)), 1, 1, 1]
        self = self._with(nodes, cell, y, np.zeros((1, 1)))
        return self._with(nodes[-1:], cell, y, TAIL_SHARES[:, None])

    def _with(self, node: Ints, cell: Ints, y: Floats, share: Floats, margin: float = 1.0) -> Conditions:
        """Add samples. `cell` and `y` are vectors, and the others broadcast against them."""
        k = _within(self.basis, cell, y)
        located = [self.basis.local(k, derivative) for derivative in range(3)]
        points = _Points(k, located[0][0], np.stack([weights for _, weights in located], axis=1))
        node, point, share, k = np.broadcast_arrays(node, np.arange(len(k)) + len(self.points.k), share, k)
        is_tail = node == len(self.theta) - 1
        added = np.where(is_tail, self.theta[-1] * share / (1.0001 - share), 0)
        floor = margin * G_FLOOR + CENTRAL_G_FLOOR * np.exp(-k * k / (2 * self.theta[node]))
        fresh = (node, point, np.where(is_tail, 0, share), added, floor)
        samples = _Samples(*(np.append(old, new) for old, new in zip(self.samples, fresh, strict=True)))
        points = _Points._make(map(np.concatenate, zip(self.points, points, strict=True)))
        rows = rows_at(samples.node, points.first[samples.point], np.zeros(4), 1 - samples.share, samples.share)
        return replace(self, points=points, samples=samples, sample_rows=stack(self.linear, rows))

    def refined(self, failures: Bools, density: int) -> Conditions:
        """With a grid of samples, held further from zero, on and beside each box that the proof failed on."""
        failures = failures | np.roll(failures, 1, axis=1) | np.roll(failures, -1, axis=1)
        node, cell = (np.repeat(index, density) for index in np.nonzero(failures))
        grid = np.linspace(0, 1, density)
        return self._with(node, cell, np.resize(grid, len(cell)), grid[:, None], margin=density)

    def room(self, coefficients: Floats) -> Floats:
        """A small slack for each condition, on its own scale."""
        unsigned = self.linear._replace(here=np.abs(self.linear.here), weights=np.abs(self.linear.weights))
        linear = np.maximum(LINEAR_ROOM * unsigned(np.abs(coefficients)), RISE_ROOM * self.linear_floor)
        return np.append(linear, np.full(len(self.samples.node), G_ROOM))

    def __call__(self, coefficients: Floats) -> tuple[Floats, Rows]:
        """Every condition's slack, and its gradient."""
        count, rows = len(self.linear_floor), self.sample_rows
        slack, gradient = np.empty(len(rows.node)), np.empty(rows.weights.shape)
        slack[:count], gradient[:count] = self.linear(coefficients) - self.linear_floor, self.linear.weights
        _durrleman(*self.samples, *self.points, coefficients, slack[count:], gradient[count:])
        return slack, rows._replace(weights=gradient)
