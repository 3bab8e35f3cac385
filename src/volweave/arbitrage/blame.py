"""Which quotes to set aside so that no expiry has a tradable arbitrage: the fewest, and of those the widest.

A set of quotes has no arbitrage if the lower convex hull of its asks lies above all its bids. So the best set is
found by dynamic programming over convex chains of asks, each edge costing the quotes whose spreads it misses.
"""

import numpy as np

from volweave.arbitrage.quoted import TOLERANCE, call_prices, find_violations
from volweave.market.observations import Observations
from volweave.numerics.arrays import Bools, Floats, Ints
from volweave.numerics.compiled import compiled, inlined

FEWEST_TO_JUDGE = 8  # quotes of an expiry
LONGEST_EDGE = 400  # quotes that one edge may span
WEIGHTS = (0.8, 1.3)  # of the widest quote and the tightest, so that any two outweigh any one
SUSPICION = 0.15  # of its weight, which the quote with most profit behind its position loses


@inlined
def _misses(line: float, bid: float, ask: float) -> bool:
    return line < bid - TOLERANCE or line > ask + TOLERANCE


@compiled
def _missed(x: Floats, bid: Floats, ask: Floats, weight: Floats, budget: float, missed: Bools) -> None:
    """Point 0 is the forward. Edges that cost over `budget` are not followed."""
    count, reach = len(x), min(len(x), LONGEST_EDGE)
    # Of the cheapest chain whose last edge ends at j and spans `back` points.
    cost, slopes, before = np.full((count, reach), np.inf), np.empty((count, reach)), np.zeros((count, reach), np.intp)
    best, end, end_back = np.inf, 0, 0
    for j in range(1, count):
        for back in range(1, min(j + 1, reach)):
            i, lost = j - back, 0.0
            slopes[j, back] = slope = (ask[j] - ask[i]) / (x[j] - x[i])
            if not slope <= 0:
                continue
            for m in range(i + 1, j):
                lost += weight[m] * _misses(ask[i] + slope * (x[m] - x[i]), bid[m], ask[m])
                if lost > budget:
                    break
            if lost > budget:
                continue
            so_far = 0.0 if i == 0 else np.inf
            for earlier in range(1, min(i + 1, reach)):
                if cost[i, earlier] < so_far and slopes[i, earlier] <= slope + TOLERANCE:
                    so_far, before[j, back] = cost[i, earlier], earlier
            cost[j, back] = so_far + lost
        back = int(np.argmin(cost[j]))
        total = cost[j, back]
        for m in range(j + 1, count):  # the hull ends flat
            total += weight[m] * _misses(ask[j], bid[m], ask[m])
        if total < best:
            best, end, end_back = total, j, back
    for m in range(end + 1, count if end else 0):
        missed[m] = _misses(ask[end], bid[m], ask[m])
    while end > 0:
        start = end - end_back
        for m in range(start + 1, end):
            missed[m] = _misses(ask[start] + slopes[end, end_back] * (x[m] - x[start]), bid[m], ask[m])
        end, end_back = start, before[end, end_back]


def irreconcilable(quotes: Observations) -> Ints:
    """The rows to set aside. Where there are few quotes or no spreads, none can be blamed."""
    quotes = quotes.take(quotes.low < quotes.high)
    _, slot, counts = np.unique(quotes.expiry, return_inverse=True, return_counts=True)
    quotes, found = quotes.take(counts[slot] >= FEWEST_TO_JUDGE), [quotes.rows[:0]]
    if not len(quotes):
        return found[0]
    trades = find_violations(quotes, tradable=True, calendar_order=False)
    legs = np.r_[trades.sold, trades.bought_below, trades.bought_above]
    positions = np.r_[np.ones(len(trades.sold)), 1 - trades.share_above, trades.share_above]
    profits = np.bincount(legs + 1, np.tile(trades.profit, 3) * positions, quotes.rows.max() + 2)[1:]
    is_sold = np.bincount(trades.sold, minlength=len(profits)) > 0
    for smile in quotes.slices():
        if not is_sold[smile.rows].any():
            continue
        weight = np.clip((np.median(smile.half_spread) / smile.half_spread) ** 0.15, *WEIGHTS)
        weight *= 1 - SUSPICION * profits[smile.rows] / profits[smile.rows].max()
        bid, ask = (np.append(1.0, call_prices(smile, side)) for side in (smile.low, smile.high))
        missed, budget = np.zeros(len(bid), bool), weight[is_sold[smile.rows]].sum()  # dropping those always works
        _missed(np.append(0.0, np.exp(smile.k)), bid, ask, np.append(0.0, weight), budget + 1e-9, missed)
        found.append(smile.rows[missed[1:]])
    return np.concatenate(found)
