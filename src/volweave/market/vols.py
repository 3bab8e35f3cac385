"""A chain's quotes as implied vols, with the choice of which ones to fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import PriceStatus, implied_total_vol
from volweave.market.american import Lattices
from volweave.market.american_vols import american_total_vols, upper_bounds
from volweave.market.curves import Curves
from volweave.numerics.arrays import Bools, Floats, Labels, group_median, slots_of
from volweave.numerics.normal import pdf
from volweave.quotes.chain import Quotes
from volweave.quotes.ledger import Ledger, Reason
from volweave.quotes.screening import HIGHEST_VOL, LOWEST_VOL, shares_a_strike, strike_key

TICKS = (0.05, 0.01, 1e-3, 1e-4)
LOCKED_VOL = 1e-4  # the tick of a locked market in vols
WIDEST_MONEYNESS = 12.0  # of |ln(K/F)|
LARGEST_TOTAL_VOL = 12.0  # beyond which a price cannot be told from its cap
REMOTE_GAP = 2.5  # in ln K from the money and from every other strike
_REASON_FOR = {
    PriceStatus.TOO_LOW: Reason.TOO_LOW,
    PriceStatus.TOO_HIGH: Reason.TOO_HIGH,
    PriceStatus.NO_TIME_VALUE: Reason.NO_TIME_VALUE,
}


class ImpliedVols(NamedTuple):
    """An entry for each quote of a chain. NaN where there is none."""

    k: Floats
    bid: Floats
    mid: Floats
    ask: Floats
    half_spread: Floats  # or what stands in for it; zero if nothing does
    tick: Floats  # what the least step in price is worth

    def admit(self, vol: Floats) -> Bools:
        """Whether each vol is inside its quote's spread. A locked market is met to within a tick."""
        give = np.maximum(self.tick, LOCKED_VOL) * (self.bid == self.ask)
        return ~(vol < self.bid - give) & ~(vol > self.ask + give)

    def take(self, rows: Labels) -> ImpliedVols:
        return ImpliedVols._make(values[rows] for values in self)

    @property
    def level(self) -> Floats:
        """The mid, or the one side that there is."""
        return np.where(np.isnan(self.mid), np.fmax(self.bid, self.ask), self.mid)


def price_tick(prices: Floats) -> float:
    """The grid that these prices are rounded to, if any."""
    prices = prices[np.isfinite(prices)]
    return next((t for t in TICKS if len(prices) > 5 and np.abs(prices / t - np.round(prices / t)).max() < 1e-6), 0.0)


def _is_plausible(vol: Floats, years: Floats) -> Bools:
    return (vol >= LOWEST_VOL) & (vol <= HIGHEST_VOL) & (vol * np.sqrt(years) < LARGEST_TOTAL_VOL)


def _is_in_the_money(sign: Floats, k: Floats) -> Bools:
    return (sign * k < 0) | ((k == 0) & (sign < 0))


def _invert(quotes: Quotes, in_use: Bools, curves: Curves, with_twins: bool) -> tuple[Floats, Labels]:
    """The vols and statuses of bids, mids and asks, as three rows."""
    live = quotes.take(in_use)
    forward, root = curves.forward(live.expiry), np.sqrt(live.expiry)
    prices = np.array([live.bid, live.mid, live.ask]) / (forward * curves.discount(live.expiry))
    ratio, lattices = live.strike / forward, Lattices(curves, live.expiry)
    total_vols, status = implied_total_vol(prices, ratio, live.sign)

    def invert(rows: Bools, how: Callable[..., tuple[Floats, Labels]]) -> None:
        if rows.any():
            total_vols[:, rows], status[:, rows] = how(
                lattices.take(rows), prices[:, rows], ratio[rows], live.sign[rows]
            )

    is_deep = _is_in_the_money(live.sign, np.log(ratio))
    invert(live.american & ~is_deep, american_total_vols)
    if (live.american & is_deep).any():
        _, mid, ask = total_vols / root
        is_sound = _is_plausible(np.where(np.isnan(live.price), ask, mid), live.expiry) & ~(mid < LOWEST_VOL)
        is_outranked = shares_a_strike(live, ~is_deep & is_sound) & (not with_twins)
        invert(live.american & is_deep & is_outranked, upper_bounds)
        invert(live.american & is_deep & ~is_outranked, american_total_vols)
    vols, statuses = np.full((3, len(quotes)), np.nan), np.full((3, len(quotes)), PriceStatus.MISSING, np.int8)
    vols[:, in_use], statuses[:, in_use] = total_vols / root, status
    return vols, statuses


