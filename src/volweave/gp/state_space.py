"""A separable field as one Markov state. Within a term, each derivative in time holds one entry a column."""

import numpy as np

from volweave.gp.separable import Coordinates, Term
from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.compiled import compiled, inlined

DEEPEST = 3  # derivatives in a term's state, its value among them


@inlined
def _mix(transition: Floats, depth: int, values: Floats, start: int, length: int) -> None:
    """Apply a transition in place to `depth` consecutive runs of values."""
    (a, b, c), (d, e, f), (g, h, i) = transition
    first, step = np.uintp(start), np.uintp(length)  # unsigned, so that the loops vectorise
    if depth == DEEPEST:
        for at in range(first, first + step):
            x, y, z = values[at], values[at + step], values[at + step + step]
            values[at], values[at + step] = a * x + b * y + c * z, d * x + e * y + f * z
            values[at + step + step] = g * x + h * y + i * z
    elif depth > 1:
        for at in range(first, first + step):
            x, y = values[at], values[at + step]
            values[at], values[at + step] = a * x + b * y, d * x + e * y
    elif a != 1:
        for at in range(first, first + step):
            values[at] *= a


@compiled
def _move(starts: Ints, sizes: Ints, depths: Ints, transitions: Floats, matrix: Floats, on_both_sides: bool) -> None:
    values, width = matrix.reshape(-1), matrix.shape[1]
    for term in range(len(starts)):
        _mix(transitions[term], depths[term], values, starts[term] * width, sizes[term] * width)
        if on_both_sides:
            transition, depth, start, size = transitions[term], depths[term], starts[term], sizes[term]
            for row in range(width):
                _mix(transition, depth, values, row * width + start, size)


@inlined
def _add(total: Floats, to: int, factor: float, values: Floats, source: int, length: int) -> None:
    into, first = np.uintp(to), np.uintp(source)
    for i in range(np.uintp(length)):
        total[into + np.uintp(i)] += factor * values[first + np.uintp(i)]


@compiled
def _innovate(starts: Ints, sizes: Ints, depths: Ints, innovations: Floats, across: Floats, covariance: Floats) -> None:
    totals, width = covariance.reshape(-1), len(covariance)
    for term in range(len(starts)):
        start, size, values = starts[term], sizes[term], across[term].reshape(-1)
        for a in range(depths[term]):
            for b in range(depths[term]):
                for i in range(size):
                    corner = (start + a * size + i) * width + start + b * size
                    _add(totals, corner, innovations[term, a, b], values, i * across.shape[2], size)


@compiled
def _add_rows(to: Ints, source: Ints, sizes: Ints, gains: Floats, matrix: Floats, out: Floats) -> None:
    """out[to : to + size] += gain * matrix[source : source + size], for each term."""
    width, values, totals = matrix.shape[1], matrix.reshape(-1), out.reshape(-1)
    for term in range(len(to)):
        _add(totals, to[term] * width, gains[term], values, source[term] * width, sizes[term] * width)


@compiled
def _add_columns(to: Ints, source: Ints, sizes: Ints, gains: Floats, matrix: Floats, out: Floats) -> None:
    """The same along the other axis."""
    values, totals = matrix.reshape(-1), out.reshape(-1)
    for term in range(len(to)):
        for row in range(len(out)):
            into, first = row * out.shape[1] + to[term], row * matrix.shape[1] + source[term]
            _add(totals, into, gains[term], values, first, sizes[term])


class StateSpace:
    """The state at time j is A[j] times the one before, plus noise. The field's coefficients are H[j] times it.

    Every product works in place on contiguous matrices.
    """

    def __init__(self, terms: list[Term], times: Coordinates) -> None:
        steps = [term.kernel.steps(times[term.position]) for term in terms]
        sizes, depths = np.array([len(t.across) for t in terms]), np.array([s.transition.shape[1] for s in steps])
        self.size, starts = int(sizes @ depths), np.cumsum(sizes * depths) - sizes * depths
        columns, self._gains = np.array([t.columns.start for t in terms]), np.array([t.gain_at(times) for t in terms])
        self._layout, self._gains = (starts, sizes, depths), self._gains.T.copy()
        self._to_field, self._to_state = (columns, starts, sizes), (starts, columns, sizes)
        self._transitions, self._innovations = np.zeros((2, *self._gains.shape, DEEPEST, DEEPEST))
        self._across = np.zeros((len(terms), sizes.max(), sizes.max()))
        for i, (size, depth) in enumerate(zip(sizes, depths, strict=True)):
            self._transitions[:, i, :depth, :depth], self._innovations[:, i, :depth, :depth] = steps[i]
            self._across[i, :size, :size] = terms[i].across
        self._transposed = self._transitions.mT.copy()

    def predict_mean(self, j: int, means: Floats) -> None:
        _move(*self._layout, self._transitions[j], means, False)

    def predict_covariance(self, j: int, covariance: Floats) -> None:
        _move(*self._layout, self._transitions[j], covariance, True)
        _innovate(*self._layout, self._innovations[j], self._across, covariance)

    def pull_back(self, j: int, matrix: Floats, *, on_both_sides: bool = False) -> None:
        """A' matrix, or A' matrix A."""
        _move(*self._layout, self._transposed[j], matrix, on_both_sides)

    def observe(self, j: int, matrix: Floats, out: Floats, *, on_the_right: bool = False) -> Floats:
        """Add H matrix, or matrix H'."""
        (_add_columns if on_the_right else _add_rows)(*self._to_field, self._gains[j], matrix, out)
        return out

    def spread(self, j: int, matrix: Floats, out: Floats, *, on_the_right: bool = False) -> Floats:
        """Add H' matrix, or matrix H."""
        (_add_columns if on_the_right else _add_rows)(*self._to_state, self._gains[j], matrix, out)
        return out
