"""A chain's quotes as implied vols, with the choice of which ones to fit."""

from dataclasses import dataclass, replace

import numpy as np

from volweave.errors import InputError
from volweave.formulas.black import PriceStatus, implied_total_vol
from volweave.market.american import VOL_TOLERANCE, Lattices
from volweave.market.contradictions import check_date, check_stated
from volweave.market.curves import Curves
from volweave.market.forwards import imply_curves
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Labels, group_median
from volweave.numerics.normal import pdf
from volweave.quotes.chain import Chain, Quotes
from volweave.quotes.reasons import Reason, is_used, mark, tally
from volweave.quotes.screening import HIGHEST_VOL, LOWEST_VOL, strike_key

TICKS = (0.05, 0.01, 1e-3, 1e-4)
WIDEST_MONEYNESS = 12.0  # of |ln(K/F)|
LARGEST_TOTAL_VOL = 12.0  # of vol √τ, beyond which a price cannot be told from its cap
REMOTE_GAP = 2.5  # in ln K from the money and from every other strike
_REASON_FOR = {
    PriceStatus.TOO_LOW: Reason.TOO_LOW,
    PriceStatus.TOO_HIGH: Reason.TOO_HIGH,
    PriceStatus.NO_TIME_VALUE: Reason.NO_TIME_VALUE,
}


@dataclass(frozen=True, eq=False)
class Market:
    """A chain with its curves and vols."""

    chain: Chain
    curves: Curves
    quotes: Quotes  # with forwards, discounts and vols filled in
    observations: Observations
    notes: tuple[str, ...]


def _tick(prices: Floats) -> float:
    """The grid that bare prices are rounded to, if any."""
    prices = prices[np.isfinite(prices)]
    return next((t for t in TICKS if len(prices) > 5 and np.abs(prices / t - np.round(prices / t)).max() < 1e-6), 0.0)


def _invert(quotes: Quotes, curves: Curves) -> tuple[Floats, Labels]:
    """The vols and statuses of bids, mids and asks, as three rows."""
    (rows,) = np.nonzero(is_used(quotes.reason))
    unit = quotes.forward * quotes.discount
    prices = np.concatenate([(side / unit)[rows] for side in (quotes.bid, quotes.mid, quotes.ask)])
    columns = (quotes.strike / quotes.forward, quotes.sign, quotes.expiry)
    (ratio, sign, expiry), early = (np.tile(column[rows], 3) for column in columns), np.tile(quotes.american[rows], 3)
    total_vol, status = implied_total_vol(prices, ratio, sign)
    if early.any():
        total_vol[early], status[early] = Lattices(curves, expiry[early]).implied_total_vol(
            prices[early], ratio[early], sign[early], VOL_TOLERANCE * np.sqrt(expiry[early])
        )
    vols, statuses = np.full((3, len(quotes)), np.nan), np.full((3, len(quotes)), PriceStatus.MISSING, np.int8)
    vols[:, rows], statuses[:, rows] = (total_vol / np.sqrt(expiry)).reshape(3, -1), status.reshape(3, -1)
    return vols, statuses


def _with_vols(quotes: Quotes, curves: Curves, tick: float) -> Quotes:
    (low, mid, high), (bid_status, mid_status, ask_status) = _invert(quotes, curves)
    is_bare = np.isfinite(quotes.price)
    mark(
        quotes.reason,
        np.isnan(low) & (bid_status != PriceStatus.TOO_HIGH) & (ask_status == PriceStatus.TOO_HIGH),
        Reason.TOO_WIDE,
    )
    for status, reason in _REASON_FOR.items():
        is_lost = np.isnan(low) & np.isnan(high) & ~(is_bare & np.isfinite(mid))
        worst = np.where(is_bare, mid_status, np.where(ask_status == PriceStatus.MISSING, bid_status, ask_status))
        mark(quotes.reason, is_lost & (worst == status), reason)
    at_minimum = is_bare & (quotes.price < 1.5 * tick)  # exchanges settle worthless options at one tick
    mid = np.where(is_bare | np.isfinite(low + high), mid, np.nan)
    return replace(quotes, bid_vol=low, vol=np.where(at_minimum, np.nan, mid), ask_vol=np.where(at_minimum, mid, high))


def _mark_twins(quotes: Quotes, k: Floats) -> None:
    """Of a call and a put at one strike, keep the one out of the money, unless only the other has a vol."""
    (rows,) = np.nonzero(is_used(quotes.reason) & np.isfinite(quotes.sign))
    in_money, key = (quotes.sign * k < 0) | ((k == 0) & (quotes.sign < 0)), strike_key(quotes.strike)
    # A bid-less wing is not outranked by the deep option opposite, whose vol is mostly the forward's error.
    is_weak = np.isnan(quotes.vol) & (np.isnan(quotes.ask_vol) | in_money)
    rows = rows[np.lexsort((in_money[rows], is_weak[rows], key[rows], quotes.expiry[rows]))]
    is_new = (np.diff(key[rows], prepend=np.nan) != 0) | (np.diff(quotes.expiry[rows], prepend=np.nan) != 0)
    best = rows[is_new][np.cumsum(is_new) - 1]
    quotes.reason[rows[quotes.sign[rows] != quotes.sign[best]]] = Reason.TWIN


