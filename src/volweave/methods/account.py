"""The account of a fit: what was used, how well it is matched, and what looked wrong. Plain data throughout."""

from typing import Any

import numpy as np

from volweave.arbitrage.quoted import Violations, find_violations
from volweave.market.observations import Observations
from volweave.market.vols import Market
from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.reasons import STALE, Reason, is_used

NAMED = 8  # quotes or trades of each kind that the account names
CONTRADICTED = (*STALE, Reason.TOO_LOW, Reason.TOO_HIGH, Reason.IMPLAUSIBLE, Reason.REMOTE)
POOR_SHARE, POOR_RMSE = 0.9, 0.01


def is_inside(vol: Floats, low: Floats, high: Floats) -> Bools:
    """A locked market is met to within a hundredth of a vol point."""
    give = 1e-4 * (low == high)
    return ~(vol < low - give) & ~(vol > high + give)


def name_quote(market: Market, row: int) -> str:
    if row < 0:
        return "the forward"
    quotes = market.quotes
    kind = {1.0: " call", -1.0: " put"}.get(quotes.sign[row], "")
    return f"{market.chain.timeline.label(quotes.expiry[row])} {quotes.strike[row]:.8g}{kind} (row {quotes.row[row]})"


def describe_trades(market: Market, trades: Violations, most: int | None = None) -> list[dict[str, Any]]:
    """The most profitable first, with profits in the quotes' currency."""
    profits = trades.profit * (market.quotes.forward * market.quotes.discount)[trades.sold]
    described = []
    for i in np.argsort(-profits, kind="stable")[:most]:
        bought = [trades.bought_below[i]]
        if trades.bought_above[i] >= 0:
            bought.append(trades.bought_above[i])
        is_butterfly = len(bought) == 2 and bought[0] >= 0
        described.append(
            {
                "kind": "calendar" if trades.is_calendar[i] else "butterfly" if is_butterfly else "vertical",
                "sell": name_quote(market, trades.sold[i]),
                "buy": [name_quote(market, row) for row in bought],
                "profit": float(profits[i]),
            }
        )
    return described


def _quality(quotes: Observations, fitted: Floats, rejected: int) -> dict[str, Any]:
    has_spread, miss = np.isfinite(quotes.low + quotes.high), fitted - quotes.vol
    inside = float(is_inside(fitted, quotes.low, quotes.high)[has_spread].mean()) if has_spread.any() else None
    rmse = float(np.sqrt(np.mean(miss**2)))
    is_poor = rmse > POOR_RMSE if inside is None or not (quotes.high > quotes.low).any() else inside < POOR_SHARE
    return {
        "inside_bid_ask": inside,
        "rmse": rmse,
        "largest_miss": float(np.abs(miss).max()),
        "is_poor": is_poor or rejected > len(quotes),
    }


def write_account(market: Market, kept: Observations, fitted: Floats, *, calendar_order: bool) -> dict[str, Any]:
    """`fitted` is the surface's vol at each of the `kept` quotes."""
    reasons, counts = np.unique(market.quotes.reason, return_counts=True)
    tradable = find_violations(market.observations, tradable=True, calendar_order=calendar_order)
    (outliers,) = np.nonzero(np.isin(market.quotes.reason, STALE))
    return {
        "underlying": market.chain.underlying,
        "exercise": "american" if market.quotes.american.any() else "european",
        "quotes": len(market.quotes),
        "used": int(is_used(market.quotes.reason).sum()),
        "reasons": {Reason(code).text: count for code, count in zip(reasons.tolist(), counts.tolist(), strict=True)},
        "outliers": [name_quote(market, row) for row in outliers[:NAMED]],
        **_quality(kept, fitted, int(np.isin(market.quotes.reason, CONTRADICTED).sum())),
        "quoted_arbitrage": {"count": len(tradable.sold), "largest": describe_trades(market, tradable, 3)},
    }
