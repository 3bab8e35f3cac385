"""A chain's forwards: what the user stated, with the rest of the carry estimated from the quotes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from volweave.errors import InputError
from volweave.market.carry.carried import Carried, carried_start
from volweave.market.carry.dividends import first_undeclared, with_dividends
from volweave.market.carry.estimate import Carry
from volweave.market.carry.pairs import Pairs, first_forwards, first_rate
from volweave.market.carry.prior import BorrowRegime, CarryPrior, Regime
from volweave.market.carry.probes import Probes, rough_vols
from volweave.market.carry.solver import LARGEST_DIVIDEND, SLACKS, SLOWER_SLACKS, CarryProblem, Solution, solve
from volweave.market.carry.stale import from_usual_carry, restarted, uncontradicted
from volweave.market.carry.state import FORWARD, NO_SCHEDULE, RATE_KNOTS, CarryState
from volweave.market.carry.unpaired import for_unpaired_stock, with_large_dividends
from volweave.market.contradictions import check_spot
from volweave.market.curves import MOST_PAID
from volweave.numerics.arrays import Floats, group_median
from volweave.quotes.chain import Chain, RateCurve

NEAR_EXPIRY = 5 / 365  # so near that its forward is the spot
UNKNOWN_FORWARD = 0.15  # the standard deviation of ln F from which no vol means anything
EUROPEAN_AGREEMENT, DOUBTFUL_AGREEMENT = 0.98, 0.9  # shares of pairs within their spreads
DECISIVE, DECISIVE_RATIO = 25.0, 2.0  # by how much one exercise style must explain the pairs better than the other
UNKNOWN_SPOT = Regime(1.0, 1.0)
FEED_DELAY = 20 / (390 * 252)  # twenty minutes of a session, in years of variance
MANY_PAIRS = 100  # so many show the spot, whatever is expected of it


def _stated(chain: Chain, values: Floats, expiries: Floats) -> Floats:
    """A column's value on each expiry, or NaN."""
    is_stated = (values > 0) & np.isin(chain.table.expiry, expiries)
    return group_median(values[is_stated], np.searchsorted(expiries, chain.table.expiry[is_stated]), len(expiries))


def _stated_rates(chain: Chain, expiries: Floats) -> RateCurve | None:
    discounts = _stated(chain, chain.table.discount, expiries)
    is_stated = np.isfinite(discounts)
    if (chain.carry.rates and chain.carry.rates.is_firm) or not is_stated.any():
        return chain.carry.rates
    return RateCurve(expiries[is_stated], -(np.log(discounts) / expiries)[is_stated], np.zeros(is_stated.sum()))


def _may_pay_dividends(chain: Chain) -> bool:
    """Undeclared ones, that is. Declaring some leaves room for later ones, but declaring none or a yield does not."""
    stated = chain.carry
    is_settled = stated.dividend_yield is not None or (stated.declares_dividends and not len(stated.dividends))
    return chain.may_be_stock and not is_settled


def _borrow_regimes(chain: Chain, prior: CarryPrior) -> tuple[BorrowRegime, ...]:
    """From the narrowest to the widest."""
    if chain.on_futures:
        return prior.one_future, prior.hard_to_borrow, prior.wild
    regimes = [prior.easy_to_borrow, prior.uneven]
    if chain.carry.dividend_yield is None and not chain.carry.declares_dividends:
        regimes += [prior.steady_yield, prior.unknown_dividends] if chain.may_be_stock else [prior.steady_yield]
    elif _may_pay_dividends(chain):
        regimes.append(replace(prior.unknown_dividends, start=first_undeclared(chain.carry)))
    return *regimes, prior.hard_to_borrow, prior.very_hard_to_borrow, prior.wild


def _no_forward(chain: Chain) -> InputError:
    if chain.spot:
        return InputError(
            f"In {chain.table.file[0]}, the options in the money contradict the spot {chain.spot:.6g}, and no pair of "
            "a call and a put settles the forward. Correct spot=, drop the stale quotes, or pass forward=."
        )
    return InputError(
        f"No strike in {chain.table.file[0]} has both a call and a put price, and none is deep enough in the money, so "
        "the forward cannot be implied. Pass spot= (and rate=, dividend_yield= or dividends=, if known), or forward=."
    )


