"""A field f(x, t) = design(x, t) @ c(t), whose coefficients are a sum of separable Markov processes in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from volweave.gp.kernels import Kernel
from volweave.numerics.arrays import Floats, Ints

type Coordinates = Mapping[str, Floats]  # named functions of time, such as its logarithm, all at the same times


@dataclass(frozen=True, eq=False)
class Term:
    """Cov(c[columns](t), c[columns](s)) = across * gain(t) * kernel(position(t), position(s)) * gain(s).

    `position` and `gain` name coordinates. With no gain, it is one.
    """

    columns: slice
    across: Floats
    kernel: Kernel
    position: str
    gain: str | None = None

    def scaled(self, variance: float) -> Term:
        return replace(self, across=variance * self.across)

    def gain_at(self, times: Coordinates) -> Floats:
        return times[self.gain] if self.gain else np.ones(len(times[self.position]))

    def in_time(self, a: Coordinates, b: Coordinates) -> Floats:
        correlation = self.kernel(a[self.position], b[self.position])
        return a[self.gain][:, None] * correlation * b[self.gain] if self.gain else correlation

    def gram(self, design: Floats, times: Coordinates, slot: Ints) -> Floats:
        """The covariance of the field at points with these design rows, each at the time that `slot` picks."""
        features = design[:, self.columns]
        return features @ self.across @ features.T * self.in_time(times, times)[slot].take(slot, axis=1)


def own_covariances(terms: list[Term], times: Coordinates, width: int) -> Floats:
    """Of the coefficients at each time, a priori."""
    covariances = np.zeros((len(next(iter(times.values()))), width, width))
    for term in terms:
        variances = term.gain_at(times) ** 2 * term.kernel.variance(times[term.position])
        covariances[:, term.columns, term.columns] += variances[:, None, None] * term.across
    return covariances


def posterior_mean(terms: list[Term], times: Coordinates, loads: Floats, at: Coordinates) -> Floats:
    """The coefficients at any times, from `loads`: design' K⁻¹ y at each observed time (equation 23)."""
    mean = np.zeros((len(at[terms[0].position]), loads.shape[1]))
    for term in terms:
        mean[:, term.columns] += term.in_time(at, times) @ (loads[:, term.columns] @ term.across)
    return mean
