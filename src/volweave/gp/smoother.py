"""The exact posterior of a separable field, at a cost linear in both its observations and its times.

Each time's observations are compressed by QR to at most one row a coefficient, which loses nothing. A Kalman filter
then runs forward over the times, and the Bryson-Frazier recursion back.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from volweave.gp.evidence import whitener
from volweave.gp.kernels import White
from volweave.gp.outliers import Block
from volweave.gp.regression import Dense, Regression, Smoothed, Solved
from volweave.gp.separable import Coordinates, Term, own_covariances
from volweave.gp.state_space import StateSpace
from volweave.numerics.arrays import Floats, Ints

FEW_POINTS = 100  # for so few, a dense solution is faster


class _Update(NamedTuple):
    points: slice
    basis: Floats  # Q of the QR
    reduced: Floats  # R
    whiten: Floats  # of the innovations
    observed: Floats  # from the coefficients to white innovations
    gain: Floats  # from those to the state


def _qr(rows: Floats) -> tuple[Floats, Floats]:
    if len(rows) <= rows.shape[1]:
        return np.eye(len(rows)), rows
    packed, reflectors, *_ = lapack.dgeqrf(rows)
    return lapack.dorgqr(packed, reflectors)[0], np.triu(packed[: rows.shape[1]])


def _add_product(total: Floats, factor: float, a: Floats, b: Floats) -> None:
    """total += factor * a' b, in place."""
    blas.dgemm(factor, b.T, a.T, 1.0, total.T, trans_b=True, overwrite_c=True)


class Smoother(Regression):
    """Building one runs the filter's covariances, which do not depend on y."""

    def __init__(self, terms: list[Term], times: Coordinates, counts: Ints, design: Floats, noise: Floats) -> None:
        super().__init__(terms, times, design, noise)
        # A term with no memory needs no state.
        fresh = [term for term in terms if isinstance(term.kernel, White)]
        lasting = [term for term in terms if term not in fresh]
        self._model = model = StateSpace(lasting, times)
        self._own = own_covariances(fresh, times, self._width)  # of the coefficients, given the quotes so far
        self._cross = np.zeros((len(counts), self._width, model.size))  # likewise, with the state
        self._updates: dict[int, _Update] = {}
        covariance, design = np.zeros((model.size, model.size)), design / noise[:, None]
        for j, (start, end) in enumerate(pairwise([0, *np.cumsum(counts).tolist()])):
            model.predict_covariance(j, covariance)
            cross = model.observe(j, covariance, self._cross[j])
            own = model.observe(j, cross, self._own[j], on_the_right=True)
            if end > start:
                basis, reduced = _qr(design[start:end])
                whiten = whitener(reduced @ own @ reduced.T + np.eye(len(reduced)))
                observed = whiten @ reduced
                gain, own_gain = observed @ cross, observed @ own
                _add_product(covariance, -1.0, gain, gain)
                _add_product(cross, -1.0, own_gain, gain)
                _add_product(own, -1.0, own_gain, own_gain)
                self._updates[j] = _Update(slice(start, end), basis, reduced, whiten, observed, gain)

    def _innovations(self, compressed: Callable[[int], Floats], columns: int) -> Iterator[Floats]:
        """The white innovations of each observed time, for columns of data that `compressed` gives time by time."""
        model, mean = self._model, np.zeros((self._model.size, columns))
        for j in range(len(self._own)):
            model.predict_mean(j, mean)
            if update := self._updates.get(j):
                expected = model.observe(j, mean, np.zeros((self._width, columns)))
                innovation = update.whiten @ compressed(j) - update.observed @ expected
                _add_product(mean, 1.0, update.gain, innovation)
                yield innovation

    def solve(self, y: Floats) -> Solved:
        model, count, y = self._model, len(self._own), (y / self._noise)[:, None]
        compressed = {j: update.basis.T @ y[update.points] for j, update in self._updates.items()}
        innovations = list(self._innovations(compressed.__getitem__, 1))
        loads, adjoint = np.zeros((count, self._width)), np.zeros((model.size, 1))
        for j in reversed(range(count)):
            if j in self._updates:
                points, basis, reduced, whiten, _, gain = self._updates[j]
                weights = whiten.T @ (innovations.pop() - gain @ adjoint)
                y[points] += basis @ (weights - compressed[j])
                loads[j] = weights[:, 0] @ reduced
                model.spread(j, loads[j].reshape(-1, 1), adjoint)
            model.pull_back(j, adjoint)
        return Solved(loads, y[:, 0])

    def smooth(self) -> Smoothed:
        model, blocks = self._model, []
        covariances, information = self._own.copy(), np.zeros((model.size, model.size))
        for j, cross in reversed(list(enumerate(self._cross))):
            covariances[j] -= cross @ information @ cross.T
            if j in self._updates:
                points, basis, _, whiten, observed, gain = self._updates[j]
                pulled_back, identity = gain @ information, np.eye(len(gain))
                inner = pulled_back @ gain.T + identity
                blocks.append(Block(points, basis, whiten.T @ inner @ whiten - identity))
                seen = model.spread(j, observed, np.zeros(gain.shape), on_the_right=True)
                half = observed.T @ (inner @ seen / 2 - pulled_back)
                model.spread(j, half, information)
                model.spread(j, half.T.copy(), information, on_the_right=True)
            model.pull_back(j, information, on_both_sides=True)
        return Smoothed(covariances, blocks)

    def explained(self, design: Floats, times: Coordinates, slot: Ints) -> Floats:
        across = [term.across @ design[:, term.columns].T for term in self._terms]
        along = [term.in_time(self._times, times) for term in self._terms]

        def prior_cross(j: int) -> Floats:
            cross = np.zeros((self._width, len(design)))
            for term, by_column, by_time in zip(self._terms, across, along, strict=True):
                cross[term.columns] += by_column * by_time[j, slot]
            return self._updates[j].reduced @ cross

        return np.vstack(list(self._innovations(prior_cross, len(design))))


def regression(terms: list[Term], times: Coordinates, counts: Ints, design: Floats, noise: Floats) -> Regression:
    return (Dense if len(noise) <= FEW_POINTS else Smoother)(terms, times, counts, design, noise)
