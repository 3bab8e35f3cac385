"""The exact posterior of a separable field, at a cost linear in both its observations and its times.

Each time's observations are compressed by QR to at most one row a coefficient, which loses nothing. A Kalman filter
then runs forward over the times, and the Bryson-Frazier recursion back.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from volweave.gp.evidence import whitener
from volweave.gp.outliers import Block
from volweave.gp.separable import Coordinates, Term
from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.compiled import compiled


class Solved(NamedTuple):
    loads: Floats  # design' K⁻¹ y at each time, for `posterior_mean`
    weights: Floats  # K⁻¹ y, in units of each point's noise


class Smoothed(NamedTuple):
    covariances: Floats  # of the coefficients at each time (equation 24)
    blocks: list[Block]  # K⁻¹ on each observed time's points


class _Update(NamedTuple):
    points: slice
    basis: Floats  # Q of the QR
    reduced: Floats  # R
    whiten: Floats  # of the innovations
    gain: Floats  # from white innovations to the state


@compiled
def _add_blocks(to: Ints, source: Ints, lengths: Ints, factors: Floats, rows: Floats, out: Floats) -> None:
    """out[to : to + length] += factor * rows[source : source + length], for each block."""
    width, flat, flat_out = rows.shape[1], rows.ravel(), out.ravel()
    for b in range(len(to)):
        factor, into, block = factors[b], flat_out[to[b] * width :], flat[source[b] * width :]
        for i in range(lengths[b] * width):
            into[i] += factor * block[i]


class _BlockMap(NamedTuple):
    """A matrix made of scaled identity blocks, whose factors change with time."""

    to: Ints
    source: Ints
    lengths: Ints
    factors: Floats  # [time, block]
    height: int

    @classmethod
    def of(cls, blocks: list[tuple[int, int, int, Floats]], height: int) -> "_BlockMap":
        to, source, lengths, factors = map(np.array, zip(*blocks, strict=True))
        return cls(to, source, lengths, factors.T.copy(), height)

    def transposed(self, height: int) -> "_BlockMap":
        return self._replace(to=self.source, source=self.to, height=height)

    def __call__(self, j: int, rows: Floats) -> Floats:
        out = np.zeros((self.height, rows.shape[1]))
        _add_blocks(self.to, self.source, self.lengths, self.factors[j], np.ascontiguousarray(rows), out)
        return out


class _StateSpace:
    """The terms' states side by side. Within a term, each derivative in time holds one entry a column."""

    def __init__(self, terms: list[Term], times: Coordinates, width: int) -> None:
        self.size, self._noises, moves, views = 0, [], [], []
        for term in terms:
            (transition, innovation), columns = term.kernel.steps(times[term.position]), len(term.across)
            starts = range(self.size, self.size + columns * transition.shape[1], columns)
            moves += [(starts[a], starts[b], columns, transition[:, a, b]) for a, b in np.ndindex(transition.shape[1:])]
            views.append((term.columns.start, self.size, columns, term.gain_at(times)))
            self._noises.append((slice(self.size, starts.stop), innovation[:, :, None, :, None], term.across[:, None]))
            self.size = starts.stop
        self.move, self.observe = _BlockMap.of(moves, self.size), _BlockMap.of(views, width)
        self.move_back, self.spread = self.move.transposed(self.size), self.observe.transposed(self.size)

    def predict(self, j: int, covariance: Floats) -> Floats:
        covariance = self.move(j, self.move(j, covariance).T)
        for span, innovation, across in self._noises:
            block = covariance[span, span]
            block += (innovation[j] * across).reshape(block.shape)
        return covariance


def _qr(rows: Floats) -> tuple[Floats, Floats]:
    packed, reflectors, *_ = lapack.dgeqrf(rows)
    return lapack.dorgqr(packed, reflectors)[0], np.triu(packed[: rows.shape[1]])


