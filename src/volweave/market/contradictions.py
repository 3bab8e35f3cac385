"""Stated values that the quotes contradict.

With no model, an expiry's prices confine two things: their own unit, by their slope in strike, and the forward, by
convexity and put-call parity. The growth of variance confines a third, the valuation date. Each stated value is held
against its range, which is generous and ignores the worst few quotes, so that only a gross error falls outside.
"""

import math
from typing import NamedTuple

import numpy as np

from volweave.errors import InputError
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import Chain, Quotes
from volweave.quotes.ledger import Reason
from volweave.quotes.timeline import Timeline

WITNESSES, FEWEST_QUOTES = 3, 3  # the nearest expiries that are heard, and the quotes that each needs
IGNORED_SHARE = 0.2  # of an expiry's quotes, which may be stale
RATES = (-0.05, 0.55)  # the lowest and highest that a discount factor may imply
UNIT_SLACK, FORWARD_SLACK = 2.0, 1.02  # factors by which a range may be missed
SPOT_SLACK, HIGHEST_YIELD = 0.1, 0.5  # of ln(F/S): at once, and a year
FARTHEST_SMILE = 4.0  # total vols between the forward and the nearest of many strikes
LONG_EXPIRED = 4 / 365  # a file may still list the series of the Friday before
QUIET_FRONT = 0.1  # of the variance rate between the first expiries


class Range(NamedTuple):
    low: float = -np.inf
    high: float = np.inf

    def __and__(self, other: Range) -> Range:
        return Range(max(self.low, other.low), min(self.high, other.high))

    def excludes(self, other: Range) -> bool:
        return self.low > other.high or self.high < other.low

    def __str__(self) -> str:
        if self.low <= 0 or self.high == np.inf:
            return f"under {self.high:.4g}" if self.low <= 0 else f"over {self.low:.4g}"
        return f"between {min(self):.4g} and {max(self):.4g}"


class _Prices(NamedTuple):
    """Two-sided prices in strike order: of calls, of puts, or of calls less puts."""

    strike: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, quotes: Quotes, sign: float) -> _Prices:
        side = quotes.take((quotes.sign == sign) & np.isfinite(quotes.mid))
        strike, first = np.unique(side.strike, return_index=True)
        return cls(strike, np.fmin(side.bid, side.mid)[first], np.fmax(side.ask, side.mid)[first])

    def less(self, other: _Prices) -> _Prices:
        strike, mine, theirs = np.intersect1d(self.strike, other.strike, return_indices=True)
        return _Prices(strike, self.low[mine] - other.high[theirs], self.high[mine] - other.low[theirs])

    def slopes(self) -> tuple[Floats, Floats]:
        """The least and greatest slope of the chord from each strike to one a quarter of the smile above."""
        step = len(self.strike) // 4 + 1
        width = self.strike[step:] - self.strike[:-step]
        return (self.low[step:] - self.high[:-step]) / width, (self.high[step:] - self.low[:-step]) / width


def _agreed(lows: Floats, highs: Floats, share: float = IGNORED_SHARE) -> Range:
    """What the bounds allow, once this share of the tightest is ignored."""
    lows, highs = np.sort(np.append(lows, -np.inf))[::-1], np.sort(np.append(highs, np.inf))
    return Range(float(lows[math.ceil(share * (len(lows) - 1))]), float(highs[math.ceil(share * (len(highs) - 1))]))


def _discounts(years: float) -> Range:
    return Range(np.exp(-RATES[1] * years), np.exp(-RATES[0] * years))


def _unit_range(quotes: Quotes) -> Range:
    """The discount factor times the premiums' unit over the strikes'. Negative if calls and puts are swapped."""
    calls, puts = _Prices.of(quotes, 1), _Prices.of(quotes, -1)
    if len((gaps := calls.less(puts)).strike) >= FEWEST_QUOTES:
        least, greatest = gaps.slopes()
        return _agreed(-greatest, -least, 0.5)
    (call_least, call_greatest), (put_least, put_greatest) = calls.slopes(), puts.slopes()
    least, greatest = np.append(-call_greatest, put_least), np.append(-call_least, put_greatest)
    if len(least) < FEWEST_QUOTES:
        return Range()
    # One side alone is never steeper than the unit, but may be much flatter.
    return Range(high=float(greatest.max())) if greatest.max() < 0 else _agreed(least[least > 0], least[:0], 0.5)


