"""Where options trade: time zones, sessions, holidays, and the conventions of index roots."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

import holidays
import numpy as np
import pandas as pd

from volweave.numerics.arrays import Bools, Labels

DAY = np.timedelta64(1, "D")
YEAR = 365 * DAY


def clock_time(hours: int, minutes: int = 0) -> np.timedelta64:
    return np.timedelta64(60 * hours + minutes, "m")


@cache
def _holidays(exchange: str, year: int) -> list[date]:
    return list(holidays.financial_holidays(exchange, years=year))


@dataclass(frozen=True)
class Venue:
    """A market's hours. Every moment inside volweave is a wall-clock time at the chain's venue."""

    zone: str
    opens: np.timedelta64
    closes: np.timedelta64
    exchange: str | None = None  # whose holidays it keeps
    never_closes: bool = False

    def is_holiday(self, days: Labels) -> Bools:
        if self.exchange is None:
            return np.zeros(days.shape, bool)
        years = np.unique(days.astype("M8[Y]")).astype(int) + 1970
        return np.isin(
            days, np.array([day for year in years.tolist() for day in _holidays(self.exchange, year)], "M8[D]")
        )

    def is_open(self, days: Labels) -> Bools:
        return np.is_busday(days) & ~self.is_holiday(days)

    def last_open_day(self, day: np.datetime64) -> np.datetime64:
        """This day if the market opens on it, else the one before that it did."""
        recent = day.astype("M8[D]") - np.arange(7) * DAY
        return recent[self.is_open(recent).argmax()]

    def wall_time(self, moment: pd.Timestamp) -> np.datetime64:
        """A moment with no zone is taken to be local already."""
        local = moment if moment.tzinfo is None else moment.tz_convert(self.zone).tz_localize(None)
        return local.to_datetime64().astype("M8[ms]")


VENUES = {
    "us": Venue("America/New_York", clock_time(9, 30), clock_time(16), "XNYS"),
    "nymex": Venue("America/New_York", clock_time(9), clock_time(14, 30), "XNYS"),
    "india": Venue("Asia/Kolkata", clock_time(9, 15), clock_time(15, 30), "XNSE"),
    "crypto": Venue("UTC", clock_time(0), clock_time(8), never_closes=True),
    "utc": Venue("UTC", clock_time(8), clock_time(16)),
}


class IndexRoot(NamedTuple):
    underlying: str
    settles_at_open: bool


# Cash-settled European roots. Every other US-listed root is American and settles at the close.
INDEX_ROOTS = {
    **{root: IndexRoot(root, True) for root in ("SPX", "NDX", "RUT", "DJX", "VIX", "XDA", "HGX", "OSX", "SOX")},
    **{root: IndexRoot(root, False) for root in ("XSP", "XEO", "XND", "MRUT", "MXEA", "MXEF", "NANOS")},
    **{root: IndexRoot("SPX", False) for root in ("SPXW", "SPXQ", "SPXPM")},
    "NDXP": IndexRoot("NDX", False),
    "RUTW": IndexRoot("RUT", False),
    "RUTQ": IndexRoot("RUT", False),
    "DJXW": IndexRoot("DJX", False),
    "VIXW": IndexRoot("VIX", True),
}
TRADED_OVERNIGHT = frozenset({"SPX", "XSP", "VIX"})
ONE_FUTURE_PER_EXPIRY = frozenset({"VIX"})
