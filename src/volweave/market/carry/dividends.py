"""Cash dividends that nobody declared.

They show as recurring drops in the forwards, which place each ex-date between two expiries. The early-exercise
premium of calls then places it within that gap.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.linalg import blas

from volweave.gp.recurring import DAY, FARTHEST, Background, Steps, StepSearch
from volweave.market.carry.solver import MANY_EXPIRIES, SLOWER_SLACKS, CarryProblem, Solution, largest_drops, solve
from volweave.market.carry.state import CarryState, Schedule
from volweave.numerics.arrays import Floats, qr_triangle
from volweave.quotes.chain import StatedCarry

LEAST_ODDS = 3.0  # in log probability, of dividends against none
WIDEST_WINDOW = 0.6  # of the period, for the first ex-date; any less is known, and they are left in the borrow
AFTER_DECLARED = 45 * DAY  # the first inferred dividend comes at least this long after the last declared one
SPOT_STD = 1.5e-3  # of a spot that is not plainly wrong
CLEARANCE = 0.02 * DAY  # between an ex-date and the expiry before
FEW_TRIALS, MOST_TRIALS = 3, 6  # of schedules, on the lattice
HOPELESS_ODDS, DECISIVE_GAIN = -4.0, 10.0


def first_undeclared(stated: StatedCarry) -> float:
    """The years until a dividend may be inferred."""
    return float(stated.dividend_times[-1] + AFTER_DECLARED) if len(stated.dividend_times) else 0.0


def _backgrounds(problem: CarryProblem, solution: Solution) -> Iterator[Background]:
    """For each regime, the evidence on the borrow and the inferred dividends, with spot and rates integrated out."""
    state, (design, data, _), (spot, _, rate) = solution.state, solution.rows, solution.hypothesis
    spans, years = state.spans, state.expiries
    without = replace(state, amounts=0 * state.amounts).through(state.log_forwards) if len(state.amounts) else state
    by_spot, by_borrow, by_rates = (design[:, spans[name]] for name in ("spot", "borrow", "rates"))
    data = data - by_spot[:, 0] * (problem.log_spot - state.log_spot) + by_rates @ state.rate_shifts
    others = np.hstack(
        [max(spot.std, SPOT_STD) * by_spot, by_rates @ problem.rate_factor(state, rate), np.eye(len(data))]
    )
    # A cash dividend is a larger share of a forward that earlier ones have lowered.
    by_total = by_borrow / np.sqrt(1 - np.minimum(state.paid, 0.5))
    for regime in problem.borrow_regimes:
        triangle = qr_triangle(np.hstack([by_borrow @ regime.factor(years), others]).T)
        columns = np.column_stack([by_total, data - by_borrow @ (regime.accrued(years) - without.borrow)])
        white = blas.dtrsm(1.0, triangle, columns, trans_a=True)
        yield Background(np.log(regime.weight) - np.log(np.abs(triangle.diagonal())).sum(), white[:, :-1], white[:, -1])


def _schedule(steps: Steps, expiries: Floats, spot: float) -> Schedule:
    """Each dividend is put in its likeliest gap between expiries."""
    edges, gap = np.append(0.0, expiries), np.searchsorted(expiries, steps.days)
    likeliest = np.array([np.bincount(gap, chances).argmax() for chances in steps.chances])
    is_priced = likeliest < len(expiries)
    chances, likeliest = (steps.chances * (gap == likeliest[:, None]))[is_priced], likeliest[is_priced]
    chances /= chances.sum(axis=1, keepdims=True)
    times = chances @ steps.days
    stds = np.sqrt(np.vecdot(chances, (steps.days - times[:, None]) ** 2) + DAY**2 / 12)
    earliest = edges[likeliest] + np.minimum(CLEARANCE, np.diff(edges)[likeliest] / 2)
    order = np.argsort(times)
    return Schedule(
        steps.rhythm.period,
        steps.rhythm.jitter,
        steps.size * spot,
        *(x[order] for x in (times, stds, earliest, edges[likeliest + 1])),
    )


def _search(problem: CarryProblem, solution: Solution, start: float) -> StepSearch:
    return StepSearch(solution.state.expiries, list(_backgrounds(problem, solution)), problem.prior.dividends, start)


def _is_placed(search: StepSearch, expiries: Floats) -> bool:
    """Whether the forwards alone show dividends, and roughly when."""
    if search.log_odds < LEAST_ODDS:
        return False
    steps = search.likeliest()
    (first, *_), (last, *_) = steps.quantile(0.1), steps.quantile(0.9)
    return last - first < WIDEST_WINDOW * steps.rhythm.period or not ((first <= expiries) & (expiries < last)).any()


def _is_ordinary(problem: CarryProblem, solution: Solution) -> bool:
    return problem.prior.is_usual(solution.hypothesis.borrow)


def _is_smooth(problem: CarryProblem, solution: Solution) -> bool:
    return solution.hypothesis.borrow in (problem.prior.easy_to_borrow, problem.prior.steady_yield)


def _rescheduled(state: CarryState, schedule: Schedule) -> CarryState:
    """What the dividends leave of the borrow is smoothed, as the forwards were found under the wrong premiums."""
    amounts, gaps = np.full(len(schedule.times), schedule.amount), np.diff(state.expiries, prepend=0)
    paying = replace(state, schedule=schedule, amounts=amounts, ex_dates=schedule.times).through(state.log_forwards)
    return replace(paying, borrow=np.median(np.diff(paying.borrow, prepend=0) / gaps) * state.expiries)


def _tried(problem: CarryProblem, solution: Solution, steps: Steps, start: float) -> Solution:
    """Dividends change the premiums, and so the forwards that showed them. So the search is run again after them."""
    expiries = solution.state.expiries
    for _ in range(2):
        schedule = _schedule(steps, expiries, np.exp(solution.state.log_spot))
        if (
            np.array_equal(schedule.latest, solution.state.schedule.latest)
            or steps.size <= 0
            or not len(schedule.times)
        ):
            break
        solution = solve(problem, solution.probes, _rescheduled(solution.state, schedule), SLOWER_SLACKS)
        solution = replace(solution, log_evidence=solution.log_evidence + steps.log_prior)
        steps = next(_search(problem, solution, start).alternatives())
    return solution


def with_dividends(problem: CarryProblem, unplaced: Solution) -> Solution:
    """`unplaced` allows for dividends on any day. It stands unless a schedule, or a smooth borrow, does better."""
    state, start = unplaced.state, first_undeclared(unplaced.state.stated)
    regimes = tuple(regime for regime in problem.borrow_regimes if not regime.dividend)
    known = replace(problem, borrow_regimes=regimes, has_unplaced_dividends=False)
    has_drops = problem.has_unplaced_dividends and largest_drops(state)[-1] > problem.prior.least_dividend
    smooth = unplaced
    if has_drops:
        smooth = solve(replace(problem, has_unplaced_dividends=False), unplaced.probes, state, near=unplaced)
    best = without = max(unplaced, smooth, key=lambda solution: solution.log_evidence)
    if (
        start + DAY >= min(state.expiries[-1], FARTHEST)
        or len(state.expiries) > MANY_EXPIRIES
        or not len(unplaced.rows.data)
    ):
        return best
    # With no premiums to consult, forwards that are best explained as smooth hide no dividends.
    if not problem.has_unplaced_dividends and _is_smooth(problem, unplaced):
        return best
    search = _search(known, without, start)
    is_placed = _is_placed(search, state.expiries)
    if not (is_placed or (has_drops and search.log_odds > HOPELESS_ODDS)):
        return best
    for count, steps in enumerate(islice(search.alternatives(), MOST_TRIALS), start=1):
        trial = _tried(known, without, steps, start)
        # Where the forwards place the dividends, the premiums need only not object. A costly borrow mimics anything.
        margin = (-LEAST_ODDS if is_placed else LEAST_ODDS) if _is_ordinary(problem, trial) else DECISIVE_GAIN
        if trial.log_evidence > best.log_evidence + margin * (best is without) and len(trial.state.amounts):
            best = trial
        judged = smooth if best is without else best
        if judged.is_within_noise and (_is_ordinary(problem, judged) or count >= FEW_TRIALS):
            break
    return best
