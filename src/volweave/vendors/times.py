"""A table's valuation times and expiries, as the file states them."""

from datetime import timedelta

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats, Labels
from volweave.quotes.dates import DateOrder, Stamp, parse_foreign_stamp, parse_stamp, possible_orders, tenor_years
from volweave.quotes.venues import VENUES, Venue
from volweave.vendors import limits
from volweave.vendors.cells import Column, is_blank, read_number
from volweave.vendors.layouts import Layout, normalise
from volweave.vendors.options import ReadOptions
from volweave.vendors.sources import Table
from volweave.vendors.symbols import Terms

_Stamps = tuple[np.ndarray, list[Stamp | None]]


def title_stamp(text: str, place: str, options: ReadOptions) -> Stamp | None:
    text = text.replace("|", ",")  # a date with a comma, where the quotes around it were lost
    stamp = parse_stamp(text) or parse_foreign_stamp(text.replace(". m.", "m").replace(".\N{NO-BREAK SPACE}m.", "m"))
    if stamp is None and options.get("as_of") is None:
        raise InputError(f"{place} is dated {text!r} in its title, which is no date that can be read. Pass as_of=.")
    return stamp


def given_stamp(name: str, value: object, order: DateOrder | None) -> Stamp:
    orders = [order] if order else possible_orders([value])
    stamp = parse_stamp(value, orders[0]) if len(orders) == 1 else None
    if stamp is None:
        raise InputError(f"{name} is {value!r}. Write it as '2024-06-21' or '2024-06-21 16:00'.")
    return stamp


def _as_years(column: Column, mark: str | None) -> Floats | None:
    """An expiry column's years, or None if it holds dates."""
    first = next((str(value).strip() for value in column.values if not is_blank(value)), "0")
    if tenor_years(first) is not None:
        remedy = "not a tenor such as 3M. Correct it."
        return column.map(lambda value: tenor_years(value) or column.refuse(value, remedy), np.nan, float)
    number = read_number(first, "." if column.is_numeric else mark or ".")
    if number is None or number > 20_000:
        return None
    return _years(column, mark)


def _years(column: Column, mark: str | None) -> Floats:
    years, is_named_so = column.numbers(mark), normalise(column.table.header[column.position]) == "years"
    known = years[np.isfinite(years)]
    if (
        len(known)
        and not is_named_so
        and (known.max() > limits.YEARS or ((known % 1 == 0).all() and known.min() > 5 and known.max() != 10))
    ):
        raise InputError(
            f"{column.table.place(int(np.nanargmax(years)), column.position)} holds {known.max():g}, which looks like "
            f"days. Give years (up to {limits.YEARS:g}) in a column named 'years', or days in one named 'days'."
        )
    return years


def _date_order(columns: list[Column], layout: Layout, terms: Terms | None) -> DateOrder | None:
    """The one order that all the table's dates allow. Option symbols, then the vendor's habit, break a tie."""
    values = [value for column in columns for value in column.values]
    orders = possible_orders(values)
    if len(orders) > 1 and terms is not None:
        days = set(pd.DatetimeIndex(np.unique(terms.day)))
        matches = {o: sum(bool(s and s.moment in days) for s in (parse_stamp(v, o) for v in values)) for o in orders}
        orders = [order for order in orders if matches[order] == max(matches.values())]
    if len(orders) > 1 and layout.date_order in orders:
        return layout.date_order
    for column in [] if len(orders) == 1 else columns:
        for value in column.values:
            if len(possible_orders([value])) > 1:
                column.refuse(value, "day and month could be either way. Pass date_order='dmy', 'mdy' or 'ymd'.")
    return next(iter(orders), None)


