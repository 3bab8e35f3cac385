"""The variance clock: trading hours count for more than nights and weekends, and an event adds a step."""

from dataclasses import dataclass, replace

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import DAY, YEAR

OVERNIGHT_SHARE = 0.3  # of a trading day's variance
CLOSED_DAY_WEIGHT = 0.08  # a priori, against a trading day
CRYPTO_WEEKEND_WEIGHT = 0.55
DAILY_DETAIL = 65  # days; later, one weekend matters little, so the clock ticks weekly and local vol is smoother
EVENT_SIZE = 8 / 365  # a priori, in trading days' worth of variance
EVENT_WIDTH = 1 / 365


@dataclass(frozen=True, eq=False)
class Clock:
    """A rising, piecewise-linear map from years to the time in which variance accrues evenly."""

    times: Floats
    readings: Floats

    def __call__(self, years: Floats) -> Floats:
        return np.interp(years, self.times, self.readings)


@dataclass(frozen=True, eq=False)
class ClockParts:
    """The clock is `trading + weights @ weighed`, for weights that the quotes decide."""

    times: Floats
    trading: Floats
    weighed: Floats  # a row for closed days, if the date is known, and one for each event
    typical: Floats  # the weights a priori
    events: Floats  # years

    @property
    def has_closed_days(self) -> bool:
        return len(self.weighed) > len(self.events)

    def clock(self, weights: Floats) -> Clock:
        return Clock(self.times, self.trading + weights @ self.weighed)

    def weighed_at(self, years: Floats) -> Floats:
        return np.reshape([np.interp(years, self.times, part) for part in self.weighed], (-1, len(years))).T

    def stretched(self, weights: Floats, expiries: Floats, factors: Floats) -> "ClockParts":
        """With each period's pace changed, to scale the readings at the expiries by these factors but still rise."""
        readings = self.clock(weights)(expiries)
        paces = np.maximum(np.diff(readings * factors, prepend=0) / np.diff(readings, prepend=0), 0.02 * factors)
        times = np.union1d(self.times, expiries)
        pace = np.append(paces, factors[-1])[np.searchsorted(expiries, times[:-1], side="right")]
        parts = np.array([np.interp(times, self.times, part) for part in (self.trading, *self.weighed)])
        parts[:, 1:] = np.cumsum(pace * np.diff(parts), axis=1)
        return replace(self, times=times, trading=parts[0], weighed=parts[1:])

    def without_events(self) -> Clock:
        return self.clock(self.typical * (np.arange(len(self.typical)) < self.has_closed_days))


def _trading_time(timeline: Timeline, as_of: np.datetime64, expiries: Floats) -> tuple[Floats, Floats, Floats]:
    """Knots, with the trading and the closed time up to each."""
    venue = timeline.venue
    days = as_of.astype("M8[D]") + np.arange(-1, int(expiries[-1] * 365) + 16) * DAY
    is_open, close_times = venue.is_open(days), venue.closes_on(days)
    opens, closes = (days + venue.opens - as_of) / YEAR, (close_times - as_of) / YEAR
    # A shorter day keeps its night, and the share of a session that it is open for.
    session = (1 - OVERNIGHT_SHARE) * ((close_times - days - venue.opens) / (venue.closes - venue.opens))
    trading, closed = np.cumsum(is_open * (OVERNIGHT_SHARE + session)) / 365, np.cumsum(~is_open) / 365
    at_open = trading - is_open * session / 365
    hours = (closes, trading) if venue.never_closes else (np.c_[opens, closes].ravel(), np.c_[at_open, trading].ravel())
    # Sessions set the readings at the expiries, but get no knots: local vol should not swing within each day.
    is_near = closes < DAILY_DETAIL / 365
    is_knot = np.where(is_near, np.append(np.diff(is_open), True), np.is_busday(days, weekmask="Fri"))
    is_apart = np.abs(closes - expiries[np.abs(np.subtract.outer(closes, expiries)).argmin(axis=1)]) > 1e-7
    knots = np.unique(np.r_[0.0, expiries, closes[is_knot & is_apart & (closes > 0)]])
    trading, closed = np.interp(knots, *hours), np.interp(knots, closes, closed)
    return knots, trading - trading[0], closed - closed[0]


def clock_parts(timeline: Timeline, expiries: Floats, events: Floats, horizon: float) -> ClockParts:
    """An event's variance arrives over the day that ends at its time, or since the expiry before if that is later."""
    knots, trading, weighed, typical = np.array([0.0, horizon]), np.array([0.0, horizon]), [], []
    if timeline.as_of is not None:
        knots, trading, closed = _trading_time(timeline, timeline.as_of, expiries)
        rest = horizon - knots[-1]
        knots, trading = np.append(knots, horizon), np.append(trading, trading[-1] + rest * 252 / 365)
        weighed.append(np.append(closed, closed[-1] + rest * 113 / 365))
        typical.append(CRYPTO_WEEKEND_WEIGHT if timeline.venue.never_closes else CLOSED_DAY_WEIGHT)
    before = np.append(0.0, expiries)[np.searchsorted(expiries, events - 1e-9)]
    starts = np.maximum(events - EVENT_WIDTH, before)
    times = np.unique(np.r_[knots, starts, events])
    rows = [np.interp(times, knots, part) for part in weighed]
    rows += [np.interp(times, ramp, (0, 1)) for ramp in zip(starts, events, strict=True)]
    weights = np.array(typical + [EVENT_SIZE] * len(events))
    return ClockParts(times, np.interp(times, knots, trading), np.reshape(rows, (-1, len(times))), weights, events)
