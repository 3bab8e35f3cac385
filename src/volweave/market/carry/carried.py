"""An earlier surface's carry as the prior for today's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from volweave.market.carry.prior import CarryPrior, Regime
from volweave.market.carry.solver import CarryProblem
from volweave.market.carry.state import FORWARD, NO_SCHEDULE, RATE_KNOTS, CarryState
from volweave.market.curves import Curves
from volweave.numerics.arrays import Floats, qr_triangle
from volweave.quotes.chain import RateCurve, StatedCarry


@dataclass(frozen=True, eq=False)
class Carried:
    """Times count from now."""

    curves: Curves  # from the spot that the quotes are expected to imply
    expiries: Floats
    errors: Callable[[Floats], tuple[Floats, Floats]]  # loadings of ln F and ln D at any times, on the same factors
    spot_regimes: tuple[Regime, ...]  # of the spot's own error, which those leave out
    has_firm_rates: bool  # the user stated them
    is_rate_like: bool


def _factor(state: CarryState, of_forward: Floats, at_knots: Floats) -> Floats:
    """Of the covariance of the state's parameters. The loadings are at time zero and at each expiry."""
    spans, factor = state.spans, np.zeros((len(state.vector), of_forward.shape[1]))
    factor[0], factor[spans["rates"]] = of_forward[0], at_knots
    factor[spans["borrow"]] = state.channels.times(factor, FORWARD) - of_forward[1:]
    return factor


def carried_start(
    carried: Carried, expiries: Floats, stated_log_forwards: Floats, stated_rates: RateCurve | None, prior: CarryPrior
) -> tuple[CarryProblem, CarryState]:
    """The dividends are taken as given. Their doubt is a part of the forwards'."""
    curves, knots = carried.curves, RATE_KNOTS[: np.searchsorted(RATE_KNOTS, expiries[-1]) + 1]
    rates = curves.zero_rates()
    dividends = StatedCarry(rates, None, curves.dividend_times, curves.dividends, declares_dividends=True)
    state = CarryState(
        expiries, dividends, rates, curves.on_futures, NO_SCHEDULE, curves.log_forward[0], 0 * expiries, 0 * knots,
        *np.empty((2, 0)),
    ).through(curves.log_forward_at(expiries))  # fmt: skip
    state = replace(state, is_rate_like=carried.is_rate_like)
    before, is_firm = state.log_forwards, carried.has_firm_rates
    if stated_rates and stated_rates.is_firm:  # they move the forwards only if those rested on stated ones before
        state = replace(state, base_rates=stated_rates)
        state, is_firm = state if is_firm else state.through(before), True
    of_forward, _ = carried.errors(np.append(0.0, expiries))
    knots = knots.clip(expiries[0], expiries[-1])
    factor = _factor(state, of_forward, -carried.errors(knots)[1] / knots[:, None] * (not is_firm))
    disagreement = np.zeros(len(factor))
    disagreement[state.spans["borrow"]] = state.log_forwards - before
    problem = CarryProblem(
        prior,
        state.log_spot,
        carried.spot_regimes,
        (Regime(1.0, 0.0),) if is_firm else prior.carried_rate_regimes,
        prior.carried_borrow_regimes,
        stated_log_forwards,
        borrow=state.borrow,
        known_factor=qr_triangle(np.column_stack([factor, disagreement]).T).T,
    )
    return problem, state.through(stated_log_forwards)
