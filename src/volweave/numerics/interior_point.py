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
APPROACH_STEPS, DESCENT_STEPS = 30, 200
APPROACH_BARRIER, BARRIER_BY_COST = 0.15, 10.0  # its least at the start, and its multiple of the cost a condition
OVERSHOOT, LEAST_KEPT = 3.0, 0.2  # of a slack: the most that a step may take by its tangent, and the least it leaves
LARGEST_FALL = 0.2  # of a coefficient in one step, as they must stay positive
JAMMED = 0.03  # a step so short shows that the approach has failed
NEIGHBOURS = 2  # nodes on each side of a broken condition that move with it, once the rest have settled
TO_BOUNDARY = 0.9
PATIENCE, LEAST_PROGRESS = 15, 0.03  # an aim far outside the feasible set leaves a large cost that only creeps down

type Conditions = Callable[[Floats], tuple[Floats, Rows]]  # each one's slack, and its gradient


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


class Costed(NamedTuple):
    value: float
    stiffness: Floats  # of each row
    force: Floats


@dataclass(frozen=True, eq=False)
class Cost:
    """Half the squared distance of each row from its interval, growing only linearly beyond `reach`."""

    rows: Rows
    low: Floats
    high: Floats
    reach: Floats

    def __call__(self, coefficients: Floats) -> Costed:
        stiffness, force = np.empty(len(self.low)), self.rows(coefficients)
        return Costed(_huber(self.low, self.high, self.reach, stiffness, force), stiffness, force)


def _assemble(
    equations: NormalEquations, cost: Cost, at: Costed, gradient: Rows, stiffness: Floats, force: Floats
) -> None:
    """Newton's equations, given the conditions' stiffness and force."""
    equations.clear()
    equations.add(cost.rows, at.stiffness, at.force)
    equations.add(gradient, stiffness, force)


def _longest_step(change: Floats, largest_fall: float) -> float:
    """Given relative changes over a full step."""
    return largest_fall / max(-float(change.min()), largest_fall)


def _is_settled(barrier: float, gain: float, value: float) -> bool:
    """What is left to gain must be small against the cost, and too small to be a quote outside its spread."""
    return barrier < 3 * FINAL_BARRIER and gain < min(0.1 * value, 20 + 1e-3 * value) + 0.05


def _lowered(barrier: float, length: float) -> float:
    return max(barrier * (1 - 0.95 * length), FINAL_BARRIER)


@np.errstate(all="ignore")  # outside the feasible set, a condition may be undefined
def approach(cost: Cost, conditions: Conditions, start: Floats, room: Floats) -> Floats | None:
    """The minimum, if it is reached.

    Each condition has a positive slack, which is above its true value by a deficit that the steps remove. The barrier
    pushes a slack only while it is below its start, or its `room` if that is more. So a sound start stays put.
    """
    equations, here, at, (true, gradient) = NormalEquations(*start.shape), start, cost(start), conditions(start)
    slack = ample = np.maximum(true, room)
    barrier = float(np.clip(BARRIER_BY_COST * at.value / len(slack), APPROACH_BARRIER, FIRST_BARRIER))
    dual, moving = barrier / slack, range(len(start))
    for _ in range(APPROACH_STEPS):
        deficit = slack - true
        force = (barrier + dual * deficit) / slack - barrier / np.maximum(ample, slack)
        _assemble(equations, cost, at, gradient, dual / slack, force)
        if (solution := equations.solve(moving)) is None:
            break
        direction, decrement = solution
        if _is_settled(barrier, decrement, at.value) and true.min() > 0:
            return here
        # A few conditions that would block the step fall into deficit instead, and their duals then rise.
        change = (gradient(direction) - deficit) / slack
        length = min(_longest_step(change, OVERSHOOT), _longest_step(direction / here, LARGEST_FALL))
        if length < JAMMED:
            break
        before, at = at.value, cost(here + length * direction)
        while at.value > before + abs(decrement):  # it ran into rows of the cost that were slack
            length /= 2
            shorter = cost(here + length * direction)
            at = shorter._replace(stiffness=np.maximum(shorter.stiffness, at.stiffness))
        here = here + length * direction
        true, gradient = conditions(here)
        # A long step leaves a small part of its decrement, unless it met new rows of the cost.
        left, moving = max(decrement * max(1 - length, 1 / 3), at.value - before), range(len(start))
        if _is_settled(barrier, left, before):
            if not len(broken := gradient.node[~(true > 0)]):
                return here
            moving = range(max(int(broken.min()) - NEIGHBOURS, 0), broken.max() + 2 + NEIGHBOURS)
        dual = np.maximum(barrier / slack - dual * change, 0.2 * dual)
        slack = np.maximum(true, slack * np.maximum(1 + length * change, LEAST_KEPT))
        barrier = _lowered(barrier, length)
        dual = np.maximum(dual, 0.3 * barrier / slack)
    return None


def descend(cost: Cost, conditions: Conditions, start: Floats) -> tuple[list[Floats], bool]:
    """The path from a strictly feasible start towards the minimum, and whether it arrived. All of it is feasible."""
    equations, path, at, (slack, gradient) = NormalEquations(*start.shape), [start], cost(start), conditions(start)
    barrier = float(np.clip(0.1 * at.value / len(slack), FINAL_BARRIER, FIRST_BARRIER))
    dual, values = barrier / slack, [at.value]
    for _ in range(DESCENT_STEPS):
        _assemble(equations, cost, at, gradient, dual / slack, barrier / slack)
        if (solution := equations.solve(range(len(start)))) is None:
            break
        direction, decrement = solution
        if _is_settled(barrier, decrement, at.value):
            return path, True
        if len(values) > PATIENCE and values[-1] > (1 - LEAST_PROGRESS) * values[-PATIENCE]:
            break
        change = gradient(direction) / slack
        length = _longest_step(change, TO_BOUNDARY)
        while length > 1e-6:
            trial = path[-1] + length * direction
            new_slack, gradient = conditions(trial)
            if (ratio := new_slack / slack).min() > 0.3 * (1 - TO_BOUNDARY):
                at = cost(trial)
                if at.value - barrier * np.log(ratio).sum() < values[-1]:
                    break
            length *= 0.6
        else:
            break
        path.append(trial)
        values.append(at.value)
        dual = np.maximum(barrier / slack - dual * change, 0.05 * dual)
        slack, barrier = new_slack, _lowered(barrier, length)
        dual = np.maximum(dual, 0.1 * barrier / slack)
    return path, False
