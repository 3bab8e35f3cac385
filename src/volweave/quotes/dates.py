"""Dates and times as people write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from dateutil import parser
lazy import dateparser

from volweave.errors import InputError
from volweave.quotes.venues import YEAR, Venue

DateOrder = Literal["mdy", "dmy", "ymd"]
type Moment = str | date | np.datetime64
type Duration = timedelta | np.timedelta64

_SHORT_DATE = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)(.*)")
_GLUED_TIME = re.compile(r"^(\d{4}-\d\d-\d\d)(?=\d)")
_WALL_CLOCKS = {"ET": "America/New_York", "CT": "America/Chicago", "PT": "America/Los_Angeles"}
_ZONES = {  # hours east of Greenwich
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "IST": 5.5, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
}
# Each names several zones: IST is India's, Ireland's and Israel's, and CST is Chicago's and China's.
_AMBIGUOUS_ZONE = re.compile(r"\b(IST|CST|AST|ADT|GST|SST|AMT)\b")
_TENOR = re.compile(
    r"(\d+(?:\.\d+)?) ?(d|days?|w|wks?|weeks?|m|mos?|months?|y|yrs?|years?)(?:,? (\d\d?):(\d\d):(\d\d(?:\.\d+)?))?"
)
_OVERNIGHT = ("on", "o/n")
# For finding a whole date inside other text, written in capitals or matched without regard to case.
MONTH_PATTERN = (
    r"(?:JAN(?:UARY)?|FEB(?:RUARY)?|MAR(?:CH)?|APR(?:IL)?|MAY|JUNE?|JULY?|AUG(?:UST)?|SEP(?:T|TEMBER)?|OCT(?:OBER)?"
    r"|NOV(?:EMBER)?|DEC(?:EMBER)?)"
)
_YEAR_PATTERN = r"(?:(?:19|20)\d\d|\d\d)"
DATE_PATTERN = (
    r"(?:(?:19|20)\d\d(?:[-/._]\d\d?[-/._]\d\d?|[01]\d[0-3]\d)"
    rf"|\d\d?[-/._]\d\d?[-/._]{_YEAR_PATTERN}"
    rf"|\d\d?[ _-]?{MONTH_PATTERN}[ _-]?'?{_YEAR_PATTERN}"
    rf"|{MONTH_PATTERN}[ _-]?\d\d?(?:, ?|[ _-]|(?='))'?{_YEAR_PATTERN})"
)
_FIRST_YEAR, _LAST_YEAR = 1950, 2150


class Stamp(NamedTuple):
    """A parsed date. A bare one says nothing of the time of day."""

    moment: pd.Timestamp
    is_bare: bool
    ambiguous_zone: str | None = None  # an abbreviation that only the venue can explain

    def is_clear_at(self, venue: Venue) -> bool:
        return self.ambiguous_zone is None or self.ambiguous_zone in venue.zone_names

    def local(self, venue: Venue) -> tuple[np.datetime64, bool]:
        """The wall-clock time, and whether it is only a date. A zoned midnight is a time if the market never closes."""
        if not self.is_clear_at(venue):
            raise InputError(
                f"The time {self.moment:%Y-%m-%d %H:%M} is in {self.ambiguous_zone}, which names several zones. "
                "Pass venue= if it is the venue's own zone, or write the offset, as in '2024-06-21 15:30+05:30'."
            )
        is_bare = self.is_bare and not (venue.never_closes and self.moment.tzinfo)
        return venue.wall_time(self.moment.tz_localize(None) if is_bare else self.moment), is_bare

    def at(self, venue: Venue) -> np.datetime64:
        """The wall-clock time at the venue; its close for a bare date."""
        moment, is_bare = self.local(venue)
        return venue.close_on(moment) if is_bare else moment


def _from_number(number: float) -> pd.Timestamp:
    if 30_000 < number < 90_000:  # a spreadsheet's day count
        return (pd.Timestamp("1899-12-30") + pd.Timedelta(days=number)).round("s")
    if number <= 1e7:
        raise ValueError("too small for a date")
    if number < 3e8:
        return pd.Timestamp(datetime.strptime(f"{number:.0f}", "%Y%m%d"))
    for unit, largest in (("s", 1e10), ("ms", 1e13), ("us", 1e16)):
        if number < largest:
            return pd.Timestamp(number, unit=unit, tz="UTC")
    return pd.Timestamp(int(number), tz="UTC")


@lru_cache(maxsize=4096)
def _from_text(text: str, order: DateOrder | None) -> pd.Timestamp:
    if re.fullmatch(r"[\d.e+]+", text) and text.count(".") < 2:
        return _from_number(float(text))
    text = _GLUED_TIME.sub(r"\1 ", text)
    if short := _SHORT_DATE.fullmatch(text):
        if order is None:
            raise ValueError("the order of day and month is unknown")
        part = dict(zip(order, short.group(1, 3, 4), strict=True))
        year = int(part["y"])
        if year < 100:
            year += 2000 if year < 70 else 1900
        text = f"{date(year, int(part['m']), int(part['d']))}{short[5]}"
    with suppress(ValueError):
        return pd.Timestamp(datetime.fromisoformat(text))
    return _from_words(text)


def _from_words(text: str) -> pd.Timestamp:
    def zone(name: str | None, offset: int | None) -> tzinfo | int | None:
        if offset is not None or not name:
            return offset
        if name in _WALL_CLOCKS:
            return ZoneInfo(_WALL_CLOCKS[name])
        if name not in _ZONES:
            raise ValueError(name)
        return int(_ZONES[name] * 3600)

    text = re.sub(r"\b(GMT|UTC)(?=[-+])|@", " ", text)  # dateutil reads "GMT-5" with the opposite sign
    # A part that is missing would be filled from the default, so a result that could be the default's is read again.
    moment = parser.parse(text, default=datetime(1904, 1, 1), tzinfos=zone)
    if moment.year == 1904 or (
        1 in (moment.month, moment.day) and moment != parser.parse(text, default=datetime(1904, 3, 3), tzinfos=zone)
    ):
        raise ValueError("the year, month or day is missing")
    return pd.Timestamp(moment)


def parse_stamp(value: object, order: DateOrder | None = None) -> Stamp | None:
    """Read one date or time, or return None. Forms such as 01/02/24 are read only in a stated order."""
    zone = None
    try:
        if isinstance(value, date | np.datetime64):
            moment = pd.Timestamp(value)
        else:
            zone = _AMBIGUOUS_ZONE.search(str(value))
            moment = _from_text(str(value).strip().replace("\N{MINUS SIGN}", "-"), order)
        if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
            return None
        is_midnight = moment == moment.normalize()
    except ValueError, ArithmeticError:
        return None
    return Stamp(moment, is_midnight, zone[0] if zone else None)


def possible_orders(values: Iterable[object]) -> list[DateOrder]:
    """The orders of day, month and year under which every short date here exists, one for each distinct reading."""
    short = [match for value in values if (match := _SHORT_DATE.fullmatch(str(value).strip()))]
    year_may_lead = all(match[2] == "-" and len(match[4]) == 2 for match in short)
    orders: tuple[DateOrder, ...] = ("mdy", "dmy", "ymd") if year_may_lead else ("mdy", "dmy")
    readings = {tuple(parse_stamp(match[0], order) for match in short): order for order in reversed(orders)}
    return [order for reading, order in reversed(readings.items()) if None not in reading]


def parse_lone_stamp(value: object) -> Stamp | None:
    """Read a date that has no others to show its order. None if it could be read in two ways, or in none."""
    orders = possible_orders([value])
    return parse_stamp(value, orders[0]) if len(orders) == 1 else None


def tenor_years(value: object) -> float | None:
    """The years in a duration, or in a tenor such as 3M or "30 days 06:00:00"."""
    if isinstance(value, np.timedelta64):
        return float(value.astype("m8[ms]") / YEAR)
    if isinstance(value, timedelta):
        return value / timedelta(days=365)
    text = str(value).strip().lower()
    if not (tenor := _TENOR.fullmatch("1d" if text in _OVERNIGHT else text)):
        return None
    hours, minutes, seconds = (float(part or 0) for part in tenor.group(3, 4, 5))
    unit = {"d": 1 / 365, "w": 7 / 365, "m": 1 / 12, "y": 1.0}[tenor[2][0]]
    return float(tenor[1]) * unit + (hours + minutes / 60 + seconds / 3600) / (365 * 24)


def parse_foreign_stamp(text: str) -> Stamp | None:
    """Read a date written in any language. Slow, so it is kept for titles that are not in English."""
    # dateparser would guess at an ambiguous zone, so zones that are known are written out and the rest refused.
    ambiguous = _AMBIGUOUS_ZONE.search(text)
    if ambiguous and ambiguous[0] not in _ZONES:
        return None
    for name in _ZONES.keys() & set(text.split()):
        text = text.replace(name, f"UTC{int(_ZONES[name]):+03d}:{int(_ZONES[name] % 1 * 60):02d}")
    moment = dateparser.parse(text.replace("\N{MINUS SIGN}", "-"), settings={"STRICT_PARSING": True})
    stamp = None if moment is None else parse_stamp(moment.isoformat())
    return stamp and stamp._replace(ambiguous_zone=ambiguous[0] if ambiguous else None)
