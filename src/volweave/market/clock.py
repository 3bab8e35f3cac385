"""The variance clock: trading hours count for more than nights and weekends, and an event adds a step."""

from dataclasses import dataclass, replace

import numpy as np

from volweave.market.curves import HORIZON
from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import DAY, YEAR

DAILY_DETAIL = 65  # days; later, one weekend matters little, so the clock ticks weekly and local vol is smoother
EVENT_WIDTH = 1 / 365
OUTSIDE_WINDOW = 0.04  # the chance that an event comes before its window, or after it


@dataclass(frozen=True)
class ClockPrior:
    overnight_share: float = 0.3  # of a trading day's variance
    closed_day_weight: float = 0.08  # against a trading day
    weekend_weight: float = 0.55  # where the market never closes
    declared_event: float = 8 / 365  # the variance of so many trading days
    declared_event_std: float = 1.5  # of its logarithm


@dataclass(frozen=True, eq=False)
class Clock:
    """A rising, piecewise-linear map from years to the time in which variance accrues evenly."""

    times: Floats
    readings: Floats

    def __call__(self, years: Floats) -> Floats:
        return np.interp(years, self.times, self.readings)


@dataclass(frozen=True, eq=False)
class ClockEvent:
    """When an event comes: the probability that it has passed rises from zero to one over these times."""

    times: Floats
    passed: Floats
    chance: float  # that there is such an event at all
    is_declared: bool
    row: int = 0  # of its weight

    @property
    def window(self) -> tuple[float, float]:
        """Between its knots, the span that holds it but for a small chance."""
        if self.is_declared:
            return float(self.times[-1]), float(self.times[-1])
        first, last = self.times[self.passed <= OUTSIDE_WINDOW][-1], self.times[self.passed >= 1 - OUTSIDE_WINDOW][0]
        return float(first), float(last)

    def passed_at(self, years: Floats) -> Floats:
        return np.interp(years, self.times, self.passed)


@dataclass(frozen=True, eq=False)
class ClockParts:
    """The clock is `trading + weights @ weighed`, for weights that the quotes decide."""

    times: Floats
    trading: Floats
    weighed: Floats  # a row for closed days, if the date is known, and then rows for the events
    typical: Floats  # the weights a priori
    event_stds: Floats  # of the logarithms of the events' weights
    events: list[ClockEvent]

    @property
    def has_closed_days(self) -> bool:
        return len(self.weighed) > len(self.event_stds)

    def clock(self, weights: Floats) -> Clock:
        return Clock(self.times, self.trading + weights @ self.weighed)

    def weighed_at(self, years: Floats) -> Floats:
        return np.reshape([np.interp(years, self.times, part) for part in self.weighed], (-1, len(years))).T

    def without_events(self) -> Clock:
        return self.clock(self.typical * (np.arange(len(self.typical)) < self.has_closed_days))

    def with_events(self, events: list[ClockEvent], weight: float, std: float) -> ClockParts:
        """With one more row, for events that share a weight."""
        times = np.union1d(self.times, np.concatenate([event.times for event in events]))
        return ClockParts(
            times,
            np.interp(times, self.times, self.trading),
            np.vstack([self.weighed_at(times).T, np.sum([event.passed_at(times) for event in events], axis=0)]),
            np.append(self.typical, weight),
            np.append(self.event_stds, std),
            [*self.events, *(replace(event, row=len(self.typical)) for event in events)],
        )

    def timing_std(self, weights: Floats, years: Floats) -> Floats:
        """Of the clock's reading, from not knowing whether an inferred event has passed."""
        variance = np.zeros(len(years))
        for event in self.events:
            passed = event.passed_at(years) * (not event.is_declared)
            variance += weights[event.row] ** 2 * passed * (1 - passed)
        return np.sqrt(np.maximum(variance, 0))


def _trading_time(
    timeline: Timeline, as_of: np.datetime64, expiries: Floats, overnight_share: float
) -> tuple[Floats, Floats, Floats]:
    """Knots, with the trading and the closed time up to each."""
    venue = timeline.venue
    days = as_of.astype("M8[D]") + np.arange(-1, int(expiries[-1] * 365) + 16) * DAY
    is_open, close_times = venue.is_open(days), venue.closes_on(days)
    opens, closes = (days + venue.opens - as_of) / YEAR, (close_times - as_of) / YEAR
    # A shorter day keeps its night, and the share of a session that it is open for.
    session = (1 - overnight_share) * ((close_times - days - venue.opens) / (venue.closes - venue.opens))
    trading, closed = np.cumsum(is_open * (overnight_share + session)) / 365, np.cumsum(~is_open) / 365
    at_open = trading - is_open * session / 365
    hours = (closes, trading) if venue.never_closes else (np.c_[opens, closes].ravel(), np.c_[at_open, trading].ravel())
    # Sessions set the readings at the expiries, but get no knots: local vol should not swing within each day.
    is_near = closes < DAILY_DETAIL / 365
    is_knot = np.where(is_near, np.append(np.diff(is_open), True), np.is_busday(days, weekmask="Fri"))
    is_apart = np.abs(closes - expiries[np.abs(np.subtract.outer(closes, expiries)).argmin(axis=1)]) > 1e-7
    knots = np.unique(np.r_[0.0, expiries, closes[is_knot & is_apart & (closes > 0)]])
    trading, closed = np.interp(knots, *hours), np.interp(knots, closes, closed)
    return knots, trading - trading[0], closed - closed[0]


def declared_event(time: float, expiries: Floats) -> ClockEvent:
    """Its variance arrives over the day that ends at its time, or since the expiry before if that is later."""
    start = max(time - EVENT_WIDTH, expiries[expiries < time - 1e-9].max(initial=0))
    return ClockEvent(np.array([start, time]), np.array([0.0, 1.0]), 1.0, is_declared=True)


def clock_parts(timeline: Timeline, expiries: Floats, events: Floats, prior: ClockPrior) -> ClockParts:
    knots, trading, weighed, typical = np.array([0.0, HORIZON]), np.array([0.0, HORIZON]), np.empty((0, 2)), []
    if timeline.as_of is not None:
        knots, trading, closed = _trading_time(timeline, timeline.as_of, expiries, prior.overnight_share)
        rest = HORIZON - knots[-1]
        knots, trading = np.append(knots, HORIZON), np.append(trading, trading[-1] + rest * 252 / 365)
        weighed = np.append(closed, closed[-1] + rest * 113 / 365)[None]
        typical.append(prior.weekend_weight if timeline.venue.never_closes else prior.closed_day_weight)
    parts = ClockParts(knots, trading, weighed, np.array(typical), np.empty(0), [])
    for time in events:
        parts = parts.with_events([declared_event(time, expiries)], prior.declared_event, prior.declared_event_std)
    return parts
