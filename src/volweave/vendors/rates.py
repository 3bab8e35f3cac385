"""The user's rates and dividends, including OptionMetrics' zero-curve file."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import RateCurve, StatedCarry
from volweave.quotes.dates import DateOrder, parse_lone_stamp, possible_orders, tenor_years
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import YEAR
from volweave.vendors.cells import Column, decimal_mark
from volweave.vendors.header import is_zero_curve
from volweave.vendors.layouts import normalise
from volweave.vendors.options import ReadOptions, checked_rate, finite_number
from volweave.vendors.tables import NoHeaderError, Table, tables

OLDEST_CURVE = np.timedelta64(7, "D")


def _curve_tables(path: str | os.PathLike[str]) -> list[Table]:
    with suppress(NoHeaderError):
        parts = list(tables(path, is_zero_curve))
        if parts and all(is_zero_curve(table.header) for table in parts):
            return parts
    raise InputError(
        f"The rate file {path} is no saved surface and no zero curve. A curve has only the columns days, rate "
        "(in percent) and perhaps date."
    )


def _zero_curve(parts: list[Table], timeline: Timeline, order: DateOrder | None) -> dict[float, float]:
    """IvyDB's layout: date, days and the rate in percent. The latest curve of the past week applies.

    Dates that read either way are month first, as IvyDB is American, unless `order` says otherwise.
    """
    curves: dict[np.datetime64, dict[float, float]] = {}
    today = np.datetime64(0, "D") if timeline.as_of is None else timeline.as_of.astype("M8[D]")
    for table in parts:
        column = {normalise(name): Column(table, at) for at, name in enumerate(table.header)}
        mark = decimal_mark([column["rate"]])
        dates = np.full(len(table.rows), today)
        if "date" in column:
            if timeline.as_of is None:
                raise InputError(
                    f"{table.name} has curves by date, but the quotes have none. Pass as_of=, or leave the file out."
                )
            codes, stamps = column["date"].stamps(order or next(iter(possible_orders(column["date"].values)), None))
            dates = np.array([stamp.moment if stamp else "NaT" for stamp in stamps], "M8[D]")[codes]
        years, rates = column["days"].numbers(mark) / 365, column["rate"].numbers(mark) / 100
        for at in np.flatnonzero((dates <= today) & (dates >= today - OLDEST_CURVE) & np.isfinite(years + rates)):
            curves.setdefault(dates[at], {})[years[at]] = rates[at]
    if not curves:
        raise InputError(
            f"{parts[0].name} has no zero curve for {today} or the week before. Add it, or leave the file out."
        )
    return curves[max(curves)]


def years_of(name: str, when: object, timeline: Timeline) -> float:
    """The years to one key of the option `name`."""
    years = timeline.years(when, name)
    if years.ndim or not np.isfinite(years):
        raise InputError(f"{name} has an entry for {when!r:.60}. Give each value one date, tenor or number of years.")
    return float(years)


def _years_to_ex_date(name: str, when: object, timeline: Timeline) -> float:
    """A stock goes ex at the open, so that is what a bare date means."""
    years, venue = years_of(name, when, timeline), timeline.venue
    if timeline.as_of is None or isinstance(when, Real) or tenor_years(when) is not None:
        return years
    if (stamp := parse_lone_stamp(when)) is None:
        return years
    moment, is_bare = stamp.local(venue)
    return float((moment.astype("M8[D]") + venue.opens - timeline.as_of) / YEAR) if is_bare else years


def _schedule(
    name: str, given: object, timeline: Timeline, years_to: Callable[[str, object, Timeline], float] = years_of
) -> tuple[Floats, Floats]:
    """The entries of a {time: value} mapping, in time order."""
    if not isinstance(given, Mapping | pd.Series) or isinstance(getattr(given, "index", None), pd.RangeIndex):
        raise InputError(
            f"{name} is {given!r:.60}. Give a mapping from dates or years to values, such as {{0.5: 0.04}}."
        )
    entries = sorted((years_to(name, when, timeline), finite_number(name, value)) for when, value in given.items())
    times, values = np.reshape(entries, (-1, 2)).T
    are_numbers = all(isinstance(when, Real) and tenor_years(when) is None for when, _ in given.items())
    ahead = times[times > 0]
    if are_numbers and len(ahead) and (ahead % 1 == 0).all() and ahead[0] >= 7:
        raise InputError(
            f"{name} starts at {ahead[0]:g}, which looks like days. Give years, dates or tenors such as '7D'."
        )
    return times, values


def _rates(rate: object, curve_tables: list[Table], timeline: Timeline, order: DateOrder | None) -> RateCurve | None:
    if isinstance(rate, RateCurve):
        return rate
    if isinstance(rate, str) and re.fullmatch(r"[-+\d. ]+%?", rate):
        raise InputError(f"rate is {rate!r}. Give a number, as a decimal such as 0.04.")
    if isinstance(rate, str | os.PathLike):
        curve_tables, rate = _curve_tables(rate), None
    if rate is None:
        curve: object = _zero_curve(curve_tables, timeline, order) if curve_tables else {}
    else:
        curve = rate if hasattr(rate, "items") else {1.0: rate}
    times, rates = _schedule("rate", curve, timeline)
    if not len(times):
        return None
    if times[-1] < 0:
        raise InputError(
            "rate ends before the valuation time. Give each rate by the date or the tenor that it runs to."
        )
    times, rates = times[times >= 0], rates[times >= 0]
    for value in rates:
        checked_rate("rate", value)
    return RateCurve(times, rates, np.zeros(len(rates)))


def read_carry(options: ReadOptions, curve_tables: list[Table], timeline: Timeline) -> StatedCarry:
    rates = _rates(options.get("rate"), curve_tables, timeline, options.get("date_order"))
    cash, dividend_yield = options.get("dividends"), options.get("dividend_yield")
    is_none = cash is None or (isinstance(cash, list | tuple) and not cash)
    times, amounts = _schedule("dividends", {} if is_none else cash, timeline, _years_to_ex_date)
    dividend_times, dividends = times[times > 0], amounts[times > 0]
    if (dividends < 0).any():
        raise InputError(f"dividends holds {dividends.min():g}. Give cash amounts of zero or more.")
    checked_yield = None if dividend_yield is None else checked_rate("dividend_yield", dividend_yield)
    return StatedCarry(rates, checked_yield, dividend_times, dividends, cash is not None)
