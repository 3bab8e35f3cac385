"""The carry's estimate, as the plain data that a surface keeps."""

import numpy as np

from volweave.market.carry.estimate import Carry
from volweave.market.carry.prior import CarryPrior
from volweave.market.carry.state import DISCOUNT, FORWARD
from volweave.market.market import Market
from volweave.surface.inferred import CarryErrors, Dividend

UNSURE_RATE = 0.015
WINDOW = 2.5  # standard deviations on each side of an ex-date
# The lattice's premiums are not the market's, which limits what is known of an ex-date and, over the spot, an amount.
LEAST_WINDOW, LEAST_AMOUNT_ERROR = 1.5 / 365, 2e-4
AMOUNT_DRIFT = 0.03  # of an amount, a year: later ones are harder to tell from the rate and the borrow
LATTICE_STEP = 0.025  # of the time to an ex-date, within which the lattice cannot place it


def carry_errors(carry: Carry, prior: CarryPrior) -> CarryErrors:
    state = carry.state
    of_forward, of_discount = (state.channels.times(carry.factor, channel) for channel in (FORWARD, DISCOUNT))
    at_once = of_forward[0] if state.on_futures else carry.factor[0]
    borrowed = -state.expiries * state.base_rates.std(state.expiries) * state.base_rates.is_firm
    return CarryErrors(
        np.append(0.0, state.expiries),
        np.pad(np.vstack([at_once, of_forward]), ((0, 0), (0, 1))),
        np.pad(np.column_stack([of_discount, borrowed]), ((1, 0), (0, 0))),
        prior.uneven.level_std,
    )


def carry_notes(market: Market) -> list[str]:
    chain, state, notes = market.chain, market.carry.state, []
    implied, stated = chain.quoting.undisplaced([state.curves.spot, chain.spot or np.nan])
    if chain.spot and market.carry.stated_spot is None:
        notes.append(f"The spot {stated:g} is stale or wrong, and is not used: the quotes imply {implied:.6g}.")
    elif chain.table.american.any() and not (chain.spot or chain.on_futures):
        notes.append(f"No spot is given; the forwards trace back to {implied:.6g}.")
    rate_std = np.linalg.norm(state.channels.times(market.carry.factor, DISCOUNT)[-1]) / state.expiries[-1]
    if rate_std > UNSURE_RATE:
        notes.append(f"The quotes fix the rate only to ±{rate_std:.1%}. Pass rate= if it matters.")
    return notes


def dividends(carry: Carry) -> list[Dividend]:
    state, stds = carry.state, np.linalg.norm(carry.factor, axis=1)
    stated = zip(state.stated.dividend_times.tolist(), state.stated.dividends.tolist(), strict=True)
    reach = WINDOW * stds[state.spans["dates"]] + LEAST_WINDOW + LATTICE_STEP * state.ex_dates
    earliest = np.maximum(state.ex_dates - reach, state.schedule.earliest)
    latest = np.minimum(state.ex_dates + reach, state.schedule.latest)
    least_errors = LEAST_AMOUNT_ERROR * np.exp(state.log_spot) + AMOUNT_DRIFT * state.amounts * state.ex_dates
    amount_stds = np.hypot(stds[state.spans["amounts"]], least_errors)
    inferred = np.column_stack([earliest, latest, state.amounts, amount_stds]).tolist()
    return [
        *(Dividend(when, when, amount, 0.0, declared=True) for when, amount in stated),
        *(Dividend(first, last, amount, std, declared=False) for first, last, amount, std in inferred),
    ]
