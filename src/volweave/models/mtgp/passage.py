"""What the passing of time takes from the variance at the money.

Ordinary variance is spent by the trading clock. An event's is spent all at once, and may or may not have been.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from volweave.market.clock import Clock, ClockPrior, clock_parts
from volweave.market.curves import from_now
from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import YEAR
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Event
from volweave.surface.moved import atm_variance, kinks

PACE_SPAN = 10 / 365  # of the clock: the stretch after an expiry that shows the ordinary pace of variance
LEAST_PACE = 0.02  # of the variance between the expiries around an event
USUAL_FRONT = 1.5  # times the later pace; what the first expiry holds beyond that may be an event
ROUNDING = 1e-9  # years


class OpenEvent(NamedTuple):
    """An event whose window has opened."""

    event: Event
    variance: float
    chance: float  # that it has come, by the calendar alone
    to_come: Floats  # if it has not: the variance that it adds by each of the passage's times


@dataclass(frozen=True, eq=False)
class Passage:
    times: Floats  # from now to the horizon
    theta: Floats  # at each, without the open events
    events: list[OpenEvent]
    spent: float  # ordinary variance
    days: float  # on the trading clock
    has_night: bool
    suspect: Floats  # the part of `theta` that may be an event that nobody has named


def _session_end(timeline: Timeline, years: float) -> float:
    """The close, for a moment within trading hours. Any other moment stands for itself."""
    venue, as_of = timeline.venue, timeline.as_of
    if as_of is None or venue.never_closes:
        return years
    moment = timeline.moments(np.array([years]))
    day = moment.astype("M8[D]")
    is_trading = venue.is_open(day)[0] and moment[0] >= day[0] + venue.opens
    return max(years, float((venue.close_on(day[0]) - as_of) / YEAR)) if is_trading else years


def trading_clock(surface: SurfaceData, also: list[float], closed_day_weight: float | None, prior: ClockPrior) -> Clock:
    """With no events. It is exact at the expiries and at these other times."""
    parts = clock_parts(surface.timeline, np.union1d(surface.coverage.expiries, also), np.empty(0), prior)
    return parts.clock(np.full_like(parts.typical, closed_day_weight) if closed_day_weight else parts.typical)


def _pace_after(surface: SurfaceData, clock: Clock, start: float) -> float | None:
    """Of variance on the clock, from an expiry to a later one that comes before the next event."""
    end = min((event.earliest for event in surface.events if event.latest > start + ROUNDING), default=np.inf)
    expiries = surface.coverage.expiries
    later = expiries[(expiries > start) & (expiries <= end)]
    if not len(later):
        return None
    far = later[min(int(np.searchsorted(clock(later), clock(np.array([start]))[0] + PACE_SPAN)), len(later) - 1)]
    ends = np.array([start, far])
    return float(np.diff(atm_variance(surface.variance, ends))[0] / max(np.diff(clock(ends))[0], ROUNDING))


def event_variance(surface: SurfaceData, clock: Clock, event: Event, times: Floats) -> Floats:
    """What an event has added by each time, as the surface shows it between the expiries around it."""
    expiries = surface.coverage.expiries
    before = expiries[expiries < min(event.earliest + ROUNDING, event.latest - ROUNDING)].max(initial=0)
    after = min(expiries[expiries > event.latest - ROUNDING], default=event.latest)
    within = np.r_[before, times.clip(before, after), after]
    gained, waited = (x[1:] - x[0] for x in (atm_variance(surface.variance, within), clock(within)))
    pace = _pace_after(surface, clock, after)
    ordinary = gained[-1] - event.move**2 if pace is None else pace * waited[-1]
    ordinary = np.clip(ordinary, LEAST_PACE * gained[-1], gained[-1])
    excess = gained - ordinary * waited / max(waited[-1], ROUNDING)
    if event.declared:  # its date is known, whatever shape the surface has between the expiries
        return excess[-1] * np.interp(times, (max(event.latest - 1 / 365, before), event.latest), (0, 1))
    return np.maximum.accumulate(excess[:-1]).clip(0, max(excess[-1], 0))


def _opened(event: Event, added: Floats, by_close: float, has_night: bool) -> OpenEvent:
    """Releases come outside trading hours. So after a night, all that is due by the close has come, and else little."""
    size = float(added[-1])
    if added[0] > (1 - 1e-6) * size:
        return OpenEvent(event, size, 1.0, 0 * added)
    chance = by_close / size * (1 if has_night else added[0] / size)
    return OpenEvent(event, size, chance, size * (added - added[0]) / (size - added[0]))


def passage(surface: SurfaceData, elapsed: float, closed_day_weight: float | None, prior: ClockPrior) -> Passage:
    """The surface must be a spline, with an expiry that is still to come."""
    expiries, close = surface.coverage.expiries, _session_end(surface.timeline, elapsed)
    times = np.union1d(kinks(surface.spline, elapsed), from_now(np.array([close]), elapsed))
    then, has_night = times + elapsed, elapsed > _session_end(surface.timeline, 0.0) + ROUNDING
    theta = atm_variance(surface.variance, then)
    if not elapsed:
        return Passage(times, theta, [], 0.0, 0.0, False, 0 * times)
    clock = trading_clock(surface, [elapsed, close], closed_day_weight, prior)
    readings, is_live = clock(then), from_now(expiries, elapsed) > 0
    last, first = expiries[~is_live].max(initial=0), expiries[is_live][0]
    if not surface.calendar_order:  # expiries on different futures share no variance
        share = readings[0] / np.maximum(readings, 1e-300)
        spent = float(np.interp(first, then, theta * share))
        return Passage(times, theta * (1 - share), [], spent, 365 * readings[0], has_night, 0 * times)

    opened, at_last = [], atm_variance(surface.variance, np.array([last]))[0]
    for event in surface.events:
        if event.earliest <= max(first, close):
            by_last, *rest = event_variance(surface, clock, event, np.append(last, then))
            if (added := np.array(rest))[-1] > 0:
                opened.append(_opened(event, added, np.interp(close, then, added), has_night))
                theta, at_last = theta - added, at_last - by_last
    # The surface's own clock has no knots within a day, so the period under way is spread anew.
    at_first, ends = np.interp(first, then, theta), clock(np.array([last, first]))
    theta = np.maximum.accumulate(np.where(then < first, np.interp(readings, ends, (at_last, at_first)), theta))
    pace, left = _pace_after(surface, clock, first), max(ends[1] - readings[0], ROUNDING)
    suspect = 0.0 if pace is None else max(at_first - theta[0] - USUAL_FRONT * max(pace, 0) * left, 0)
    by_time = suspect * np.minimum((readings - readings[0]) / left, 1)
    return Passage(times, theta - theta[0], opened, float(theta[0]), 365 * readings[0], has_night, by_time)