def _guess_spot(chain: Chain) -> tuple[float, Regime]:
    """With no pair: a call is worth at least S - K, and a put K - S. The second tightest bounds are believed."""
    quotes = chain.table.take(chain.ledger.in_use & np.isfinite(chain.table.mid))
    highs = np.sort((quotes.strike + quotes.mid)[quotes.sign > 0])[:2]
    lows = np.sort((quotes.strike - quotes.mid)[(quotes.sign < 0) & (quotes.strike > quotes.mid)])[::-1][:2]
    if len(ends := np.log(np.append(lows[-1:], highs[-1:]))) == 0:
        raise _no_forward(chain)
    return float(ends.mean()), Regime(1.0, max(float(np.ptp(ends)) / 2, 0.02)) if len(ends) == 2 else UNKNOWN_SPOT


def _with_late_spot(problem: CarryProblem, vol: float) -> CarryProblem:
    """A delayed spot is as far off as the vol takes it."""
    timely, delayed, *wrong = problem.spot_regimes
    delayed = replace(delayed, std=max(delayed.std, vol * FEED_DELAY**0.5))
    return replace(problem, spot_regimes=(timely, delayed, *wrong))


def _start(chain: Chain, pairs: Pairs, expiries: Floats, prior: CarryPrior) -> tuple[CarryProblem, CarryState]:
    stated, given = np.log(_stated(chain, chain.table.forward, expiries)), _stated_rates(chain, expiries)
    has_stated = bool(np.isfinite(stated).any())
    # Where nothing in the quotes bears on the rate, it stays at zero, and prices are read as they were given.
    is_discounted = len(pairs) or (chain.table.are_prices and not (has_stated or chain.on_futures))
    rates = given or RateCurve(np.ones(1), np.full(1, prior.rate if is_discounted else 0.0), np.zeros(1))
    rate_regimes = prior.rate_regimes if len(pairs) or not has_stated else prior.rate_regimes[:1]
    if given:
        std = float(np.hypot(given.std(expiries).mean(), prior.rate_spread))
        rate_regimes = (
            (Regime(1.0, 0.0),)
            if given.is_firm
            else (Regime(1.0, std), *(replace(r, weight=0.02 * r.weight) for r in rate_regimes))
        )
    elif not is_discounted:
        rate_regimes = (Regime(1.0, 0.0),)
    shifts = np.zeros(np.searchsorted(RATE_KNOTS, expiries[-1]) + 1)
    log_spot, spot_regimes = np.log(chain.spot or 1.0), prior.spot_regimes if chain.spot else (UNKNOWN_SPOT,)
    state = CarryState(
        expiries, chain.carry, rates, chain.on_futures, NO_SCHEDULE, log_spot, 0 * expiries, shifts, *np.empty((2, 0))
    )
    state = replace(state, is_rate_like=chain.quoting.is_rate_like)
    if len(pairs):
        if rate_regimes[-1].std and not chain.table.american.any():
            usual = float(rates.rate(expiries).mean())
            state = replace(state, rate_shifts=shifts + first_rate(chain.table, pairs, usual) - usual)
        slope = float(state.rates.rate(expiries[-1:])[0] - (chain.carry.dividend_yield or 0)) * (not chain.on_futures)
        first = first_forwards(chain.table, pairs, expiries, state.discounts, chain.spot, slope)
        # A stated spot that a dividend could explain is a better start than the forwards' trend.
        is_plausible = chain.spot and expiries[0] > NEAR_EXPIRY and abs(first[0] - log_spot) < LARGEST_DIVIDEND
        state = replace(state, log_spot=log_spot if is_plausible else first[0]).through(first[1:])
    elif has_stated:
        state = replace(state, log_spot=float(stated[np.isfinite(stated)][0]))
    elif chain.spot:
        check_spot(chain, chain.spot)
    else:
        guess, regime = _guess_spot(chain)
        state, spot_regimes = replace(state, log_spot=guess), (regime,)
    if state.paid[-1] >= MOST_PAID:
        raise InputError(
            f"The dividends to {chain.timeline.label(expiries[-1])} are worth {state.paid[-1]:.0%} of the spot. "
            "Give them in cash for one share, in the unit of the strikes."
        )
    centre = log_spot if chain.spot else state.log_spot
    is_unplaced = bool(_may_pay_dividends(chain) and chain.table.american.any())
    problem = CarryProblem(
        prior,
        centre,
        spot_regimes,
        rate_regimes,
        _borrow_regimes(chain, prior),
        stated,
        has_unplaced_dividends=is_unplaced,
    )
    if chain.table.are_prices and not has_stated and len(pairs) < MANY_PAIRS:
        vol = float(np.median(rough_vols(chain.table, chain.ledger.in_use, state)))
        problem = _with_late_spot(problem, vol) if chain.spot else problem
        problem = for_unpaired_stock(problem, vol) if chain.may_be_stock and not len(pairs) else problem
    return problem, state.through(stated)


