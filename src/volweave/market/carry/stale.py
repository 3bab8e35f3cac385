"""Guards against a few stale pairs, since a heavy-tailed loss has a local minimum at every pair."""

from dataclasses import replace

import numpy as np

from volweave.market.carry.pairs import Pairs
from volweave.market.carry.solver import MANY_EXPIRIES, SLACKS, CarryProblem, Solution, solve
from volweave.market.carry.state import FORWARD
from volweave.numerics.arrays import Bools, group_median
from volweave.quotes.chain import Quotes

FEWEST_TO_AGREE = 3  # pairs, or quotes that contradict one
MANY_TO_AGREE = 30  # pairs, whose agreement needs no second look
MOST_STALE = 0.3  # of the calls or puts in the money, that may be under intrinsic value for being old
MOST_WITNESSES = 200  # calls, and as many puts
RATE_SLACK, YIELD_SLACK, PRICE_SLACK = 0.05, 0.1, 0.02  # the first two are a year, and the last is of the forward


def uncontradicted(pairs: Pairs, quotes: Quotes, in_use: Bools, rate: float) -> Pairs:
    """Without a lone pair at whose forward too many calls, or too many puts, would be under intrinsic value.

    Parity gives the discounted forward, which can only fall with expiry, and seldom fast.
    """
    (lone,) = np.nonzero(np.bincount(pairs.slot)[pairs.slot] < FEWEST_TO_AGREE)
    if not len(lone):
        return pairs
    call, put, is_kept = quotes.take(pairs.call[lone]), quotes.take(pairs.put[lone]), np.ones(len(pairs), bool)
    for sign in (1, -1):
        (rows,) = np.nonzero(in_use & (quotes.sign == sign) & np.isfinite(quotes.mid))
        witnesses = quotes.take(rows[:: len(rows) // MOST_WITNESSES + 1])
        # Each allowance goes the way that favours the pair.
        claimed = call.mid - put.mid + call.strike * np.exp(-(rate + sign * RATE_SLACK) * call.expiry)
        apart = np.maximum(sign * (witnesses.expiry - call.expiry[:, None]), 0)
        claimed = claimed[:, None] * np.exp(-sign * (PRICE_SLACK + YIELD_SLACK * apart))
        intrinsic = sign * (claimed - witnesses.strike * np.exp(-(rate - sign * RATE_SLACK) * witnesses.expiry))
        against = (np.fmax(witnesses.ask, witnesses.mid) < intrinsic).sum(axis=1)
        is_kept[lone] &= (against < FEWEST_TO_AGREE) | (against <= MOST_STALE * (intrinsic > 0).sum(axis=1))
    # Several such pairs bear each other out, as they do under a rate that is far from this one.
    return pairs.take(is_kept) if (~is_kept).sum() < FEWEST_TO_AGREE else pairs


def restarted(problem: CarryProblem, solution: Solution) -> Solution:
    """This solution, or one from a second start if that has more evidence.

    An expiry whose pairs mostly agree starts from their median, and the others from the line through such expiries.
    """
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


def _rests_on_doubtful_pairs(solution: Solution) -> bool:
    pairs = solution.probes.has_twin.sum()
    return bool(pairs and not (pairs >= MANY_TO_AGREE and solution.is_within_noise))


def from_usual_carry(problem: CarryProblem, solution: Solution) -> Solution:
    """This solution, unless it needs a wrong spot or a costly borrow, and a usual carry has more evidence.

    Pairs from before a split, for one, agree with each other on a spot that is many times the true one.
    """
    state, (spot, borrow, _) = solution.state, solution.hypothesis
    if state.on_futures or len(state.expiries) > MANY_EXPIRIES or not _rests_on_doubtful_pairs(solution):
        return solution
    has_spot = len(problem.spot_regimes) > 1
    spots = problem.spot_regimes[:-1] if has_spot else problem.spot_regimes
    borrows = tuple(filter(problem.prior.is_usual, problem.borrow_regimes))
    if spot in spots and borrow in borrows:
        return solution
    start = replace(
        state,
        log_spot=problem.log_spot if has_spot else state.log_spot,
        borrow=np.zeros_like(state.borrow) + problem.borrow,
        rate_shifts=np.zeros_like(state.rate_shifts),
    ).through(problem.stated_log_forwards)
    usual = solve(replace(problem, spot_regimes=spots, borrow_regimes=borrows), solution.probes, start, SLACKS)
    return max(solution, solve(problem, usual.probes, usual.state, near=usual), key=lambda one: one.log_evidence)
