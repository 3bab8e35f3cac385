"""Forwards and discount factors at any time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.piecewise import Piecewise
from volweave.quotes.chain import StatedCarry

HORIZON = 1000.0  # years; the last knot, so that no query needs to extrapolate
EX_DATE_WIDTH = 1e-7  # years over which a cash dividend leaves the forward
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


@dataclass(frozen=True, eq=False)
class ZeroCurve:
    """Continuously compounded rates, linear between knots and flat outside them."""

    times: Floats
    rates: Floats

    def rate(self, years: Floats) -> Floats:
        return np.interp(years, self.times, self.rates)

    def discount(self, years: Floats) -> Floats:
        return np.exp(-self.rate(years) * years)


def dividends_paid(carry: StatedCarry, zero: ZeroCurve, years: Floats) -> Floats:
    """The present value of the cash dividends that go ex by each time."""
    present = np.append(0.0, np.cumsum(carry.dividends * zero.discount(carry.dividend_times)))
    return present[np.searchsorted(carry.dividend_times, years, side="right")]


def carry_forward(spot: float, carry: StatedCarry, zero: ZeroCurve, years: Floats) -> Floats:
    """The forward that the stated dividends and these rates imply."""
    net = spot - dividends_paid(carry, zero, years)
    return net * np.exp(-(carry.dividend_yield or 0.0) * years) / zero.discount(years)


def _trend(times: Floats, values: Floats, otherwise: float) -> float:
    """The slope from the first point to one at least a quarter away, which forwards' noise cannot swamp."""
    span = np.abs(times - times[0])
    far = min(int(np.searchsorted(span, 0.25)), len(times) - 1)
    slope = (values[far] - values[0]) / (times[far] - times[0]) if span[far] > 0.04 else otherwise
    return float(np.clip(slope, -LARGEST_CARRY, LARGEST_CARRY))


def implied_spot(expiries: Floats, forwards: Floats, carry: StatedCarry, zero: ZeroCurve) -> float:
    """The forwards traced back to time zero."""
    cum_dividend = np.log(forwards + dividends_paid(carry, zero, expiries) / zero.discount(expiries))
    growth = _trend(expiries, cum_dividend, float(zero.rate(expiries)[0]) - (carry.dividend_yield or 0.0))
    return float(np.exp(cum_dividend[0] - growth * expiries[0]))


def curves_through(
    expiries: Floats, forwards: Floats, spot: float, carry: StatedCarry, zero: ZeroCurve, *, on_futures: bool
) -> Curves:
    """Curves that pass through these forwards, and drop by each cash dividend on its ex-date."""
    ex_dates = carry.dividend_times
    times = np.unique(np.r_[0.0, expiries, zero.times, ex_dates, np.maximum(ex_dates - EX_DATE_WIDTH, 0), HORIZON])
    drops = np.log1p(-np.minimum(dividends_paid(carry, zero, times) / spot, 0.99))
    anchors = np.append(0.0, expiries)
    smooth = np.log(np.append(spot, forwards)) - np.interp(anchors, times, drops)
    growth = 0.0 if on_futures else _trend(anchors[::-1], smooth[::-1], (smooth[-1] - smooth[-2]) / 0.04)
    last = smooth[-1] + growth * (HORIZON - anchors[-1])
    log_forward = np.interp(times, np.append(anchors, HORIZON), np.append(smooth, last)) + drops
    return Curves(times, log_forward, -zero.rate(times) * times, ex_dates, carry.dividends, on_futures)


def from_stated_spot(curves: Curves, spot: float, first_expiry: float) -> Curves:
    """The same forwards from the first expiry on, which must be a knot."""
    gap = float(np.log(spot) - curves.log_forward[0])
    log_forward = curves.log_forward + gap * np.maximum(1 - curves.times / first_expiry, 0)
    return replace(curves, log_forward=log_forward, spot_gap=gap, gap_closes=float(first_expiry))
