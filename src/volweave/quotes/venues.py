"""Where options trade: each venue's zone, hours, calendar and settlement time."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import holidays
import numpy as np
import pandas as pd

from volweave.numerics.arrays import Bools, Labels

DAY = np.timedelta64(1, "D")
YEAR = 365 * DAY
LAST_SATURDAY_EXPIRY = np.datetime64("2015-12-31")  # of US monthlies

VenueName = Literal["us", "cme", "nymex", "eurex", "india", "japan", "crypto", "utc"]


def clock_time(hours: int, minutes: int = 0) -> np.timedelta64:
    return np.timedelta64(60 * hours + minutes, "m")


@cache
def _calendar_days(calendar: str, category: str, year: int) -> Labels:
    return np.array(list(holidays.financial_holidays(calendar, years=year, categories=category)), "M8[D]")


@dataclass(frozen=True)
class Venue:
    """A market's conventions. Every moment inside volweave is a wall-clock time at the chain's venue."""

    zone: str
    opens: np.timedelta64
    closes: np.timedelta64  # on a full day; `close_on` knows the exceptions
    calendar: str | None = None  # its code in the `holidays` package
    closes_early: np.timedelta64 | None = None  # on the calendar's half days
    former_close: tuple[np.datetime64, np.timedelta64] | None = None  # the day the close changed, and the old hour
    settles: np.timedelta64 | None = None  # when its index options settle, if not at the close
    zone_names: tuple[str, ...] = ()  # abbreviations that have several meanings in the world, but one here
    is_european: bool = False  # all its options are
    on_futures: bool = False
    never_closes: bool = False

    def _is_listed(self, category: str, days: Labels) -> Bools:
        if self.calendar is None:
            return np.zeros(days.shape, bool)
        years = np.unique(days[~np.isnat(days)].astype("M8[Y]")).astype(int) + 1970
        listed = [_calendar_days(self.calendar, category, year).astype(int) for year in years.tolist()]
        return np.isin(days.astype("M8[D]").astype(int), np.concatenate([np.empty(0, int), *listed]))

    def is_open(self, days: Labels) -> Bools:
        return np.is_busday(days) & ~self._is_listed("public", days)

    def last_open_day(self, day: np.datetime64) -> np.datetime64:
        """This day if the market opens on it, else the one before that it did."""
        recent = day.astype("M8[D]") - np.arange(14) * DAY
        return recent[self.is_open(recent).argmax()]

    def closes_on(self, days: Labels) -> Labels:
        """The moment at which each of these days' sessions ends."""
        hours = np.full(days.shape, self.closes)
        if self.former_close is not None:
            hours[days < self.former_close[0]] = self.former_close[1]
        if self.closes_early is not None:
            hours[self._is_listed("half_day", days)] = self.closes_early
        return (days + hours).astype("M8[ms]")

    def close_on(self, moment: np.datetime64) -> np.datetime64:
        """The close of this moment's day."""
        return _close_on(self, moment.astype("M8[D]"))

    def is_monthly_expiry(self, days: Labels) -> Bools:
        """The third Friday of a month or, if that is a holiday, the trading day before."""
        fridays = third_fridays(days)
        is_shut = ~self.is_open(fridays) & ~np.isnat(fridays)
        fridays[is_shut] = [self.last_open_day(day) for day in fridays[is_shut]]
        return days == fridays

    def wall_time(self, moment: pd.Timestamp) -> np.datetime64:
        """A moment with no zone is taken to be local already."""
        local = moment if moment.tzinfo is None else moment.tz_convert(self.zone).tz_localize(None)
        return local.to_datetime64().astype("M8[ms]")


@lru_cache(maxsize=4096)  # queries by date ask for the same few days many times
def _close_on(venue: Venue, day: np.datetime64) -> np.datetime64:
    return venue.closes_on(np.array([day]))[0]


def third_fridays(days: Labels) -> Labels:
    """Of each day's month."""
    return np.busday_offset(days.astype("M8[M]"), 2, roll="forward", weekmask="Fri")


VENUES: dict[str, Venue] = {
    "us": Venue("America/New_York", clock_time(9, 30), clock_time(16), "XNYS", clock_time(13), zone_names=("CST",)),
    # CME's equity index options fix with the stock market, so they keep its days, not those of the futures session.
    "cme": Venue(
        "America/Chicago",
        clock_time(8, 30),
        clock_time(15),
        "XNYS",
        clock_time(12),
        zone_names=("CST",),
        on_futures=True,
    ),
    "nymex": Venue("America/New_York", clock_time(9), clock_time(14, 30), "XNYS", zone_names=("CST",), on_futures=True),
    "eurex": Venue("Europe/Berlin", clock_time(9), clock_time(17, 30), "XETR", settles=clock_time(12)),
    "india": Venue(
        "Asia/Kolkata", clock_time(9, 15), clock_time(15, 30), "XNSE", zone_names=("IST",), is_european=True
    ),
    "japan": Venue(
        "Asia/Tokyo",
        clock_time(9),
        clock_time(15, 45),
        "XJPX",
        former_close=(np.datetime64("2024-11-05"), clock_time(15, 15)),
        settles=clock_time(9),
        is_european=True,
    ),
    "crypto": Venue("UTC", clock_time(0), clock_time(8), is_european=True, never_closes=True),
    "utc": Venue("UTC", clock_time(8), clock_time(16), zone_names=("CST",)),
    # An unnamed market whose expiries run through weekends. Its times are still read as New York's.
    "all_week": Venue("America/New_York", clock_time(0), clock_time(16), zone_names=("CST",), never_closes=True),
}
