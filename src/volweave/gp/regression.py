"""The exact posterior of a separable field, and its plain form for a few observations."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import whitener
from volweave.gp.outliers import Block
from volweave.gp.separable import Coordinates, Term, own_covariances
from volweave.numerics.arrays import Floats, Ints

ROUNDING = 1e-14  # of a prior variance, which is added to the noise so that the factorisation cannot fail


class Solved(NamedTuple):
    loads: Floats  # design' K⁻¹ y at each time, for `posterior_mean`
    weights: Floats  # K⁻¹ y, in units of each point's noise


class Smoothed(NamedTuple):
    covariances: Floats  # of the coefficients at each time (equation 24)
    blocks: list[Block]  # on the diagonal of K⁻¹


class Regression(ABC):
    """For observations y = design @ c(t) + N(0, noise²), which come in time order, `counts` of them at each time."""

    def __init__(self, terms: list[Term], times: Coordinates, design: Floats, noise: Floats) -> None:
        self._terms, self._times, self._noise, self._width = terms, times, noise, design.shape[1]

    @abstractmethod
    def solve(self, y: Floats) -> Solved: ...

    @abstractmethod
    def smooth(self) -> Smoothed: ...

    @abstractmethod
    def explained(self, design: Floats, times: Coordinates, slot: Ints) -> Floats:
        """A factor of what the observations take from the covariance below, with a column for each point."""

    def covariance(self, design: Floats, times: Coordinates, slot: Ints) -> Floats:
        """The posterior covariance of the field at points with these design rows, each at the time `slot` picks."""
        explained = self.explained(design, times, slot)
        return sum(term.gram(design, times, slot) for term in self._terms) - explained.T @ explained


class Dense(Regression):
    """By one Cholesky factorisation."""

    def __init__(self, terms: list[Term], times: Coordinates, counts: Ints, design: Floats, noise: Floats) -> None:
        super().__init__(terms, times, design, noise)
        self._design, self._slot = design / noise[:, None], np.repeat(np.arange(len(counts)), counts)
        self._cross = self._prior_cross()
        covariance = np.einsum("pw,pwq->pq", self._design, self._cross[self._slot])
        self._whiten = whitener(covariance + np.diag(1 + ROUNDING * covariance.diagonal()))

    def _prior_cross(self) -> Floats:
        """[time, coefficient, observation]."""
        cross = np.zeros((len(next(iter(self._times.values()))), self._width, len(self._slot)))
        for term in self._terms:
            along = term.in_time(self._times, self._times)[:, None, self._slot]
            cross[:, term.columns] += along * (term.across @ self._design[:, term.columns].T)
        return cross

    def solve(self, y: Floats) -> Solved:
        weights = self._whiten @ (y / self._noise) @ self._whiten
        is_at = self._slot == np.arange(len(self._cross))[:, None]
        return Solved((is_at * weights) @ self._design, weights)

    def smooth(self) -> Smoothed:
        white, identity = self._cross @ self._whiten.T, np.eye(len(self._slot))
        covariances = own_covariances(self._terms, self._times, self._width) - white @ white.mT
        return Smoothed(covariances, [Block(slice(None), identity, self._whiten.T @ self._whiten - identity)])

    def explained(self, design: Floats, times: Coordinates, slot: Ints) -> Floats:
        cross = np.zeros((len(self._slot), len(design)))
        for term in self._terms:
            across = self._design[:, term.columns] @ term.across @ design[:, term.columns].T
            cross += across * term.in_time(self._times, times)[self._slot].take(slot, axis=1)
        return self._whiten @ cross
