"""The exact posterior of a separable field, at a cost linear in both its observations and its times.

Each time's observations are compressed by QR to at most one row a coefficient, which loses nothing. A Kalman filter
then runs forward over the times, and the Bryson-Frazier recursion back.
"""

from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import whitener
from volweave.gp.outliers import Block
from volweave.gp.separable import Term
from volweave.numerics.arrays import Floats, Ints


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


class _StateSpace:
    """The terms' states side by side. Within a term, each derivative in time holds one entry a column."""

    def __init__(self, terms: list[Term], times: Floats, width: int) -> None:
        self.terms, self.width = terms, width
        self.steps = [term.kernel.steps(term.position(times)) for term in terms]
        self.gains = [term.gain(times) for term in terms]
        ends = np.cumsum([len(t.across) * s.transition.shape[1] for t, s in zip(terms, self.steps, strict=True)])
        self.spans = [slice(start, end) for start, end in zip([0, *ends], ends.tolist(), strict=False)]
        self.size = int(ends[-1])

    def move(self, j: int, rows: Floats, *, back: bool = False) -> Floats:
        """The transition into time j, or its transpose, times a vector or matrix."""
        moved = np.empty(rows.shape)
        for span, steps in zip(self.spans, self.steps, strict=True):
            transition = steps.transition[j].T if back else steps.transition[j]
            np.dot(transition, rows[span].reshape(len(transition), -1), out=moved[span].reshape(len(transition), -1))
        return moved

    def predict(self, j: int, covariance: Floats) -> Floats:
        covariance = self.move(j, self.move(j, covariance).T)
        for span, term, steps in zip(self.spans, self.terms, self.steps, strict=True):
            block = covariance[span, span]
            block += (steps.innovation[j][:, None, :, None] * term.across[:, None]).reshape(block.shape)
        return covariance

    def observe(self, j: int, rows: Floats) -> Floats:
        """The map from state to coefficients at time j, times a vector or matrix."""
        seen = np.zeros((self.width, *rows.shape[1:]))
        for span, term, gains in zip(self.spans, self.terms, self.gains, strict=True):
            seen[term.columns] += gains[j] * rows[span.start : span.start + len(term.across)]
        return seen

    def spread(self, j: int, seen: Floats, into: Floats) -> None:
        """Add the transpose of that map, times `seen`."""
        for span, term, gains in zip(self.spans, self.terms, self.gains, strict=True):
            into[span.start : span.start + len(term.across)] += gains[j] * seen[term.columns]


def smooth(terms: list[Term], times: Floats, counts: Ints, design: Floats, y: Floats, noise: Floats) -> Smoothed:
    """Condition on y = design @ c(t) + N(0, noise²). Points come in time order, `counts` of them at each time."""
    model, ends = _StateSpace(terms, times, design.shape[1]), np.cumsum(counts)
    design, y = design / noise[:, None], y / noise
    mean, covariance = np.zeros(model.size), np.zeros((model.size, model.size))
    crosses, updates = [], {}
    for j, (start, end) in enumerate(zip(ends - counts, ends, strict=True)):
        mean, covariance = model.move(j, mean), model.predict(j, covariance)
        crosses.append(cross := model.observe(j, covariance))
        if end > start:
            rows = design[start:end]
            basis, reduced = np.linalg.qr(rows) if len(rows) > model.width else (np.eye(len(rows)), rows)
            whiten = whitener(reduced @ model.observe(j, cross.T) @ reduced.T + np.eye(len(reduced)))
            compressed, gain = y[start:end] @ basis, whiten @ reduced @ cross
            innovation = whiten @ (compressed - reduced @ model.observe(j, mean))
            mean, covariance = mean + innovation @ gain, covariance - gain.T @ gain
            updates[j] = _Update(basis, y[start:end] - basis @ compressed, reduced, whiten, gain, innovation)

    loads, covariances = np.zeros((len(times), model.width)), np.empty((len(times), model.width, model.width))
    adjoint, information, blocks = np.zeros(model.size), np.zeros((model.size, model.size)), []
    for j in reversed(range(len(times))):
        if j in updates:
            basis, leftover, reduced, whiten, gain, innovation = updates.pop(j)
            weights = (innovation - gain @ adjoint) @ whiten
            echo, observed = gain @ information, whiten @ reduced
            inner = echo @ gain.T + np.eye(len(gain))
            excess = whiten.T @ inner @ whiten - np.eye(len(gain))
            blocks.append(Block(slice(ends[j] - counts[j], ends[j]), basis, excess, basis @ weights + leftover))
            loads[j] = weights @ reduced
            model.spread(j, loads[j], adjoint)
            half = -observed.T @ echo
            model.spread(j, observed.T @ inner @ observed / 2, half.T)
            model.spread(j, half, information)
            model.spread(j, half, information.T)
        cross = crosses.pop()
        covariances[j] = model.observe(j, cross.T) - cross @ information @ cross.T
        adjoint = model.move(j, adjoint, back=True)
        information = model.move(j, model.move(j, information, back=True).T, back=True)
    return Smoothed(loads, covariances, blocks)
