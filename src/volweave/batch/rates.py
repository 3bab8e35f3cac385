"""What the names of one day know of the interest rate, pooled into a prior for each of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from volweave.batch.splitting import UNDATED, Piece
from volweave.market.carry.pairs import Pairs
from volweave.market.carry.prior import CarryPrior
from volweave.market.carry.state import DISCOUNT
from volweave.market.contradictions import check_stated
from volweave.market.forwards import imply_carry
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.quotes.chain import Chain, RateCurve
from volweave.quotes.products import is_currency_pair

type NameAndDay = tuple[str, str]

TENORS = np.array([1 / 12, 0.25, 0.5, 1, 2, 5])
ONE_CURRENCY = ("us", "india", "japan")  # Eurex lists in several, and "utc" is anywhere
SHARP, VAGUE = 0.001, 0.01  # standard deviations of a rate that needs no help, and of one that is largely the default
PANEL = 32  # American names of a day and venue; their mean is within a few basis points of that of all the names
FEWEST_TELLING = 24  # names; failing that, as many again are asked
OUTLIER = 3.0  # standard deviations
_MAD_TO_STD = 1.4826
_PRIOR = CarryPrior()
# A name of unknown venue is read as New York's, but BHP.AX and "BHP AU" are not priced in dollars. BRK.B is.
_LISTED_ABROAD = re.compile(r"\.([A-Z]{2,3}|[FLTV])$| (?!US\b)[A-Z]{2}\b")


class Evidence(NamedTuple):
    """One chain's own zero rates, at those of TENORS that its expiries reach, and always at the first.

    It has none if the name was not asked.
    """

    venue: str
    rates: list[float]
    stds: list[float]


def may_share(name: str, chain: Chain) -> bool:
    """Whether the chain's rate is left to its prices, and is that of its venue's currency."""
    venue = chain.timeline.venue_name
    is_other = chain.on_futures or is_currency_pair(name) or (venue == "us" and _LISTED_ABROAD.search(name))
    is_stated = chain.carry.rates or (chain.table.discount > 0).any()
    if venue not in ONE_CURRENCY or not chain.table.are_prices or is_other or is_stated:
        return False
    # Beside stated forwards only pairs bear on the rate. Without any, prices are read as they were given.
    table, in_use = chain.table, chain.ledger.in_use
    return not (table.forward > 0).any() or len(Pairs.of(table, in_use, np.unique(table.expiry[in_use]))) > 0


def own_evidence(chain: Chain) -> Evidence | None:
    """None if nothing in the chain depends on the rate."""
    with one_thread():
        check_stated(chain)
        _, carry, _ = imply_carry(chain, _PRIOR)
        years = carry.state.expiries
        stds = np.linalg.norm(carry.state.channels.times(carry.factor, DISCOUNT), axis=1) / years
    tenors = TENORS[: max(int(np.searchsorted(TENORS, years[-1], "right")), 1)]
    rates, stds = carry.state.rates.rate(tenors), np.interp(tenors, years, stds)
    return Evidence(chain.timeline.venue_name, rates.tolist(), stds.tolist()) if stds.all() else None


def survey(
    days: Iterable[list[Piece]], ask: Callable[[list[list[Piece]]], Mapping[NameAndDay, Evidence]]
) -> dict[NameAndDay, Evidence]:
    """Evidence from enough names of each day and venue.

    European names are all asked, as they tell most and cost little. An American name's answer costs a third of its
    fit, so only a panel of the largest is asked.
    """
    groups = defaultdict(list)
    for day in sorted(days, key=lambda day: (day[0].is_american, -sum(piece.rows for piece in day), day[0].name)):
        if day[0].day != UNDATED and day[0].venue in ONE_CURRENCY:
            groups[day[0].day, day[0].venue].append(day)
    # Each turn is a group, with the start and the end of the names in it that are asked next.
    turns = [(one, 0, sum(not day[0].is_american for day in one) + PANEL) for one in groups.values() if len(one) > 1]
    found: dict[NameAndDay, Evidence] = {}
    while turns:
        found |= ask([day for group, start, end in turns for day in group[start:end]])
        unfinished, turns = [(group, end) for group, _, end in turns if end < len(group)], []
        for group, end in unfinished:
            answers = [found.get((day[0].name, day[0].day)) for day in group[:end]]
            if sum(min(one.stds) < VAGUE for one in answers if one) < FEWEST_TELLING:
                turns.append((group, end, 2 * end))
            else:
                found |= {(day[0].name, day[0].day): Evidence(day[0].venue, [], []) for day in group[end:]}
    return found


def _of_the_others(rates: Floats, stds: Floats) -> tuple[Floats, Floats]:
    """At one tenor, for each name: the others' mean rate, without outliers, and its doubt. NaN if they tell nothing."""
    variances, tells = stds**2 + _PRIOR.rate_spread**2, stds < VAGUE
    if not tells.any():
        return np.full(len(rates), np.nan), np.full(len(rates), np.nan)

    def median(values: Floats) -> float:
        return float(np.quantile(values[tells], 0.5, weights=1 / variances[tells], method="inverted_cdf"))

    misses = np.abs(rates - median(rates))
    scatter = max((_MAD_TO_STD * median(misses)) ** 2 - median(variances), 0)  # that their own doubts do not explain
    counts = tells & (misses**2 < OUTLIER**2 * (variances + scatter))
    weights, weighted = np.where(counts, 1 / variances, 0), np.where(counts, rates / variances, 0)
    has_others = counts.sum() - counts > 0
    total = np.where(has_others, weights.sum() - weights, np.nan)
    return (weighted.sum() - weighted) / total, np.sqrt(1 / total + scatter)


