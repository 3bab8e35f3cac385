"""A primal-dual interior-point method, in two forms.

`approach` starts at the unconstrained minimum and moves into the feasible set, which is quick but may fail. `descend`
starts inside the set and never leaves it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.banded import NormalEquations, Rows
from volweave.numerics.compiled import compiled

FINAL_BARRIER = 0.02  # for a cost in variances, this leaves a bias far below one standard deviation
FIRST_BARRIER = 100.0  # at most; a higher one throws loosely held coefficients so far that they jam on the way back
MOST_STEPS = 200
PATIENCE, LEAST_PROGRESS = 15, 0.03  # an aim far outside the feasible set leaves a large cost that only creeps down
TO_BOUNDARY = 0.9
CORRECTIONS, SMALL = 3, 1000  # with fewer coefficients, a new step is as cheap as a correction
APPROACH_BARRIER, APPROACH_STEPS = 0.5, 20
LEAST_PACE = 0.72  # of the way that each step may leave, on average, before an approach is given up

Conditions = Callable[[Floats], tuple[Floats, Rows]]  # each one's slack, and its gradient


@compiled
def _huber(low: Floats, high: Floats, reach: Floats, stiffness: Floats, values: Floats) -> float:
    """Turns the rows' values into their forces."""
    total = 0.0
    for r in range(len(values)):
        miss = min(max(values[r], low[r]), high[r]) - values[r]
        values[r] = force = min(max(miss, -reach[r]), reach[r])
        stiffness[r] = force / miss if miss else 1.0 * (low[r] == high[r])
        total += force * (miss - force / 2)
    return total


@dataclass(frozen=True, eq=False)
class Cost:
    """Half the squared distance of each row from its interval, growing only linearly beyond `reach`."""

    rows: Rows
    low: Floats
    high: Floats
    reach: Floats

    def __call__(self, coefficients: Floats) -> tuple[float, Floats, Floats]:
        """The value, and each row's stiffness and force."""
        stiffness, force = np.empty(len(self.low)), self.rows(coefficients)
        return _huber(self.low, self.high, self.reach, stiffness, force), stiffness, force


def _longest_step(change: Floats) -> float:
    """Given each slack's relative change over a full step."""
    return TO_BOUNDARY / max(-float(change.min()), TO_BOUNDARY)


class _Step(NamedTuple):
    direction: Floats
    change: Floats  # of each slack, relative to it
    dual: Floats  # after it
    length: float  # the longest that keeps the linearised slacks positive


class _Newton:
    """Newton's equations at one point. `deficit` is how far each slack is above its condition's true value."""

    def __init__(self, cost: Cost, shape: tuple[int, ...]) -> None:
        self._cost, self._equations = cost, NormalEquations(*shape)
        self._corrections = CORRECTIONS * (np.prod(shape) > SMALL)

    def step(
        self, at: tuple[float, Floats, Floats], gradient: Rows, slack: Floats, deficit: Floats | float, dual: Floats,
        barrier: float,
    ) -> tuple[_Step | None, bool]:  # fmt: skip
        """With whether the minimum is reached. There is no step if rounding made the equations indefinite."""
        (value, stiffness, force), equations = at, self._equations
        equations.clear()
        equations.add(self._cost.rows, stiffness, force)
        equations.add(gradient, dual / slack, (barrier + dual * deficit) / slack)
        if (solution := equations.solve()) is None:
            return None, False
        direction, decrement = solution
        is_settled = barrier < 3 * FINAL_BARRIER and decrement < min(0.1 * value, 100) + 0.05
        aim, change = np.full(len(slack), barrier), (gradient(direction) - deficit) / slack
        length = _longest_step(change)
        for _ in range(0 if is_settled else self._corrections):
            # Gondzio's correction: push back on the few conditions that would block a longer step.
            if length > 0.7:
                break
            longer = min(1.0, 1.5 * length + 0.2)
            duals = np.maximum(dual + longer * (aim / slack - dual * (1 + change)), dual)
            push = np.maximum(0.1 * barrier - slack * (1 + longer * change) * duals, 0)
            corrected = direction + equations.response(gradient, push / slack)
            new_change = (gradient(corrected) - deficit) / slack
            if (new_length := _longest_step(new_change)) < 1.05 * length:
                break
            direction, aim, change, length = corrected, aim + push, new_change, new_length
        return _Step(direction, change, np.maximum(aim / slack - dual * change, 0.05 * dual), length), is_settled


def _lowered(barrier: float, length: float) -> float:
    return max(barrier * (1 - 0.9 * length), FINAL_BARRIER)


@np.errstate(all="ignore")  # outside the feasible set, a condition may be undefined
def approach(cost: Cost, conditions: Conditions, start: Floats, room: Floats) -> Floats | None:
    """The minimum, if it is reached. Each condition starts as if it had at least this `room`."""
    newton, here, barrier, (true, gradient) = _Newton(cost, start.shape), start, APPROACH_BARRIER, conditions(start)
    slack = np.maximum(np.abs(true), room)
    dual, left = barrier / slack, 1.0
    for count in range(APPROACH_STEPS):
        step, is_settled = newton.step(cost(here), gradient, slack, deficit := slack - true, dual, barrier)
        if is_settled and true.min() > 0:
            return here
        if step is None or (left := left * (1 - step.length)) > LEAST_PACE**count:
            break
        here, planned = here + step.length * step.direction, slack * (1 + step.length * step.change)
        true, gradient = conditions(here)
        # A condition that bends away from its tangent falls into deficit, rather than cutting the step short.
        slack = np.maximum(true, (true + (1 - step.length) * deficit).clip(planned / 2, planned))
        barrier = _lowered(barrier, step.length)
        dual = np.maximum(step.dual, 0.1 * barrier / slack)
    return None


def descend(cost: Cost, conditions: Conditions, start: Floats) -> tuple[list[Floats], bool]:
    """The path from a strictly feasible start towards the minimum, and whether it arrived. All of it is feasible."""
    newton, path, at, (slack, gradient) = _Newton(cost, start.shape), [start], cost(start), conditions(start)
    barrier = float(np.clip(0.1 * at[0] / len(slack), FINAL_BARRIER, FIRST_BARRIER))
    dual, values = barrier / slack, [at[0]]
    for _ in range(MOST_STEPS):
        step, is_settled = newton.step(at, gradient, slack, 0.0, dual, barrier)
        if is_settled:
            return path, True
        if step is None or (len(values) > PATIENCE and values[-1] > (1 - LEAST_PROGRESS) * values[-PATIENCE]):
            break
        length = step.length
        while length > 1e-6:
            trial = path[-1] + length * step.direction
            new_slack, gradient = conditions(trial)
            if (ratio := new_slack / slack).min() > 0.3 * (1 - TO_BOUNDARY):
                at = cost(trial)
                if at[0] - barrier * np.log(ratio).sum() < values[-1]:
                    break
            length *= 0.6
        else:
            break
        path.append(trial)
        values.append(at[0])
        slack, barrier = new_slack, _lowered(barrier, length)
        dual = np.maximum(step.dual, 0.1 * barrier / slack)
    return path, False