def _forward_range(quotes: Quotes) -> Range:
    years = float(quotes.expiry[0])
    if np.isfinite(vol := np.fmax.reduce(quotes.vol)):
        reach = np.exp(min(FARTHEST_SMILE * vol * np.sqrt(years), 100))
        return Range(quotes.strike.min() / reach, quotes.strike.max() * reach)
    calls, puts, discount = _Prices.of(quotes, 1), _Prices.of(quotes, -1), _discounts(years)
    # A call's tangent meets strike zero below the discounted forward, and a call is worth at least its intrinsic value.
    fall = -calls.slopes()[1]
    at_zero = calls.low[: len(fall)] + np.maximum(fall, 0) * calls.strike[: len(fall)]
    by_calls = _agreed(at_zero / discount.high, calls.strike + calls.high / discount.low)
    # Puts bound it above only loosely: where they are likely to pay, the gain is at most four times the typical loss.
    chance = puts.slopes()[0]
    loss = puts.high[len(puts.high) - len(chance) :] / np.maximum(chance, 1e-9)
    strike = puts.strike[len(puts.high) - len(chance) :]
    by_puts = _agreed(puts.strike - puts.high / discount.low, (strike + 4 * loss)[(chance > 0.3) & (5 * loss < strike)])
    gaps, ends = calls.less(puts), np.array(discount)[:, None]
    premium = 0.1 * years * gaps.strike * quotes.american.any()
    lows, highs = (gaps.low - premium) / ends, (gaps.high + premium) / ends
    return by_calls & by_puts & _agreed(gaps.strike + lows.min(axis=0), gaps.strike + highs.max(axis=0), 0.5)


def _witnesses(chain: Chain) -> list[Quotes]:
    quotes = chain.table
    is_live = chain.ledger.in_use & np.isfinite(np.fmax(quotes.mid, quotes.vol))
    expiries, counts = np.unique(quotes.expiry[is_live], return_counts=True)
    return [quotes.take(is_live & (quotes.expiry == years)) for years in expiries[counts >= FEWEST_QUOTES][:WITNESSES]]


def _most(verdicts: list[bool]) -> bool:
    return 2 * sum(verdicts) > len(verdicts)


def _check_unit(witnesses: list[Quotes]) -> None:
    ranges, wrong = [_unit_range(quotes) for quotes in witnesses], []
    for unit, quotes in zip(ranges, witnesses, strict=True):
        discount = _discounts(quotes.expiry[0])
        wrong.append(unit.excludes(Range(discount.low / UNIT_SLACK, discount.high * UNIT_SLACK)))
    if not _most(wrong):
        return
    unit, quotes = ranges[wrong.index(True)], witnesses[wrong.index(True)]
    if unit.high < 0:
        raise InputError(
            f"In {quotes.file[0]}, calls get dearer as the strike rises, or puts cheaper, so the two are swapped. "
            "Correct the kinds, or name the columns with columns=."
        )
    slope = unit.low if unit.high == np.inf else (unit.low + unit.high) / 2 if unit.low > 0 else unit.high
    scale = 10.0 ** math.ceil(np.log10(slope) - 0.3)
    hints = ""
    if 0.3 < slope * np.median(quotes.strike) < 3:
        hints += " If the premiums are in coin, pass premium='coin'."
    if slope > 1:
        hints += " If a crypto venue's premiums are in dollars, pass premium='cash'."
    raise InputError(
        f"In {quotes.file[0]}, prices move by {slope:.2g} a unit of strike, where about 1 is due, so premiums and "
        f"strikes are in different units. Pass strike_scale={scale:g} or premium_scale={1 / scale:g}.{hints}"
    )


