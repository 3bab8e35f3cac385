"""The carry of a stock whose quotes hold no pair of a call and a put, so that the prior counts for much."""

from dataclasses import replace

import numpy as np

from volweave.market.carry.probes import rough_vols
from volweave.market.carry.solver import SLOWER_SLACKS, CarryProblem, Solution, solve
from volweave.numerics.arrays import Bools
from volweave.quotes.chain import Quotes

USUAL_VOL = 0.4  # of a stock to which the regimes' weights apply as they stand
TILTS = (0.5, 4.0)  # bounds on the factor on those weights; the lower leaves no dividend as the likeliest case
MOST_GAIN = 5.0  # on the odds of large dividends, whose looser errors would also excuse stale quotes


def for_unpaired_stock(problem: CarryProblem, vol: float) -> CarryProblem:
    """With no pair the prior decides, so it should suit the name.

    Calm stocks tend to pay dividends, and wild ones to be on loan. Large dividends, which pairs would show, need a
    regime of their own.
    """
    large = [replace(problem.prior.large_dividends, start=one.start) for one in problem.borrow_regimes if one.dividend]
    borrows = sorted([*problem.borrow_regimes, *large], key=lambda one: one.level_std)
    tilt = float(np.clip((vol / USUAL_VOL) ** 2, *TILTS))
    tilts = {one: 1 / tilt for one in borrows if one.dividend} | {problem.prior.hard_to_borrow: tilt}
    tilted = tuple(replace(one, weight=one.weight * tilts.get(one, 1)) for one in borrows)
    return replace(problem, borrow_regimes=tilted)


def with_large_dividends(problem: CarryProblem, solution: Solution, quotes: Quotes, in_use: Bools) -> Solution:
    """The same carry, with the doubt that large dividends leave when they are weighed at their own.

    They change when an American option is exercised. A linear model about a carry without them cannot see that, and
    would rule them out.
    """
    regime, probes = max(problem.borrow_regimes, key=lambda one: one.dividend), solution.probes
    if regime.dividend < problem.prior.large_dividends.dividend:
        return solution
    start = replace(solution.state, borrow=regime.accrued(solution.state.expiries))
    # A put's vol falls with the forward. A call's hardly moves, as it may be exercised before a dividend.
    change = (rough_vols(quotes, in_use, start) / rough_vols(quotes, in_use, solution.state))[probes.legs.slot]
    probes = replace(probes, total_vols=probes.total_vols * np.where(probes.legs.sign < 0, change, 1))
    payer = solve(replace(problem, borrow_regimes=(regime,)), probes, start, SLOWER_SLACKS)
    log_odds = min(payer.log_evidence - solution.log_evidence, float(np.log(MOST_GAIN * regime.weight)))
    return replace(solution, posterior=solution.posterior.beside(payer.posterior, log_odds))
