"""A damped Newton method for small problems that supply their own curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats


class Quadratic(NamedTuple):
    """A function near a point. The curvature is any positive definite stand-in for the Hessian."""

    value: float
    gradient: Floats
    curvature: Floats


def least_squares(residual: Floats, jacobian: Floats) -> Quadratic:
    """The Gauss-Newton model of half the sum of squares."""
    return Quadratic(0.5 * float(residual @ residual), residual @ jacobian, jacobian.T @ jacobian)


class Minimum(NamedTuple):
    x: Floats
    value: float
    decrement: float  # the fall in value that a further Newton step predicts; near zero at a true minimum


def minimise(
    model: Callable[[Floats], Quadratic], start: Floats, *, tolerance: float, steps: int = 40, reach: float = 1.5
) -> Minimum:
    """Descend until a full step predicts a fall under `tolerance`. No coordinate moves more than `reach` at once."""
    x, here, radius = start, model(start), reach
    for steps_left in range(steps, -1, -1):
        step = -np.linalg.solve(here.curvature, here.gradient)
        decrement = float(-0.5 * here.gradient @ step)
        if decrement < tolerance or radius < 1e-9 or not steps_left:
            break
        length = np.abs(step).max()
        trial = x + step * min(1.0, radius / length)
        there = model(trial)
        if there.value < here.value:
            x, here, radius = trial, there, min(2 * radius, reach)
        else:
            radius = min(radius, length) / 3
    return Minimum(x, here.value, decrement)