def _mark_remote(quotes: Quotes, k: Floats) -> None:
    is_live = is_used(quotes.reason)
    reach = np.sort(np.abs(k[is_live]))
    total_vol = np.nanmedian(np.append(quotes.vol[is_live], 0)) * np.sqrt(np.abs(quotes.expiry))
    (gaps,) = np.nonzero(np.diff(reach) > REMOTE_GAP)
    edge = min(reach[gaps[0]] if len(gaps) else np.inf, WIDEST_MONEYNESS)
    mark(quotes.reason, np.abs(k) > np.maximum(edge, total_vol * (5 + total_vol / 2)), Reason.REMOTE)


def _half_spreads(quotes: Quotes, k: Floats, tick: float) -> Floats:
    """A quote with no spread takes its price's rounding, or the typical spread of the quotes that have one."""
    half, total_vol = np.nan_to_num(quotes.ask_vol - quotes.bid_vol) / 2, quotes.vol * np.sqrt(quotes.expiry)
    vega = quotes.forward * quotes.discount * pdf(total_vol / 2 - k / total_vol) * np.sqrt(quotes.expiry)
    rounding = np.nan_to_num(np.minimum(tick / np.maximum(vega, 1e-300), quotes.vol / 2))
    _, group = np.unique(quotes.expiry, return_inverse=True)
    has_spread = half > 0
    typical = group_median(half[has_spread], group[has_spread], int(group.max()) + 1)
    typical = np.nan_to_num(typical, nan=np.median(half[has_spread]) if has_spread.any() else 0.0)
    return np.where(has_spread, half, np.maximum(rounding, typical[group]))


def _nothing_usable(quotes: Quotes) -> InputError:
    has_only = set(quotes.reason.tolist())
    remedy = "Check the file's columns, units and valuation date."
    if Reason.UNQUOTED in has_only and has_only <= {Reason.UNQUOTED, Reason.EXPIRED, Reason.INCOMPLETE}:
        remedy = "There are no live quotes. Download it in trading hours, or pass use_last=True to fit last trades."
    elif np.nanmax(np.fmax(np.fmax(quotes.ask, quotes.price), 0)) < 2 and np.nanmax(np.fmax(quotes.strike, 0)) > 50:
        remedy += " If premiums are in coin, pass premium='coin'."
    elif Reason.TOO_HIGH in has_only:
        remedy += " If a crypto venue's premiums are in dollars, pass premium='cash'."
    return InputError(f"{quotes.source[0]} has no usable two-sided quote: {tally(quotes.reason)}. {remedy}")


def imply_market(chain: Chain) -> Market:
    """Find the curves, turn prices into vols, and give every quote its reason."""
    quotes, notes = replace(chain.table, reason=chain.table.reason.copy()), list(chain.notes)
    if not is_used(quotes.reason).any():
        raise _nothing_usable(quotes)
    check_stated(chain)
    curves = imply_curves(chain, notes)
    live_years = np.where(quotes.expiry > 0, quotes.expiry, np.nan)
    quotes = replace(quotes, forward=curves.forward(live_years), discount=curves.discount(live_years))
    k = np.log(np.where(quotes.strike > 0, quotes.strike, np.nan) / quotes.forward)
    tick = _tick(quotes.price)
    if np.isfinite(np.fmax(np.fmax(quotes.bid, quotes.ask), quotes.price)).any():
        quotes = _with_vols(quotes, curves, tick)
        if quotes.american.any():
            notes.append("Early-exercise premiums are removed on a lattice, with any cash dividends escrowed.")

    level = np.where(np.isnan(quotes.vol), np.fmax(quotes.bid_vol, quotes.ask_vol), quotes.vol)
    is_plausible = (level >= LOWEST_VOL) & (level <= HIGHEST_VOL) & (level * np.sqrt(live_years) < LARGEST_TOTAL_VOL)
    mark(quotes.reason, ~is_plausible, Reason.IMPLAUSIBLE)
    _mark_twins(quotes, k)
    _mark_remote(quotes, k)
    mark(quotes.reason, np.isnan(quotes.vol), Reason.UPPER_BOUND)
    mark(quotes.reason, np.isnan(quotes.vol) & np.isnan(quotes.ask_vol), Reason.LOWER_BOUND)
    if not (quotes.reason == Reason.FITTED).any():
        raise _nothing_usable(quotes)

    (rows,) = np.nonzero(is_used(quotes.reason))
    rows = rows[np.lexsort((level[rows], k[rows], quotes.expiry[rows]))]
    used = quotes.take(rows)
    half = _half_spreads(used, k[rows], tick)
    observations = Observations(rows, k[rows], used.expiry, used.vol, used.bid_vol, used.ask_vol, half)
    check_date(chain.timeline, observations)
    return Market(chain, curves, quotes, observations, tuple(notes))
