"""A field f(x, t) = design(x, t) @ c(t), whose coefficients are a sum of separable Markov processes in time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from volweave.gp.kernels import Kernel
from volweave.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Term:
    """Cov(c[columns](t), c[columns](s)) = across * gain(t) * kernel(position(t), position(s)) * gain(s)."""

    columns: slice
    across: Floats
    kernel: Kernel
    position: Callable[[Floats], Floats]
    gain: Callable[[Floats], Floats] = np.ones_like

    def scaled(self, variance: float) -> "Term":
        return replace(self, across=variance * self.across)

    def in_time(self, a: Floats, b: Floats) -> Floats:
        return self.gain(a)[:, None] * self.kernel(self.position(a), self.position(b)) * self.gain(b)

    def gram(self, design: Floats, times: Floats, slot: Ints) -> Floats:
        """The covariance of the field at points with these design rows, each at `times[slot]`."""
        features = design[:, self.columns]
        return features @ self.across @ features.T * self.in_time(times, times)[slot][:, slot]


def posterior_mean(terms: list[Term], times: Floats, loads: Floats, at: Floats) -> Floats:
    """The coefficients at any times, from `loads`: design' K⁻¹ y at each observed time (equation 23)."""
    mean = np.zeros((len(at), loads.shape[1]))
    for term in terms:
        mean[:, term.columns] += term.in_time(at, times) @ (loads[:, term.columns] @ term.across)
    return mean
