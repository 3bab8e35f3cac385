"""Static arbitrage among the quotes themselves.

Every quote becomes an undiscounted call price over the forward. What can be bought bounds every other call from
above: by the lower convex hull of the asks at its own expiry, and at the next. A bid above that bound is an arbitrage.
"""

from typing import NamedTuple

import numpy as np

from volweave.formulas.black import black
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Ints, slots_of
from volweave.numerics.compiled import compiled

TOLERANCE = 1e-8  # of the forward
GROSS_FALL = 0.8  # of total variance, from one expiry to the next


class Violations(NamedTuple):
    """One entry per trade. Legs are rows of the chain; -1 stands for the forward itself, or for no leg."""

    is_calendar: np.ndarray
    sold: Ints
    bought_below: Ints
    bought_above: Ints
    share_above: Floats  # of the one option bought in all
    profit: Floats  # over the discounted forward


def call_prices(quotes: Observations, vol: Floats) -> Floats:
    return black(quotes.k, vol * np.sqrt(quotes.expiry), 1.0)


@compiled
def _hulls(order: Ints, x: Floats, price: Floats) -> Ints:
    """The points on each expiry's falling, convex lower hull. In `order`, each starts with its forward, at x = 0."""
    hull, count = np.empty(len(order), np.intp), 0
    for new in order:
        if x[new] > 0:
            if x[new] == x[hull[count - 1]] or not price[new] <= price[hull[count - 1]]:
                continue
            while x[hull[count - 1]] > 0:
                before, last = hull[count - 2], hull[count - 1]
                slope = (price[last] - price[before]) / (x[last] - x[before])
                if price[new] >= price[last] + slope * (x[new] - x[last]):
                    break
                count -= 1
        hull[count] = new
        count += 1
    return hull[:count]


def find_violations(quotes: Observations, *, tradable: bool, calendar_order: bool) -> Violations:
    """Sell at the bid and buy at the ask if `tradable` and there is a spread, else both at the mid."""
    is_bare = np.isnan(quotes.low) & np.isnan(quotes.high) | (not tradable)
    bid, ask = (call_prices(quotes, np.where(is_bare, quotes.vol, side)) for side in (quotes.low, quotes.high))
    expiries, slot = slots_of(quotes.expiry)
    forwards, ratio = np.ones(len(expiries)), np.exp(quotes.k)
    x, ask, rows = (
        np.append(0 * forwards, ratio),
        np.append(forwards, ask),
        np.append(-forwards.astype(int), quotes.rows),
    )
    slots = np.append(np.arange(len(expiries)), slot)
    place = slots + x / (1 + x)  # sorts by expiry, then by strike
    (offered,) = np.nonzero(np.isfinite(ask))  # quotes at one strike come cheapest first
    hull, found = _hulls(offered[place[offered].argsort(kind="stable")], x, ask), []
    for ahead in range(1 + calendar_order):
        at = np.searchsorted(place[hull], slot + ahead + ratio / (1 + ratio), side="right")
        below, above = hull[at - 1], hull[np.minimum(at, len(hull) - 1)]
        has_above = (x[above] > ratio) & (ratio > x[below]) & (slots[above] == slots[below])
        share = np.where(has_above, ratio - x[below], 0) / np.where(has_above, x[above] - x[below], 1)
        profit = bid - (ask[below] + share * (ask[above] - ask[below]))
        hit = (profit > TOLERANCE) & (slot + ahead < len(expiries))
        legs = (quotes.rows, rows[below], np.where(has_above, rows[above], -1), share, profit)
        found.append([np.full(hit.sum(), bool(ahead)), *(leg[hit] for leg in legs)])
    return Violations(*map(np.concatenate, zip(*found, strict=True)))


def calendar_clash(quotes: Observations) -> tuple[Floats, int] | None:
    """The first two neighbouring expiries that are grossly out of calendar order, and which of them is the odder."""
    expiries, quoted = quotes.coverage.expiries, quotes.with_vol
    level = np.log([np.interp(0, one.k, one.vol) for one in quoted.slices()])
    if not (falls := np.diff(2 * level + np.log(expiries)) < np.log(GROSS_FALL)).any():
        return None
    trades, slot = find_violations(quotes, tradable=True, calendar_order=True), np.searchsorted(expiries, quoted.expiry)
    is_sold = np.isin(quoted.rows, trades.sold[trades.is_calendar])
    (clashes,) = np.nonzero(falls & (np.bincount(slot, is_sold) > np.bincount(slot) / 2)[:-1])
    if not len(clashes):
        return None
    pair = clashes[0] + np.arange(2)
    around = np.append(level[: pair[0]][-2:], level[pair[1] + 1 :][:2])
    return expiries[pair], int(np.abs(level[pair] - np.median(around)).argmax()) if len(around) else 0
