"""A second search for the carry, where a few stale pairs may have held an expiry's forward.

A heavy-tailed loss has a local minimum at every pair. So an expiry whose pairs mostly agree sets out again from their
median, and the others from the line between such expiries.
"""

from dataclasses import replace

import numpy as np

from volweave.market.carry.solver import SLACKS, CarryProblem, Solution, solve
from volweave.market.carry.state import FORWARD
from volweave.numerics.arrays import group_median

FEWEST_TO_AGREE = 3  # pairs of one expiry


def restarted(problem: CarryProblem, solution: Solution) -> Solution:
    """Whichever of this solution and the second has more evidence."""
    state, probes, count = solution.state, solution.probes, len(solution.state.expiries)
    by_forward = solution.misses.by_channel[:, FORWARD]
    is_pair = probes.has_twin & (by_forward != 0)
    slot, by_forward = probes.slot[is_pair], by_forward[is_pair]
    votes = state.borrow[slot] - solution.misses.miss[is_pair] / by_forward
    allowed, medians = np.abs(solution.allowed_misses[is_pair] / by_forward), group_median(votes, slot, count)
    agreeing = np.bincount(slot[np.abs(votes - medians[slot]) <= allowed], minlength=count)
    is_agreed = (agreeing >= FEWEST_TO_AGREE) & (2 * agreeing > np.bincount(slot, minlength=count))
    if not is_agreed.any():
        return solution
    times, agreed = np.append(0.0, state.expiries[is_agreed]), np.append(0.0, medians[is_agreed])
    borrow = np.interp(state.expiries, times, agreed) * np.maximum(state.expiries / times[-1], 1)
    if (np.abs(borrow - state.borrow)[slot] <= 2 * allowed).all():
        return solution
    second = solve(problem, probes, replace(state, borrow=borrow).through(problem.stated_log_forwards), SLACKS[1:])
    return max(solution, second, key=lambda one: one.log_evidence)