def _check_forward(name: str, stated: list[Range], witnesses: list[Quotes], timeline: Timeline) -> None:
    """`stated` is the range that the stated value leaves for each expiry's forward."""
    ranges = [_forward_range(quotes) for quotes in witnesses]
    wrong = [allowed.excludes(one) for allowed, one in zip(ranges, stated, strict=True)]
    if _most(wrong):
        allowed, quotes = ranges[wrong.index(True)], witnesses[wrong.index(True)]
        raise InputError(
            f"The {name} is contradicted by {quotes.file[0]}, whose quotes for {timeline.label(quotes.expiry[0])} "
            f"put the forward {allowed}. Correct it with {name.split()[0]}= or, if the strikes or premiums are in "
            "another unit, pass strike_scale= or premium_scale=."
        )


def _straddle(quotes: Quotes) -> float:
    """The price of the cheapest straddle with bids on both legs, if there are enough of them."""
    calls, puts = _Prices.of(quotes, 1), _Prices.of(quotes, -1)
    _, of_calls, of_puts = np.intersect1d(calls.strike, puts.strike, return_indices=True)
    return float((calls.low[of_calls] + puts.low[of_puts]).min()) if len(of_calls) >= FEWEST_QUOTES else np.nan


def _check_expired(chain: Chain, witnesses: list[Quotes]) -> None:
    quotes = chain.table
    is_old = chain.ledger.has(Reason.EXPIRED) & (quotes.expiry < -LONG_EXPIRED)
    if chain.timeline.as_of is None or not (is_old.any() and witnesses):
        return
    last, live = quotes.expiry[is_old].max(), _straddle(witnesses[0])
    if 0.1 * live < _straddle(quotes.take(is_old & (quotes.expiry == last))) < 0.99 * live:
        raise InputError(
            f"{quotes.file[0]} is valued on {chain.timeline.label(0)}, but its options of "
            f"{chain.timeline.label(last)} still have their time value, so it was quoted earlier. Correct as_of=."
        )


def check_stated(chain: Chain) -> None:
    """Refuse a unit, a forward or a date that the prices rule out."""
    witnesses = _witnesses(chain)
    _check_expired(chain, witnesses)
    priced = [quotes for quotes in witnesses if np.isfinite(quotes.mid).any()]
    _check_unit(priced)
    if stating := [quotes for quotes in priced if np.isfinite(quotes.forward).any()]:
        forwards = [float(np.nanmedian(quotes.forward)) for quotes in stating]
        stated = [Range(forward / FORWARD_SLACK, forward * FORWARD_SLACK) for forward in forwards]
        shifted = " (with the shift added, as in what follows)" if chain.quoting.displacement else ""
        _check_forward(f"forward {forwards[0]:.6g}{shifted}", stated, stating, chain.timeline)


def check_spot(chain: Chain, spot: float) -> None:
    """Refuse a spot from which no carry reaches the quotes' forwards. For a chain whose forwards rest on it."""
    witnesses = _witnesses(chain)
    years = np.array([quotes.expiry[0] for quotes in witnesses])
    lows, highs = spot * np.exp(-SPOT_SLACK - HIGHEST_YIELD * years), spot * np.exp(SPOT_SLACK + RATES[1] * years)
    _check_forward(f"spot {spot:.6g}", list(map(Range, lows, highs, strict=True)), witnesses, chain.timeline)


def check_date(timeline: Timeline, quotes: Observations) -> None:
    """Refuse a valuation date that is followed by a long, empty wait, and then by steady variance."""
    expiries = quotes.coverage.expiries[:4]
    if not len(timeline.settlements) or len(expiries) < 3 or 2 * expiries[0] < expiries[-1]:
        return
    vols = np.array([np.interp(0, one.k, one.vol) for one in quotes.with_vol.slices()[:4]])
    first, *later = np.diff(vols**2 * expiries, prepend=0) / np.diff(expiries, prepend=0)
    if first < QUIET_FRONT * np.median(later) and later[0] < 3 * np.median(later[1:]) and expiries[0] > 20 / 365:
        start = expiries[0] * (1 - first / np.median(later))
        raise InputError(
            f"The quotes are valued on {timeline.label(0)}, but their variance starts to grow only about "
            f"{timeline.label(start)[:10]}, as if they were quoted then. Correct as_of=."
        )
