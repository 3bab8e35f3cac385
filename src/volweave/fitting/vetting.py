"""Which observations a fit goes on with, once other quotes or the model contradict some."""

from dataclasses import replace
from itertools import count

import numpy as np

from volweave.arbitrage.quoted import calendar_clash, irreconcilable
from volweave.errors import InputError
from volweave.market.observations import Observations
from volweave.market.vols import Market
from volweave.numerics.arrays import Ints
from volweave.quotes.reasons import Reason, is_used
from volweave.surface.band import Band
from volweave.surface.total_variance import Predictor

STALE_BOUND_STDS, STALE_BOUND_MISS = 4.5, 0.05  # a one-sided quote broken by both is an outlier


def set_aside(market: Market, rows: Ints, reason: Reason) -> Market:
    """The observations stay as they were quoted; only the reasons change."""
    reasons = market.quotes.reason.copy()
    reasons[rows] = reason
    return replace(market, quotes=replace(market.quotes, reason=reasons))


def in_use(market: Market) -> Observations:
    return market.observations.take(is_used(market.quotes.reason[market.observations.rows]))


def _in_calendar_order(market: Market) -> Market:
    """Without whole expiries that are grossly out of order. They must be the fewer, or the rest could be at fault."""
    quoted = len(in_use(market).coverage.expiries)
    for removed in count(1):
        if (clash := calendar_clash(in_use(market))) is None:
            break
        pair, odder = clash
        if 2 * removed >= quoted:
            first, second = map(market.chain.timeline.label, pair)
            raise InputError(
                f"Total variance falls steeply from {first} to {second}, which is a calendar arbitrage, and too few "
                "other expiries agree to tell which is wrong. Correct or drop one of them or, if they are on "
                "different futures, pass futures=True."
            )
        quotes = in_use(market)
        market = set_aside(market, quotes.rows[quotes.expiry == pair[odder]], Reason.ARBITRAGE)
    return market


def without_arbitrages(market: Market, *, calendar_order: bool) -> Market:
    market = set_aside(market, irreconcilable(market.observations), Reason.ARBITRAGE)
    return _in_calendar_order(market) if calendar_order else market


def without_stale_bounds(market: Market, model: Predictor, band: Band) -> Market:
    quotes = in_use(market)
    bounds = quotes.take(np.isnan(quotes.vol) & np.isin(quotes.expiry, band.expiries))
    if not len(bounds):
        return market
    vol = np.sqrt(model(bounds.k, bounds.expiry) / bounds.expiry)
    miss = np.fmax(np.log(vol / bounds.high), np.log(bounds.low / vol))
    is_stale = miss > STALE_BOUND_MISS + STALE_BOUND_STDS * band(bounds.k, bounds.expiry)
    return set_aside(market, bounds.rows[is_stale], Reason.OUTLIER)


def lost_expiries(market: Market) -> list[str]:
    """A note on any expiry that has no quote left."""
    lost = np.setdiff1d(market.observations.coverage.expiries, in_use(market).coverage.expiries)
    return [f"Every quote is set aside at {', '.join(map(market.chain.timeline.label, lost))}."] if len(lost) else []