def _wall_times(stamps: _Stamps, venue: Venue, as_utc: bool = False) -> tuple[Labels, Bools]:
    """Wall-clock times, at midnight for bare dates, and which are bare."""
    codes, distinct = stamps

    def local(stamp: Stamp | None) -> tuple[np.datetime64, bool]:
        if stamp and as_utc and stamp.moment.tzinfo is None:
            return venue.wall_time(stamp.moment.tz_localize("UTC")), False
        return stamp.local(venue) if stamp else (np.datetime64("NaT", "ms"), False)

    moments, is_bare = zip(*map(local, distinct), strict=True)
    return np.array(moments, "M8[ms]")[codes], np.array(is_bare)[codes]


def _time_of_day(column: Column) -> Labels:
    def read(value: object) -> np.timedelta64:
        stamp = parse_stamp(f"2000-01-03 {value}" if ":" in str(value) else "")
        moment = (stamp or column.refuse(value, "not a time of day. Write it as 15:45, or drop the column.")).moment
        return (moment - moment.normalize()).to_timedelta64()

    return column.map(read, np.timedelta64("NaT", "ms"), "m8[ms]")


def _venue_name(layout: Layout, expiries: list[Stamp | None]) -> str:
    offsets = {stamp.moment.utcoffset() for stamp in expiries if stamp and not stamp.is_bare}
    is_new_york = offsets <= {None, timedelta(hours=-5), timedelta(hours=-4)}
    return layout.venue or ("us" if is_new_york or layout.us_listed else "utc")


def read_times(
    table: Table,
    columns: dict[str, Column],
    layout: Layout,
    terms: Terms | None,
    mark: str | None,
    options: ReadOptions,
    title_as_of: Stamp | None,
    named_expiry: str | None,
) -> tuple[dict[str, Labels], str]:
    """The fields `as_of`, `settlement` and `years`, with their flags for bare dates, and the venue's name."""
    everywhere = np.zeros(len(table.rows), int)
    years = _as_years(columns["expiry"], mark) if "expiry" in columns else None
    dated = {name: columns[name] for name in (("as_of", "expiry") if years is None else ("as_of",)) if name in columns}
    order = options.get("date_order") or _date_order(list(dated.values()), layout, terms)
    as_of = dated["as_of"].stamps(order) if "as_of" in dated else (everywhere, [title_as_of])
    expiry: _Stamps = dated["expiry"].stamps(order) if "expiry" in dated else (everywhere, [None])
    if years is None and "years" in columns and not ("expiry" in dated and any(as_of[1])):
        years = _years(columns["years"], mark)
    if years is None and "days" in columns:
        years = columns["days"].numbers(mark) / 365
    if years is None and "expiry" not in dated and terms is None:
        given = options.get("expiry") or named_expiry
        if given is None:
            raise InputError(
                f"{table.name} states no expiry in {table.header}. Pass expiry=, or name it with columns=."
            )
        # A larger whole number is days or a date.
        is_years = isinstance(given, int | float | np.number) and (given <= 5 or given % 1 > 0)
        if is_years or tenor_years(given):
            years = np.full(len(everywhere), tenor_years(given) or given, float)
        else:
            expiry = (everywhere, [given_stamp("expiry", given, options.get("date_order"))])
    elif options.get("expiry") is not None:
        raise InputError(f"{table.name} states its own expiries, so expiry= does not apply. Drop it.")

    venue_name = _venue_name(layout, expiry[1])
    venue = VENUES[venue_name]
    as_of_times, as_of_is_bare = _wall_times(as_of, venue, layout.stamp_is_utc)
    if "time" in columns and as_of_is_bare.any():
        time = _time_of_day(columns["time"])
        is_timed = as_of_is_bare & ~np.isnat(time)
        as_of_times, as_of_is_bare = np.where(is_timed, as_of_times + time, as_of_times), as_of_is_bare & ~is_timed
    settlement, is_bare = _wall_times(expiry, venue)
    if terms is not None:
        is_bare, settlement = is_bare | np.isnat(settlement), np.where(np.isnat(settlement), terms.day, settlement)
    fields = {"as_of": as_of_times, "as_of_is_bare": as_of_is_bare, "settlement": settlement, "is_bare": is_bare}
    return fields | {"years": np.full(len(everywhere), np.nan) if years is None else years}, venue_name
