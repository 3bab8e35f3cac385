"""The checks on a quote that need no model and no forward."""

from dataclasses import replace

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.chain import Quotes
from volweave.quotes.ledger import Ledger, Reason

LOWEST_VOL, HIGHEST_VOL = 1e-3, 20.0
SAME_STRIKE = 1e-9  # relative


def _at_least(values: Floats, floor: float) -> Floats:
    return np.where((values >= floor) & (values < np.inf), values, np.nan)


def strike_key(strike: Floats) -> Floats:
    """Equal for strikes that differ only by rounding."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.round(np.log(strike) / SAME_STRIKE)


def shares_a_strike(quotes: Quotes, chosen: Bools) -> Bools:
    """Whether each quote has the expiry and the strike of a chosen one."""
    place, _ = pd.factorize(quotes.expiry + 1j * strike_key(quotes.strike), use_na_sentinel=False)
    return np.bincount(place, chosen)[place] > 0


def _duplicates(quotes: Quotes, live: Bools, low: Floats, mid: Floats, high: Floats) -> Bools:
    """Repeats of a contract that are no tighter than another and add nothing.

    A rival as tight is kept. Where no repeat has both sides, the highest bid and the lowest ask are.
    """
    # Only quotes that share a cheap fingerprint can be repeats, and they are rare.
    (rows,) = np.nonzero(live)
    fingerprint = strike_key(quotes.strike[rows]) + 1e12 * quotes.expiry[rows] + 0.3 * np.nan_to_num(quotes.sign[rows])
    rows = rows[pd.Index(fingerprint).duplicated(keep=False)]
    found = np.zeros(len(quotes), bool)
    if not len(rows):
        return found
    keys = np.array([strike_key(quotes.strike[rows]), np.nan_to_num(quotes.sign[rows]), quotes.expiry[rows]])
    width, is_one_sided = np.nan_to_num(high - low, nan=np.inf)[rows], np.isnan(mid[rows])
    top = np.fmax(mid, high)[rows]
    level = np.nan_to_num(np.where(np.isnan(top), -low[rows], top))  # lone bids are negated, so the highest leads

    # Within each contract: the tightest first, then those with a mid, then lone bids, then lone asks.
    order = np.lexsort((level, is_one_sided, width, *keys))
    rows, width, is_one_sided, level = rows[order], width[order], is_one_sided[order], level[order]
    is_repeat = (np.diff(keys[:, order], prepend=np.nan) == 0).all(axis=0)
    best = np.maximum.accumulate(np.where(is_repeat, 0, np.arange(len(rows))))  # the first of each one's contract
    is_rival = (width == width[best]) & (np.diff(level, prepend=np.nan) != 0) & ~is_one_sided
    is_lowest_ask = is_one_sided[best] & (np.diff(np.sign(level), prepend=0) > 0)
    found[rows[is_repeat & ~is_rival & ~is_lowest_ask]] = True
    return found


def screen(quotes: Quotes, ledger: Ledger, *, in_prices: bool) -> tuple[Quotes, Ledger]:
    """Give reasons to the quotes that cannot be used, and turn the zeros that mean "no quote" into NaN."""
    is_complete = (quotes.strike > 0) & np.isfinite(quotes.strike) & np.isfinite(quotes.expiry)
    ledger = ledger.record(~is_complete | (in_prices & np.isnan(quotes.sign)), Reason.INCOMPLETE)
    ledger = ledger.record(quotes.expiry <= 0, Reason.EXPIRED)
    if in_prices:
        ledger = ledger.record((quotes.bid < 0) | (quotes.ask < 0) | (quotes.price < 0), Reason.NEGATIVE)
        has_market = ~(np.isnan(quotes.bid) & np.isnan(quotes.ask))
        low, high, price = (_at_least(values, 1e-300) for values in (quotes.bid, quotes.ask, quotes.price))
        quotes = replace(quotes, bid=low, ask=high, price=np.where(has_market, np.nan, price))
        mid = quotes.mid
    else:
        low, high, mid = (_at_least(values, LOWEST_VOL) for values in (quotes.bid_vol, quotes.ask_vol, quotes.vol))
        mid = np.where(np.isnan(mid), (low + high) / 2, mid)
        quotes = replace(quotes, bid_vol=low, ask_vol=high, vol=mid)
    is_empty = np.isnan(low) & np.isnan(mid) & np.isnan(high)
    ledger = ledger.record(is_empty, Reason.UNQUOTED if in_prices else Reason.MISSING_VOL)
    ledger = ledger.record(low > high, Reason.CROSSED)
    ledger = ledger.record(_duplicates(quotes, ledger.in_use, low, mid, high), Reason.DUPLICATE)
    return quotes, ledger