def _from_prices(
    quotes: Quotes, ledger: Ledger, curves: Curves, with_twins: bool
) -> tuple[tuple[Floats, Floats, Floats], Ledger]:
    (low, mid, high), (bid_status, mid_status, ask_status) = _invert(quotes, ledger.in_use, curves, with_twins)
    is_bare = np.isfinite(quotes.price)
    admits_any = np.isnan(low) & (bid_status != PriceStatus.TOO_HIGH) & (ask_status == PriceStatus.TOO_HIGH)
    ledger = ledger.record(admits_any, Reason.TOO_WIDE)
    is_lost = np.isnan(low) & np.isnan(high) & ~(is_bare & np.isfinite(mid))
    worst = np.where(is_bare, mid_status, np.where(ask_status == PriceStatus.MISSING, bid_status, ask_status))
    for status, reason in _REASON_FOR.items():
        ledger = ledger.record(is_lost & (worst == status), reason)
    at_minimum = is_bare & (quotes.price < 1.5 * price_tick(quotes.price))  # worthless options settle at one tick
    mid = np.where(is_bare | np.isfinite(low + high), mid, np.nan)
    return (low, np.where(at_minimum, np.nan, mid), np.where(at_minimum, mid, high)), ledger


def _twins(quotes: Quotes, vols: ImpliedVols, in_use: Bools) -> Labels:
    """Of a call and a put at one strike, the one in the money, unless only that has a vol."""
    (rows,) = np.nonzero(in_use & np.isfinite(quotes.sign))
    in_money, key = _is_in_the_money(quotes.sign, vols.k), strike_key(quotes.strike)
    # A bid-less wing is not outranked by the deep option opposite, whose vol is mostly the forward's error.
    is_weak = np.isnan(vols.mid) & (np.isnan(vols.ask) | in_money)
    rows = rows[np.lexsort((in_money[rows], is_weak[rows], key[rows], quotes.expiry[rows]))]
    is_new = (np.diff(key[rows], prepend=np.nan) != 0) | (np.diff(quotes.expiry[rows], prepend=np.nan) != 0)
    best = rows[is_new][np.cumsum(is_new) - 1]
    return rows[quotes.sign[rows] != quotes.sign[best]]


def _remote(quotes: Quotes, vols: ImpliedVols, in_use: Bools) -> Bools:
    reach = np.sort(np.abs(vols.k[in_use]))
    total_vol = np.nanmedian(np.append(vols.mid[in_use], 0)) * np.sqrt(np.abs(quotes.expiry))
    (gaps,) = np.nonzero(np.diff(reach) > REMOTE_GAP)
    edge = min(reach[gaps[0]] if len(gaps) else np.inf, WIDEST_MONEYNESS)
    return np.abs(vols.k) > np.maximum(edge, total_vol * (5 + total_vol / 2))


def _with_spreads(quotes: Quotes, vols: ImpliedVols, in_use: Bools, curves: Curves) -> ImpliedVols:
    """A quote with no spread takes its price's rounding, or the typical spread of the quotes that have one."""
    years = np.where(quotes.expiry > 0, quotes.expiry, np.nan)
    half, total_vol = np.nan_to_num(vols.ask - vols.bid) / 2, vols.mid * np.sqrt(years)
    vega = curves.discounted_forward(years) * pdf(total_vol / 2 - vols.k / total_vol) * np.sqrt(years)
    step = price_tick(np.concatenate([quotes.price, quotes.bid, quotes.ask]))
    tick = np.nan_to_num(np.minimum(step / np.maximum(vega, 1e-300), vols.mid / 2))
    expiries, group = slots_of(quotes.expiry)
    has_spread = (half > 0) & in_use
    typical = group_median(half[has_spread], group[has_spread], len(expiries))
    typical = np.nan_to_num(typical, nan=np.median(half[has_spread]) if has_spread.any() else 0.0)
    return vols._replace(half_spread=np.where(half > 0, half, np.maximum(tick, typical[group])), tick=tick)


def imply_vols(
    quotes: Quotes, ledger: Ledger, curves: Curves, *, with_twins: bool = False
) -> tuple[ImpliedVols, Ledger]:
    """An American twin, which no fit uses, has only upper bounds for vols unless `with_twins` is set."""
    years = np.where(quotes.expiry > 0, quotes.expiry, np.nan)
    k = np.log(np.where(quotes.strike > 0, quotes.strike, np.nan) / curves.forward(years))
    sides = quotes.bid_vol, quotes.vol, quotes.ask_vol
    if quotes.are_prices:
        sides, ledger = _from_prices(quotes, ledger, curves, with_twins)
    vols = ImpliedVols(k, *sides, *np.zeros((2, len(k))))
    ledger = ledger.record(~_is_plausible(vols.level, years), Reason.IMPLAUSIBLE)
    ledger = ledger.record(_twins(quotes, vols, ledger.in_use), Reason.TWIN)
    ledger = ledger.record(_remote(quotes, vols, ledger.in_use), Reason.REMOTE)
    ledger = ledger.record(np.isnan(vols.mid), Reason.UPPER_BOUND)
    ledger = ledger.record(np.isnan(vols.mid) & np.isnan(vols.ask), Reason.LOWER_BOUND)
    return _with_spreads(quotes, vols, ledger.in_use, curves), ledger
