"""A primal-dual interior-point method that never leaves the feasible set."""

from collections.abc import Callable
from dataclasses import dataclass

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


def descend(
    cost: Cost, conditions: Callable[[Floats], tuple[Floats, Rows]], start: Floats
) -> tuple[list[Floats], bool]:
    """The path from a strictly feasible start towards the minimum, and whether it arrived. All of it is feasible."""
    equations, path = NormalEquations(*start.shape), [start]
    (value, stiffness, force), (slack, gradient) = cost(start), conditions(start)
    barrier = float(np.clip(0.1 * value / len(slack), FINAL_BARRIER, FIRST_BARRIER))
    dual, values = barrier / slack, [value]
    for _ in range(MOST_STEPS):
        equations.clear()
        equations.add(cost.rows, stiffness, force)
        equations.add(gradient, dual / slack, barrier / slack)
        if (solution := equations.solve()) is None:
            break
        direction, decrement = solution
        if barrier < 3 * FINAL_BARRIER and decrement < min(0.1 * value, 100) + 0.05:
            return path, True
        if len(values) > PATIENCE and value > (1 - LEAST_PROGRESS) * values[-PATIENCE]:
            break
        aim, change = np.full(len(slack), barrier), gradient(direction) / slack
        for _ in range(CORRECTIONS * (start.size > SMALL)):
            # Gondzio's correction: push back on the few conditions that would block a longer step.
            if (step := _longest_step(change)) > 0.7:
                break
            longer = min(1.0, 1.5 * step + 0.2)
            duals = np.maximum(dual + longer * (aim / slack - dual * (1 + change)), dual)
            push = np.maximum(0.1 * barrier - slack * (1 + longer * change) * duals, 0)
            corrected = direction + equations.response(gradient, push / slack)
            if _longest_step(new_change := gradient(corrected) / slack) < 1.05 * step:
                break
            direction, aim, change = corrected, aim + push, new_change
        step = _longest_step(change)
        while step > 1e-6:
            trial = path[-1] + step * direction
            new_slack, new_gradient = conditions(trial)
            ratio = new_slack / slack
            if ratio.min() > 0.3 * (1 - TO_BOUNDARY):
                new_cost = cost(trial)
                if new_cost[0] - barrier * np.log(ratio).sum() < value:
                    break
            step *= 0.6
        else:
            break
        path.append(trial)
        dual = np.maximum(aim / slack - dual * change, 0.05 * dual)
        (value, stiffness, force), slack, gradient = new_cost, new_slack, new_gradient
        values.append(value)
        barrier = max(barrier * (1 - 0.9 * step), FINAL_BARRIER)
        dual = np.maximum(dual, 0.1 * barrier / slack)
    return path, False