def _curve(rates: Floats, stds: Floats) -> RateCurve:
    """Flat beyond the tenors that are known, and less sure with each step from them."""
    (known,) = np.nonzero(np.isfinite(rates))
    steps = np.abs(np.arange(len(TENORS))[:, None] - known).min(axis=1)
    rates, stds = (np.interp(TENORS, TENORS[known], values[known]) for values in (rates, stds))
    # To the basis point, so that a small change in one name seldom makes a rerun fit the others again.
    return RateCurve(TENORS, rates.round(4), np.sqrt(stds**2 + steps * _PRIOR.rate_drift**2).round(4), is_firm=False)


def _priors(group: list[Evidence]) -> Iterator[RateCurve | None]:
    rates, stds, pooled, pooled_stds = np.full((4, len(group), len(TENORS)), np.nan)
    for at, one in enumerate(group):
        rates[at, : len(one.rates)], stds[at, : len(one.stds)] = one.rates, one.stds
    for at in range(len(TENORS)):
        pooled[:, at], pooled_stds[:, at] = _of_the_others(rates[:, at], stds[:, at])
    disagrees = (rates - pooled) ** 2 > OUTLIER**2 * (stds**2 + pooled_stds**2 + _PRIOR.rate_spread**2)
    is_helped = np.isfinite(pooled).any(axis=1) & ~(disagrees | (stds < SHARP)).any(axis=1)
    unasked = None  # they all get one curve, so that memory stays flat
    for at, one in enumerate(group):
        if not is_helped[at]:
            yield None
        elif one.rates:
            yield _curve(pooled[at], pooled_stds[at])
        else:
            unasked = unasked or _curve(pooled[at], pooled_stds[at])
            yield unasked


def shared_rates(evidence: Mapping[NameAndDay, Evidence]) -> dict[NameAndDay, RateCurve]:
    """Each name's prior comes from the other names of its day and venue, so that its own quotes count only once."""
    groups = defaultdict(list)
    for name, day in sorted(evidence):
        groups[day, evidence[name, day].venue].append((name, day))
    return {
        key: prior
        for keys in groups.values()
        for key, prior in zip(keys, _priors([evidence[key] for key in keys]), strict=True)
        if prior
    }


def with_shared_rate(chain: Chain, prior: RateCurve) -> Chain:
    note = f"The rate starts from that of the day's other names: {prior.rate(np.ones(1))[0]:.2%} at one year."
    return replace(chain, carry=replace(chain.carry, rates=prior), notes=(*chain.notes, note))
