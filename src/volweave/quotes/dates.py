"""Dates and times as people write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from dateutil import parser

from volweave.quotes.venues import Venue

DateOrder = Literal["mdy", "dmy", "ymd"]
Moment = str | date | np.datetime64

_SHORT_DATE = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)(.*)")
_GLUED_TIME = re.compile(r"^(\d{4}-\d\d-\d\d)(?=\d)")
_ZONES = {"ET": -5, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_FIRST_YEAR, _LAST_YEAR = 1950, 2150


class Stamp(NamedTuple):
    """A parsed date. A bare one says nothing of the time of day."""

    moment: pd.Timestamp
    is_bare: bool

    def local(self, venue: Venue) -> tuple[np.datetime64, bool]:
        """The wall-clock time, and whether it is only a date. A zoned midnight is a time if the market never closes."""
        is_bare = self.is_bare and not (venue.never_closes and self.moment.tzinfo)
        return venue.wall_time(self.moment.tz_localize(None) if is_bare else self.moment), is_bare

    def at(self, venue: Venue) -> np.datetime64:
        """The wall-clock time at the venue; its close for a bare date."""
        moment, is_bare = self.local(venue)
        return moment + venue.closes * is_bare


def _from_number(number: float) -> pd.Timestamp:
    if 30_000 < number < 90_000:  # a spreadsheet's day count
        return (pd.Timestamp("1899-12-30") + pd.Timedelta(days=number)).round("s")
    if number < 3e8:
        return pd.Timestamp(datetime.strptime(f"{number:.0f}", "%Y%m%d") if number > 1e7 else "not a date")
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
        part = dict(zip(order or "", short.group(1, 3, 4), strict=True))
        year = int(part["y"])
        year += 0 if year > 99 else 2000 if year < 70 else 1900
        text = f"{date(year, int(part['m']), int(part['d']))}{short[5]}"
    with suppress(ValueError):
        return pd.Timestamp(datetime.fromisoformat(text))
    return _from_words(text)


def _from_words(text: str) -> pd.Timestamp:
    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None and name not in _ZONES:
            raise ValueError(name)
        return offset if offset is not None else _ZONES[name] * 3600 if name else None

    # dateutil reads "GMT-5" with the opposite sign, and "ET" is the New York wall clock.
    text = re.sub(r"\b(GMT|UTC)(?=[-+])|\bET$|@", " ", text)
    # A part that is missing would be filled from the default, so a result that could be the default's is read again.
    moment = parser.parse(text, default=datetime(1904, 1, 1), tzinfos=zone)
    if moment.year == 1904 or (
        1 in (moment.month, moment.day) and moment != parser.parse(text, default=datetime(1904, 3, 3), tzinfos=zone)
    ):
        raise ValueError("the year, month or day is missing")
    return pd.Timestamp(moment)


def parse_stamp(value: object, order: DateOrder | None = None) -> Stamp | None:
    """Read one date or time, or return None. Forms such as 01/02/24 are read only in a stated order."""
    try:
        if isinstance(value, date | np.datetime64):
            moment = pd.Timestamp(value)
        else:
            moment = _from_text(str(value).strip().replace("\N{MINUS SIGN}", "-"), order)
        if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
            return None
        is_midnight = moment == moment.normalize()
    except (ValueError, ArithmeticError):
        return None
    return Stamp(moment, is_midnight)


def possible_orders(values: Iterable[object]) -> list[DateOrder]:
    """The orders of day, month and year under which every short date here exists, one for each distinct reading."""
    short = [match for value in values if (match := _SHORT_DATE.fullmatch(str(value).strip()))]
    year_may_lead = all(match[2] == "-" and len(match[4]) == 2 for match in short)
    orders: tuple[DateOrder, ...] = ("mdy", "dmy", "ymd") if year_may_lead else ("mdy", "dmy")
    readings = {tuple(parse_stamp(match[0], order) for match in short): order for order in reversed(orders)}
    return [order for reading, order in reversed(readings.items()) if None not in reading]


def tenor_years(value: object) -> float | None:
    """The years in a tenor such as 3M."""
    tenor = re.fullmatch(r"(\d+(?:\.\d+)?) ?([dwmy])", str(value).strip().lower())
    return float(tenor[1]) * {"d": 1 / 365, "w": 7 / 365, "m": 1 / 12, "y": 1.0}[tenor[2]] if tenor else None


def parse_foreign_stamp(text: str) -> Stamp | None:
    """Read a date written in any language. Slow, so it is kept for titles that are not in English."""
    import dateparser

    moment = dateparser.parse(text.replace("\N{MINUS SIGN}", "-"), settings={"STRICT_PARSING": True})
    return None if moment is None else parse_stamp(moment.isoformat())
