"""How a fit went: what was used, how well it is matched, and what looked wrong."""

from dataclasses import dataclass

import numpy as np

from volweave.arbitrage.quoted import Violations, find_violations
from volweave.market.market import Market
from volweave.market.observations import Observations
from volweave.models.estimate import Details, Estimate
from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.ledger import STALE, Reason
from volweave.surface.data import SurfaceData
from volweave.surface.spline import VarianceSpline

NAMED = 8  # quotes or trades of each kind that are named
CONTRADICTED = (*STALE, Reason.TOO_LOW, Reason.TOO_HIGH, Reason.IMPLAUSIBLE, Reason.REMOTE)
POOR_SHARE, POOR_RMSE = 0.9, 0.01


@dataclass(frozen=True)
class Trade:
    """An arbitrage among the quotes. The profit is in their currency, for one option sold."""

    kind: str  # "vertical", "butterfly" or "calendar"
    sell: str
    buy: list[str]
    profit: float


@dataclass(frozen=True)
class QuotedArbitrage:
    count: int
    largest: list[Trade]


@dataclass(frozen=True)
class ProjectionMoves:
    """How far the projection moved the model's vols at the quotes."""

    largest_move: float
    rms_move: float


@dataclass(frozen=True)
class Diagnostics:
    """The field names are the keys of `summary().to_dict()`."""

    method: str
    underlying: str | None
    exercise: str
    quotes: int
    used: int
    reasons: dict[str, int]
    outliers: list[str]
    inside_bid_ask: float | None  # None where no quote has a spread
    rmse: float
    largest_miss: float
    is_poor: bool
    quoted_arbitrage: QuotedArbitrage
    projection: ProjectionMoves | None
    model: Details
    notes: list[str]


def is_inside(vol: Floats, low: Floats, high: Floats) -> Bools:
    """A locked market is met to within a hundredth of a vol point."""
    give = 1e-4 * (low == high)
    return ~(vol < low - give) & ~(vol > high + give)


def name_quote(market: Market, row: int) -> str:
    if row < 0:
        return "the forward"
    quotes = market.chain.table
    kind = {1.0: " call", -1.0: " put"}.get(quotes.sign[row], "")
    return f"{market.chain.timeline.label(quotes.expiry[row])} {quotes.strike[row]:.8g}{kind} (row {quotes.row[row]})"


def describe_trades(market: Market, trades: Violations, most: int | None = None) -> list[Trade]:
    """The most profitable first, with profits in the quotes' currency."""
    profits = trades.profit * market.curves.discounted_forward(market.chain.table.expiry[trades.sold])
    described = []
    for i in np.argsort(-profits, kind="stable")[:most]:
        bought = [trades.bought_below[i]]
        if trades.bought_above[i] >= 0:
            bought.append(trades.bought_above[i])
        is_butterfly = len(bought) == 2 and bought[0] >= 0
        kind = "calendar" if trades.is_calendar[i] else "butterfly" if is_butterfly else "vertical"
        legs = [name_quote(market, row) for row in bought]
        described.append(Trade(kind, name_quote(market, trades.sold[i]), legs, float(profits[i])))
    return described


def diagnose(
    method: str, estimate: Estimate, market: Market, kept: Observations, surface: SurfaceData, notes: list[str]
) -> Diagnostics:
    """`kept` are the two-sided quotes that the surface was fitted to."""
    fitted, ledger = surface.vol(kept.k, kept.expiry), market.ledger
    has_spread, miss = np.isfinite(kept.low + kept.high), fitted - kept.vol
    inside = float(is_inside(fitted, kept.low, kept.high)[has_spread].mean()) if has_spread.any() else None
    rmse = float(np.sqrt(np.mean(miss**2)))
    is_missed = rmse > POOR_RMSE if inside is None or not (kept.high > kept.low).any() else inside < POOR_SHARE
    moves = fitted - estimate.vol(kept.k, kept.expiry)
    projection = ProjectionMoves(float(np.abs(moves).max()), float(np.sqrt(np.mean(moves**2))))
    tradable = find_violations(market.quoted, tradable=True, calendar_order=surface.calendar_order)
    return Diagnostics(
        method=method,
        underlying=market.chain.underlying,
        exercise="american" if market.chain.table.american.any() else "european",
        quotes=len(market.chain),
        used=int(ledger.in_use.sum()),
        reasons=ledger.counts(),
        outliers=[name_quote(market, row) for row in np.flatnonzero(ledger.has(*STALE))[:NAMED]],
        inside_bid_ask=inside,
        rmse=rmse,
        largest_miss=float(np.abs(miss).max()),
        is_poor=is_missed or int(ledger.has(*CONTRADICTED).sum()) > len(kept),
        quoted_arbitrage=QuotedArbitrage(len(tradable.sold), describe_trades(market, tradable, 3)),
        projection=projection if isinstance(surface.variance, VarianceSpline) else None,
        model=estimate.details,
        notes=notes,
    )
