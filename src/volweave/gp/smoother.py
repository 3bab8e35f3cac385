"""The exact posterior of a separable field, at a cost linear in both its observations and its times.

Each time's observations are compressed by QR to at most one row a coefficient, which loses nothing. A Kalman filter
then runs forward over the times, and the Bryson-Frazier recursion back.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from volweave.gp.evidence import whitener
from volweave.gp.outliers import Block
from volweave.gp.separable import Coordinates, Term
from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.compiled import compiled


class Smoothed(NamedTuple):
    loads: Floats  # design' K⁻¹ y at each time, for `posterior_mean`
    covariances: Floats  # of the coefficients at each time (equation 24)
    blocks: list[Block]  # K⁻¹ and K⁻¹ y on each observed time's points


class _Update(NamedTuple):
    basis: Floats  # Q of the QR
    leftover: Floats  # the part of y that Q cannot reach
    reduced: Floats  # R
    whiten: Floats  # of the innovations
    gain: Floats  # from white innovations to the state
    innovation: Floats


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


def smooth(terms: list[Term], times: Coordinates, counts: Ints, design: Floats, y: Floats, noise: Floats) -> Smoothed:
    """Condition on y = design @ c(t) + N(0, noise²). Points come in time order, `counts` of them at each time."""
    model, ends = _StateSpace(terms, times, design.shape[1]), np.cumsum(counts)
    design, y = design / noise[:, None], y / noise
    mean, covariance = np.zeros((model.size, 1)), np.zeros((model.size, model.size))
    priors, updates, width = [], {}, design.shape[1]
    for j, (start, end) in enumerate(zip(ends - counts, ends, strict=True)):
        mean, covariance = model.move(j, mean), model.predict(j, covariance)
        cross = model.observe(j, covariance)
        priors.append((cross, seen := model.observe(j, cross.T)))
        if end > start:
            rows, values = design[start:end], y[start:end, None]
            basis, reduced = _qr(rows) if len(rows) > width else (np.eye(len(rows)), rows)
            whiten = whitener(reduced @ seen @ reduced.T + np.eye(len(reduced)))
            compressed, gain = basis.T @ values, whiten @ reduced @ cross
            innovation = whiten @ (compressed - reduced @ model.observe(j, mean))
            mean += gain.T @ innovation
            blas.dgemm(-1.0, gain.T, gain.T, 1.0, covariance.T, trans_b=True, overwrite_c=True)
            updates[j] = _Update(basis, values - basis @ compressed, reduced, whiten, gain, innovation)

    loads, covariances = np.zeros((len(counts), width)), np.empty((len(counts), width, width))
    adjoint, information, blocks = np.zeros((model.size, 1)), np.zeros((model.size, model.size)), []
    for j in reversed(range(len(counts))):
        if j in updates:
            basis, leftover, reduced, whiten, gain, innovation = updates.pop(j)
            weights = whiten.T @ (innovation - gain @ adjoint)
            pulled_back, observed = gain @ information, whiten @ reduced
            inner = pulled_back @ gain.T + np.eye(len(gain))
            excess = whiten.T @ inner @ whiten - np.eye(len(gain))
            blocks.append(Block(slice(ends[j] - counts[j], ends[j]), basis, excess, (basis @ weights + leftover)[:, 0]))
            loads[j] = weights[:, 0] @ reduced
            adjoint += model.spread(j, loads[j, :, None])
            half = model.spread(j, observed.T @ (model.spread(j, observed.T @ inner / 2).T - pulled_back))
            information += half
            information += half.T
        cross, seen = priors.pop()
        covariances[j] = seen - cross @ information @ cross.T
        adjoint, information = model.move_back(j, adjoint), model.move_back(j, model.move_back(j, information).T)
    return Smoothed(loads, covariances, blocks)