def _estimate(chain: Chain, pairs: Pairs, expiries: Floats, prior: CarryPrior, carried: Carried | None) -> Solution:
    if carried is None:
        problem, state = _start(chain, pairs, expiries, prior)
    else:
        stated = np.log(_stated(chain, chain.table.forward, expiries))
        problem, state = carried_start(carried, expiries, stated, _stated_rates(chain, expiries), prior)
        if chain.spot and not len(pairs):
            check_spot(chain, chain.spot)
    is_settled = np.isfinite(problem.stated_log_forwards).all() and not problem.rate_regimes[0].std
    in_use = chain.ledger.in_use & (not is_settled or not chain.exercise_is_known)
    probed = pairs.take(in_use[pairs.call])

    def solved(problem: CarryProblem) -> Solution:
        probes = Probes.of(chain.table, in_use, probed, state, prior)
        solution = solve(problem, probes, state, SLACKS if probes.has_twin.any() else SLOWER_SLACKS)
        solution = from_usual_carry(problem, restarted(problem, solution))
        # Which quotes are in the money, and the vols of those with no twin, depend on the forwards.
        for discount in () if solution.probes.has_twin.all() else (1.0, prior.lone_discount):
            problem = replace(problem, lone_discount=discount)
            probes = Probes.of(chain.table, in_use, probed, solution.state, prior)
            solution = solve(problem, probes, solution.state)
        if problem.has_unplaced_dividends and not len(pairs):
            solution = with_large_dividends(problem, solution, chain.table, in_use)
        # One side alone cannot tell a schedule from a steady yield, so its dividends stay in the borrow.
        shows_forwards = solution.probes.has_twin.any() or np.isfinite(problem.stated_log_forwards).any()
        is_sought = shows_forwards and carried is None and _may_pay_dividends(chain)
        return with_dividends(problem, solution) if is_sought else solution

    if not problem.has_unplaced_dividends or len(problem.rate_regimes) == 1:
        return solved(problem)
    # American parity mistakes dividends for the rate, so an unusual rate is the last explanation that is tried.
    usual = solved(replace(problem, rate_regimes=problem.rate_regimes[:-1]))
    return usual if usual.is_within_noise else max(usual, solved(problem), key=lambda one: one.log_evidence)


def _in_style(chain: Chain, *, american: bool) -> Chain:
    return replace(chain, table=replace(chain.table, american=np.full(len(chain), american)))


def _explains_better(one: Solution, other: Solution) -> bool:
    """Whether the pairs leave no doubt that the first has the right exercise style."""
    mine, theirs = (np.log1p((4 * s.misses.miss / s.misses.half_spread)[s.probes.has_twin] ** 2) for s in (one, other))
    gain = min(len(mine), len(theirs)) * (theirs.mean() - mine.mean())
    return bool(gain > DECISIVE and theirs.mean() > DECISIVE_RATIO * mine.mean())


def _is_never_exercised(american: Probes, state: CarryState) -> bool:
    """Under such a carry, as with a rate of zero, parity holds for either style."""
    return bool((state.premiums(american.legs, american.total_vols) < american.half_spreads).all())


