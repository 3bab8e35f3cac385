"""Unit-variance kernels on a line. Each is Markov, so each also has an exact state-space form."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from volweave.numerics.arrays import Floats


class Steps(NamedTuple):
    """state[j] = transition[j] @ state[j - 1] + N(0, innovation[j]), from state[-1] = 0. The value is state[0]."""

    transition: Floats
    innovation: Floats


class Kernel(Protocol):
    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The covariance of each point in `a` with each in `b`."""

    def steps(self, x: Floats) -> Steps:
        """The same process, along rising points."""

    def variance(self, x: Floats) -> Floats:
        return np.ones(len(x))


# The drift matrix plus the identity, which is nilpotent, and the stationary covariance, both at unit decay rate.
_MATERN_STATE = {
    1.5: (np.array([[1.0, 1], [-1, -1]]), np.eye(2)),
    2.5: (np.array([[1.0, 1, 0], [0, 1, 1], [-1, -3, -2]]), np.array([[3.0, 0, -1], [0, 1, 0], [-1, 0, 3]]) / 3),
}


@dataclass(frozen=True)
class Matern(Kernel):
    """(1 + r) exp(-r) at smoothness 3/2 and (1 + r + r²/3) exp(-r) at 5/2; r = √(2 smoothness) |a - b| / length."""

    smoothness: float
    length: float

    def _distance(self, a: Floats, b: Floats) -> Floats:
        return np.abs(np.subtract.outer(a, b)) * (math.sqrt(2 * self.smoothness) / self.length)

    def __call__(self, a: Floats, b: Floats) -> Floats:
        r = self._distance(a, b)
        return (1 + r * (1 + r / 3) if self.smoothness > 2 else 1 + r) * np.exp(-r)

    def by_log_length(self, a: Floats, b: Floats) -> Floats:
        r = self._distance(a, b)
        return r * r * ((1 + r) / 3 if self.smoothness > 2 else 1) * np.exp(-r)

    def steps(self, x: Floats) -> Steps:
        nilpotent, stationary = _MATERN_STATE[self.smoothness]
        r = (x - np.append(x[0], x[:-1]))[:, None, None] * (math.sqrt(2 * self.smoothness) / self.length)
        transition = np.exp(-r) * (np.eye(len(nilpotent)) + r * nilpotent + r * r / 2 * (nilpotent @ nilpotent))
        transition[0] = 0
        return Steps(transition, stationary - transition @ stationary @ transition.mT)


class Brownian(Kernel):
    """min(a, b)."""

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.minimum.outer(a, b)

    def variance(self, x: Floats) -> Floats:
        return x

    def steps(self, x: Floats) -> Steps:
        return Steps(np.ones((len(x), 1, 1)), np.diff(x, prepend=0)[:, None, None])


class Constant(Kernel):
    """1 everywhere: a single unknown number."""

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.ones((len(a), len(b)))

    def steps(self, x: Floats) -> Steps:
        return Steps(np.ones((len(x), 1, 1)), np.eye(len(x), 1)[:, :, None])


class White(Kernel):
    """1 where a equals b: a fresh unknown at each point."""

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.equal.outer(a, b).astype(float)

    def steps(self, x: Floats) -> Steps:
        return Steps(np.zeros((len(x), 1, 1)), np.ones((len(x), 1, 1)))
