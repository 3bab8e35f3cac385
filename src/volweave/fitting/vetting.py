"""Which observations a fit goes on with, once other quotes or the model contradict some."""

from itertools import count

import numpy as np

from volweave.arbitrage.blame import irreconcilable
from volweave.arbitrage.quoted import calendar_clash
from volweave.errors import InputError
from volweave.market.market import Market
from volweave.quotes.ledger import STALE, Reason
from volweave.surface.band import Band
from volweave.surface.total_variance import Predictor

STALE_BOUND_STDS, STALE_BOUND_MISS = 4.5, 0.05  # a one-sided quote broken by both is an outlier


def _in_calendar_order(market: Market) -> Market:
    """Without whole expiries that are grossly out of order. They must be the fewer, or the rest could be at fault."""
    quoted = len(market.observations.coverage.expiries)
    for removed in count(1):
        if (clash := calendar_clash(market.observations)) is None:
            break
        pair, odder = clash
        if 2 * removed >= quoted:
            first, second = map(market.chain.timeline.label, pair)
            raise InputError(
                f"Total variance falls steeply from {first} to {second}, which is a calendar arbitrage, and too few "
                "other expiries agree to tell which is wrong. Correct or drop one of them or, if they are on "
                "different futures, pass futures=True."
            )
        quotes = market.observations
        market = market.set_aside(quotes.rows[quotes.expiry == pair[odder]], Reason.ARBITRAGE)
    return market


def without_arbitrages(market: Market, *, calendar_order: bool) -> Market:
    market = market.set_aside(irreconcilable(market.observations), Reason.ARBITRAGE)
    return _in_calendar_order(market) if calendar_order else market


def without_stale_bounds(market: Market, model: Predictor, band: Band) -> Market:
    quotes = market.observations
    bounds = quotes.take(np.isnan(quotes.vol) & np.isin(quotes.expiry, band.expiries))
    if not len(bounds):
        return market
    vol = np.sqrt(model(bounds.k, bounds.expiry) / bounds.expiry)
    miss = np.fmax(np.log(vol / bounds.high), np.log(bounds.low / vol))
    # Asks in a row that the model exceeds bear each other out, and it is the model's wing that is wrong.
    is_over, is_inner = vol > bounds.high, bounds.expiry[:-2] == bounds.expiry[2:]
    (middles,) = np.nonzero(is_over[:-2] & is_over[1:-1] & is_over[2:] & is_inner)
    miss[np.add.outer(middles, (0, 1, 2))] = 0
    is_stale = miss > STALE_BOUND_MISS + STALE_BOUND_STDS * band(bounds.k, bounds.expiry)
    return market.set_aside(bounds.rows[is_stale], Reason.OUTLIER)


def lost_expiries(market: Market) -> list[str]:
    """A note on any expiry that has no quote left."""
    if not market.ledger.has(*STALE).any():
        return []
    lost = np.setdiff1d(market.quoted.coverage.expiries, market.observations.coverage.expiries)
    return [f"Every quote is set aside at {', '.join(map(market.chain.timeline.label, lost))}."] if len(lost) else []
