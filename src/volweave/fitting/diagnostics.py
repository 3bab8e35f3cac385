"""How a fit went: what was used, how well it is matched, and what looked wrong."""

from dataclasses import dataclass

import numpy as np

from volweave.arbitrage.quoted import Violations, find_violations
from volweave.market.market import Market
from volweave.models.estimate import Details, Estimate
from volweave.numerics.arrays import Bools
from volweave.quotes.chain import Chain
from volweave.quotes.ledger import STALE, Reason
from volweave.quotes.screening import shares_a_strike
from volweave.surface.data import SurfaceData
from volweave.surface.spline import VarianceSpline

NAMED = 8  # quotes or trades of each kind that are named
UNPRICED = (Reason.TOO_LOW, Reason.TOO_HIGH, Reason.IMPLAUSIBLE, Reason.REMOTE)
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


def name_quote(chain: Chain, row: int) -> str:
    if row < 0:
        return "the forward"
    quotes = chain.table
    kind = {1.0: " call", -1.0: " put"}.get(quotes.sign[row], "")
    strike = chain.quoting.undisplaced(quotes.strike[row])
    return f"{chain.timeline.label(quotes.expiry[row])} {strike:.8g}{kind} (row {quotes.row[row]})"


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
        legs = [name_quote(market.chain, row) for row in bought]
        described.append(Trade(kind, name_quote(market.chain, trades.sold[i]), legs, float(profits[i])))
    return described


def judged(market: Market) -> Bools:
    """The live, two-sided quotes that the surface answers for: those fitted, and those that it set aside.

    A price with no vol counts unless the other option at its strike is fitted.
    """
    quotes, ledger = market.chain.table, market.ledger
    is_unpriced = ledger.has(*UNPRICED) & np.isfinite(quotes.bid + quotes.ask)
    if is_unpriced.any():
        is_unpriced &= ~shares_a_strike(quotes, ledger.in_use)
    return ledger.has(Reason.FITTED, *STALE) & np.isfinite(market.vols.bid + market.vols.ask) | is_unpriced


def _share_inside(market: Market, surface: SurfaceData) -> float | None:
    (rows,) = np.nonzero(judged(market))
    vols, is_priced = market.vols.take(rows), ~market.ledger.has(*UNPRICED)[rows]
    is_inside = vols.admit(surface.vol(vols.k, market.chain.table.expiry[rows])) & is_priced
    return float(is_inside.mean()) if is_priced.any() else None


def diagnose(method: str, estimate: Estimate, market: Market, surface: SurfaceData, notes: list[str]) -> Diagnostics:
    kept, ledger, inside = market.observations.with_vol, market.ledger, _share_inside(market, surface)
    fitted = surface.vol(kept.k, kept.expiry)
    miss = fitted - kept.vol
    rmse = float(np.sqrt(np.mean(miss**2)))
    if inside is not None and (kept.high > kept.low).any():
        is_missed = inside < POOR_SHARE
    else:
        is_missed = float(np.sqrt(np.mean(np.maximum(np.abs(miss) - market.vols.tick[kept.rows], 0) ** 2))) > POOR_RMSE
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
        outliers=[name_quote(market.chain, row) for row in np.flatnonzero(ledger.has(*STALE))[:NAMED]],
        inside_bid_ask=inside,
        rmse=rmse,
        largest_miss=float(np.abs(miss).max()),
        is_poor=is_missed or int(ledger.has(*STALE, *UNPRICED).sum()) > len(kept),
        quoted_arbitrage=QuotedArbitrage(len(tradable.sold), describe_trades(market, tradable, 3)),
        projection=projection if isinstance(surface.variance, VarianceSpline) else None,
        model=estimate.details,
        notes=notes,
    )