def _with_exercise(chain: Chain, estimate: Callable[[Chain], Solution]) -> tuple[Chain, Solution, str]:
    """Parity tests the exercise style: it overturns a presumption, and refuses a statement. With a note, if any."""
    solution, is_american = estimate(chain), bool(chain.table.american.any())
    file, agreement = chain.table.file[0], solution.within_spreads
    if not (chain.exercise_is_known or is_american):
        if agreement < EUROPEAN_AGREEMENT:
            raise InputError(
                f"{file} does not say whether its options are European or American, and put-call parity does not "
                "settle it. Pass exercise='european' or exercise='american'."
            )
        return chain, solution, "Exercise is taken as European: parity holds within the spreads."
    note = "" if chain.exercise_is_known else "Exercise is American, by the market's convention."
    is_uniform = chain.table.american.all() or not is_american
    is_in_doubt = agreement < DOUBTFUL_AGREEMENT or not chain.exercise_is_known
    if not (solution.probes.has_twin.any() and is_uniform and is_in_doubt):
        return chain, solution, note
    rival = estimate(flipped := _in_style(chain, american=not is_american))
    # A statement is refused only for a style that leaves nothing to explain.
    is_clean = not chain.exercise_is_known or rival.within_spreads >= EUROPEAN_AGREEMENT
    if not (is_clean and _explains_better(rival, solution)):
        return chain, solution, note
    if is_american and _is_never_exercised(solution.probes, rival.state):
        return chain, rival, note
    if not chain.exercise_is_known:
        return flipped, rival, "Exercise is European: put-call parity holds, as it would not for American options."
    stated, found = ("American", "European") if is_american else ("European", "American")
    raise InputError(
        f"{file} is read as {stated}, but put-call parity holds for {rival.within_spreads:.0%} of its pairs as "
        f"{found} options, and for {agreement:.0%} as {stated}. Pass exercise='{found.lower()}'."
    )


def _notes(chain: Chain, solution: Solution, has_forwards: bool, has_rates: bool) -> list[str]:
    state, notes = solution.state, []
    if solution.probes.has_twin.any():
        if implied := [name for name, is_given in (("forwards", has_forwards), ("rates", has_rates)) if not is_given]:
            notes.append(f"Put-call parity gives the {' and '.join(implied)}.")
    elif not has_forwards and chain.table.are_prices:
        notes.append("No strike has both a call and a put, so the forwards rest on the spot and on the smiles' shape.")
    elif not (has_forwards or chain.on_futures):
        dividends = "the given" if chain.carry.dividend_yield is not None or len(chain.carry.dividends) else "no"
        notes.append(f"Forwards are the spot carried at the rates, with {dividends} dividends.")
    if not has_rates and not (state.rates.rates.any() or solution.hypothesis.rate.std):
        notes.append("No rate is given or can be implied, so it is zero.")
    return notes


def imply_carry(chain: Chain, prior: CarryPrior, carried: Carried | None = None) -> tuple[Chain, Carry, list[str]]:
    """The chain with its exercise style settled, its carry, and notes on what was assumed."""
    expiries = np.union1d(chain.table.expiry[chain.ledger.in_use], carried.expiries if carried else [])
    pairs = Pairs.of(chain.table, chain.ledger.in_use, expiries)
    rates = _stated_rates(chain, expiries)
    if not chain.on_futures:
        rate = float(rates.rate(expiries).mean()) if rates else prior.rate
        pairs = uncontradicted(pairs, chain.table, chain.ledger.in_use, rate)
    chain, solution, exercise_note = _with_exercise(chain, lambda one: _estimate(one, pairs, expiries, prior, carried))
    state, factor = solution.state, solution.posterior.factor_about(solution.state.vector)
    if np.linalg.norm(state.channels.times(factor, FORWARD)[0]) > UNKNOWN_FORWARD and not len(pairs):
        raise _no_forward(chain)
    has_forwards = np.isfinite(_stated(chain, chain.table.forward, expiries)).all()
    notes = [exercise_note] if exercise_note else []
    notes += [] if carried else _notes(chain, solution, bool(has_forwards), bool(rates and rates.is_firm))
    if not solution.converged:
        notes.append("The search for the forwards stopped short.")
    return chain, Carry(state, solution.posterior, factor, np.zeros(factor.shape[1]), chain.spot), notes