class Smoother:
    """For observations y = design @ c(t) + N(0, noise²), which come in time order, `counts` of them at each time.

    Building one runs the filter's covariances, which do not depend on y.
    """

    def __init__(self, terms: list[Term], times: Coordinates, counts: Ints, design: Floats, noise: Floats) -> None:
        self._terms, self._times, self._noise, self._width = terms, times, noise, design.shape[1]
        self._model = model = _StateSpace(terms, times, self._width)
        self._priors: list[tuple[Floats, Floats]] = []  # the coefficients' covariance with the state, and their own
        self._updates: dict[int, _Update] = {}
        covariance, ends, design = np.zeros((model.size, model.size)), np.cumsum(counts), design / noise[:, None]
        for j, (start, end) in enumerate(zip(ends - counts, ends, strict=True)):
            covariance = model.predict(j, covariance)
            cross = model.observe(j, covariance)
            self._priors.append((cross, own := model.observe(j, cross.T)))
            if end > start:
                rows = design[start:end]
                basis, reduced = _qr(rows) if len(rows) > self._width else (np.eye(len(rows)), rows)
                whiten = whitener(reduced @ own @ reduced.T + np.eye(len(reduced)))
                gain = whiten @ reduced @ cross
                blas.dgemm(-1.0, gain.T, gain.T, 1.0, covariance.T, trans_b=True, overwrite_c=True)
                self._updates[j] = _Update(slice(start, end), basis, reduced, whiten, gain)

    def _innovations(self, compressed: Callable[[int], Floats], columns: int) -> Iterator[Floats]:
        """The white innovations of each observed time, for columns of data that `compressed` gives time by time."""
        model, mean = self._model, np.zeros((self._model.size, columns))
        for j in range(len(self._priors)):
            mean = model.move(j, mean)
            if update := self._updates.get(j):
                innovation = update.whiten @ (compressed(j) - update.reduced @ model.observe(j, mean))
                mean += update.gain.T @ innovation
                yield innovation

    def solve(self, y: Floats) -> Solved:
        model, count, y = self._model, len(self._priors), (y / self._noise)[:, None]
        compressed = {j: update.basis.T @ y[update.points] for j, update in self._updates.items()}
        innovations = list(self._innovations(compressed.__getitem__, 1))
        loads, adjoint = np.zeros((count, self._width)), np.zeros((model.size, 1))
        for j in reversed(range(count)):
            if j in self._updates:
                points, basis, reduced, whiten, gain = self._updates[j]
                weights = whiten.T @ (innovations.pop() - gain @ adjoint)
                y[points] += basis @ (weights - compressed[j])
                loads[j] = weights[:, 0] @ reduced
                adjoint += model.spread(j, loads[j, :, None])
            adjoint = model.move_back(j, adjoint)
        return Solved(loads, y[:, 0])

    def smooth(self) -> Smoothed:
        model, count, blocks = self._model, len(self._priors), []
        covariances, information = np.empty((count, self._width, self._width)), np.zeros((model.size, model.size))
        for j in reversed(range(count)):
            if j in self._updates:
                points, basis, reduced, whiten, gain = self._updates[j]
                pulled_back, observed = gain @ information, whiten @ reduced
                inner = pulled_back @ gain.T + np.eye(len(gain))
                blocks.append(Block(points, basis, whiten.T @ inner @ whiten - np.eye(len(gain))))
                half = model.spread(j, observed.T @ (model.spread(j, observed.T @ inner / 2).T - pulled_back))
                information += half
                information += half.T
            cross, own = self._priors[j]
            covariances[j] = own - cross @ information @ cross.T
            information = model.move_back(j, model.move_back(j, information).T)
        return Smoothed(covariances, blocks)

    def covariance(self, design: Floats, times: Coordinates, slot: Ints) -> Floats:
        """The posterior covariance of the field at points with these design rows, each at the time `slot` picks."""
        across = [term.across @ design[:, term.columns].T for term in self._terms]
        along = [term.in_time(self._times, times) for term in self._terms]

        def prior_cross(j: int) -> Floats:
            cross = np.zeros((self._width, len(design)))
            for term, by_column, by_time in zip(self._terms, across, along, strict=True):
                cross[term.columns] += by_column * by_time[j, slot]
            return self._updates[j].reduced @ cross

        covariance = sum(term.gram(design, times, slot) for term in self._terms)
        explained = np.vstack(list(self._innovations(prior_cross, len(design))))
        return covariance - explained.T @ explained
