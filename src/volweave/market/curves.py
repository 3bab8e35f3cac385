"""Forwards and discount factors at any time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.piecewise import Piecewise
from volweave.quotes.chain import RateCurve

HORIZON = 1000.0  # years; the last knot, so that no query needs to extrapolate
EX_DATE_WIDTH = 1e-7  # years over which a cash dividend leaves the forward
MOST_PAID = 0.99  # of the spot, in dividends
MILLISECONDS = 365 * 86_400_000  # in a year
LARGEST_CARRY = 0.25  # a year, when a trend is continued past the quotes


@dataclass(frozen=True, eq=False)
class Curves:
    """Both curves are log-linear between their shared knots, which run from zero to the horizon.

    The forward starts at the stated spot, which is seldom taken at the same instant as the quotes. That gap is no
    carry: it closes by the first expiry, and neither early exercise nor the passing of time sees it.
    """

    times: Floats
    log_forward: Floats
    log_discount: Floats
    dividend_times: Floats
    dividends: Floats  # cash; each is also a drop in the forward
    on_futures: bool
    spot_gap: float = 0.0  # ln of the stated spot over the one that the quotes imply
    gap_closes: float = 1.0  # years

    @cached_property
    def log_forward_at(self) -> Piecewise:
        return Piecewise(self.times, self.log_forward)

    @cached_property
    def log_discount_at(self) -> Piecewise:
        return Piecewise(self.times, self.log_discount)

    @property
    def spot(self) -> float:
        return float(f"{np.exp(self.log_forward[0]):.14g}")  # as it was before the logarithm

    @property
    def implied_spot(self) -> float:
        return float(np.exp(self.log_forward[0] - self.spot_gap))

    @property
    def dividend_values(self) -> Floats:
        """Their present values."""
        return self.dividends * self.discount(self.dividend_times)

    def zero_rates(self, stds: Floats | float = 0.0, *, is_firm: bool = True) -> RateCurve:
        """At each knot but the first."""
        times = self.times[1:]
        return RateCurve(times, -self.log_discount[1:] / times, np.full(len(times), stds), is_firm)

    def forward(self, years: Floats) -> Floats:
        return np.exp(self.log_forward_at(years))

    def discount(self, years: Floats) -> Floats:
        return np.exp(self.log_discount_at(years))

    @cached_property
    def log_growth(self) -> Floats:
        """At each knot, ln of the forward over the spot that the quotes imply."""
        unclosed = self.spot_gap * np.maximum(1 - self.times / self.gap_closes, 0)
        return self.log_forward - unclosed - (self.log_forward[0] - self.spot_gap)

    def discounted_forward(self, years: Floats) -> Floats:
        """The unit in which Black's formula gives prices."""
        return np.exp(self.log_forward_at(years) + self.log_discount_at(years))

    def elasticity(self, years: Floats) -> Floats:
        """Of the forward to the spot. It is above one after an ex-date, as dividends keep their cash."""
        return np.exp(-_drops(years, self.dividend_times, self.dividend_values / self.implied_spot))


def _trend(times: Floats, values: Floats, otherwise: float) -> float:
    """The slope from the first point to one at least a quarter away, which forwards' noise cannot swamp."""
    span = np.abs(times - times[0])
    far = min(int(np.searchsorted(span, 0.25)), len(times) - 1)
    slope = (values[far] - values[0]) / (times[far] - times[0]) if span[far] > 0.04 else otherwise
    return float(np.clip(slope, -LARGEST_CARRY, LARGEST_CARRY))


def _drops(times: Floats, ex_dates: Floats, shares: Floats) -> Floats:
    """What the dividends have taken from ln F by each time. `shares` is their present value over the spot."""
    paid = np.append(0.0, np.cumsum(shares))[np.searchsorted(ex_dates, times, side="right")]
    return np.log1p(-np.minimum(paid, MOST_PAID))


def curves_through(
    expiries: Floats, forwards: Floats, spot: float, rates: RateCurve, ex_dates: Floats, dividends: Floats,
    later_yield: float, *, on_futures: bool, keeps_trend: bool,
) -> Curves:  # fmt: skip
    """Curves that pass through these forwards, and drop by each cash dividend on its ex-date.

    After the last expiry the forward stays flat, or keeps its trend less `later_yield` for the dividends not listed.
    """
    order = np.argsort(ex_dates, kind="stable")
    ex_dates, dividends = ex_dates[order], dividends[order]
    before = np.maximum(ex_dates - EX_DATE_WIDTH, 0)
    times = np.unique(np.concatenate([[0.0, HORIZON], expiries, rates.times, ex_dates, before]))
    drops, anchors = _drops(times, ex_dates, dividends * rates.discount(ex_dates) / spot), np.append(0.0, expiries)
    smooth = np.log(np.append(spot, forwards)) - np.interp(anchors, times, drops)
    growth = _trend(anchors[::-1], smooth[::-1], (smooth[-1] - smooth[-2]) / 0.04) - later_yield
    last = smooth[-1] + keeps_trend * growth * (HORIZON - anchors[-1])
    log_forward = np.interp(times, np.append(anchors, HORIZON), np.append(smooth, last)) + drops
    return Curves(times, log_forward, -rates.rate(times) * times, ex_dates, dividends, on_futures)


def from_now(years: Floats, elapsed: float) -> Floats:
    """Times counted from `elapsed` years later. They are whole milliseconds, as those that dates give are."""
    return np.round((years - elapsed) * MILLISECONDS) / MILLISECONDS if elapsed else years


def rolled(curves: Curves, elapsed: float, spot: float) -> Curves:
    """The curves some years later, from this spot. Rates and borrow keep their dates, and dividends their cash."""
    times = np.unique(np.append(from_now(curves.times[:-1], elapsed).clip(0), HORIZON))
    ex_dates, then = from_now(curves.dividend_times, elapsed), np.minimum(times + elapsed, HORIZON)
    drops = _drops(curves.times, curves.dividend_times, curves.dividend_values / curves.implied_spot)
    growth, log_discount = (np.interp(then, curves.times, x) for x in (curves.log_growth - drops, curves.log_discount))
    is_due = ex_dates > 0
    values = curves.dividend_values[is_due] / np.exp(log_discount[0])
    log_forward = np.log(spot) + growth - growth[0] + _drops(times, ex_dates[is_due], values / spot)
    return Curves(
        times,
        log_forward,
        log_discount - log_discount[0],
        ex_dates[is_due],
        curves.dividends[is_due],
        curves.on_futures,
    )


def with_dividends(curves: Curves, ex_dates: Floats, dividends: Floats) -> Curves:
    """The same rates and borrow, with other cash dividends, which come in order."""
    times = np.unique(np.concatenate([curves.times, ex_dates, np.maximum(ex_dates - EX_DATE_WIDTH, 0)]))
    smooth = curves.log_forward - _drops(curves.times, curves.dividend_times, curves.dividend_values / curves.spot)
    drops = _drops(times, ex_dates, dividends * curves.discount(ex_dates) / curves.spot)
    log_forward = np.interp(times, curves.times, smooth) + drops
    return Curves(times, log_forward, curves.log_discount_at(times), ex_dates, dividends, curves.on_futures)


def from_stated_spot(curves: Curves, spot: float, first_expiry: float) -> Curves:
    """The same forwards from the first expiry on, which must be a knot."""
    gap = float(np.log(spot) - curves.log_forward[0])
    log_forward = curves.log_forward + gap * np.maximum(1 - curves.times / first_expiry, 0)
    return replace(curves, log_forward=log_forward, spot_gap=gap, gap_closes=float(first_expiry))
