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


def covariances_between(terms: list[Term], times: Floats, covariances: Floats) -> Floats:
    """Approximate posterior covariances midway between the times, from those at the times.

    To the mean of its two neighbours, each adds what knowing the field at the four nearest times would leave unknown.
    """
    between, count = (covariances[:-1] + covariances[1:]) / 2, min(4, len(times))
    near = (np.arange(len(between)) - 1).clip(0, len(times) - count)[:, None] + np.arange(count)
    points = np.column_stack([near, len(times) + np.arange(len(between))])
    everywhere = np.append(times, (times[:-1] + times[1:]) / 2)
    for term in terms:
        joint = term.in_time(everywhere, everywhere)[points[:, :, None], points[:, None]]
        unknown = np.linalg.cholesky(joint * (1 + 1e-12 * np.eye(count + 1)))[:, -1, -1] ** 2
        between[:, term.columns, term.columns] += unknown[:, None, None] * term.across
    return between
