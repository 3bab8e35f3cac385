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


def minimise(
    model: Callable[[Floats], Quadratic], start: Floats, *, tolerance: float, steps: int = 40, reach: float = 1.5
) -> tuple[Floats, Quadratic]:
    """Descend until a full step promises less than `tolerance`. No coordinate moves more than `reach` at once."""
    x, here, radius = start, model(start), reach
    for _ in range(steps):
        step = -np.linalg.solve(here.curvature, here.gradient)
        if -0.5 * here.gradient @ step < tolerance or radius < 1e-9:
            break
        length = np.abs(step).max()
        trial = x + step * min(1.0, radius / length)
        there = model(trial)
        if there.value < here.value:
            x, here, radius = trial, there, min(2 * radius, reach)
        else:
            radius = min(radius, length) / 3
    return x, here
