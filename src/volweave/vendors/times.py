"""A table's valuation times and expiries, as the file states them."""

import re

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats, Labels
from volweave.quotes.dates import DateOrder, Stamp, parse_foreign_stamp, parse_stamp, possible_orders
from volweave.quotes.venues import VENUES, Venue
from volweave.vendors import limits
from volweave.vendors.cells import Column, is_blank, read_number
from volweave.vendors.layouts import Layout
from volweave.vendors.options import ReadOptions
from volweave.vendors.sources import Table
from volweave.vendors.symbols import Terms

_TENOR = re.compile(r"(\d+(?:\.\d+)?) ?([dwmy])", re.IGNORECASE)
_TENOR_YEARS = {"d": 1 / 365, "w": 7 / 365, "m": 1 / 12, "y": 1.0}
_Stamps = tuple[np.ndarray, list[Stamp | None]]


def title_stamp(text: str, place: str) -> Stamp:
    text = text.replace("|", ",")  # a date with a comma, where the quotes around it were lost
    stamp = parse_stamp(text) or parse_foreign_stamp(text)
    if stamp is None:
        raise InputError(f"{place} is dated {text!r} in its title, which is no date. Pass as_of=.")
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
    if _TENOR.fullmatch(first):

        def read(value: object) -> float:
            tenor = _TENOR.fullmatch(str(value).strip()) or column.refuse(value, "not a tenor such as 3M. Correct it.")
            return float(tenor[1]) * _TENOR_YEARS[tenor[2].lower()]

        return column.map(read, np.nan, float)
    number = read_number(first, "." if column.is_numeric else mark or ".")
    if number is None or number > 20_000:
        return None
    years = column.numbers(mark)
    known = years[np.isfinite(years)]
    if len(known) and (
        known.max() > limits.YEARS or ((known % 1 == 0).all() and known.min() > 5 and known.max() != 10)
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
    for column in columns * (len(orders) != 1):
        for value in column.values:
            if len(possible_orders([value])) > 1:
                column.refuse(value, "day and month could be either way. Pass date_order='dmy', 'mdy' or 'ymd'.")
    return next(iter(orders), None)


def _wall_times(stamps: _Stamps, venue: Venue, as_utc: bool = False) -> tuple[Labels, Bools]:
    """Wall-clock times, at midnight for bare dates, and which are bare."""
    codes, distinct = stamps

    def local(stamp: Stamp) -> np.datetime64:
        is_utc = as_utc and stamp.moment.tzinfo is None and not stamp.is_bare
        return venue.wall_time(stamp.moment.tz_localize("UTC") if is_utc else stamp.moment)

    moments = np.array([local(stamp) if stamp else "NaT" for stamp in distinct], "M8[ms]")
    return moments[codes], np.array([bool(stamp and stamp.is_bare) for stamp in distinct])[codes]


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
    dated = {name: columns[name] for name in ("as_of", *["expiry"] * (years is None)) if name in columns}
    order = options.get("date_order") or _date_order(list(dated.values()), layout, terms)
    as_of = dated["as_of"].stamps(order) if "as_of" in dated else (everywhere, [title_as_of])
    expiry: _Stamps = dated["expiry"].stamps(order) if "expiry" in dated else (everywhere, [None])
    for name, per_year in (("years", 1), ("days", 365)):
        if years is None and name in columns:
            years = columns[name].numbers(mark) / per_year
    if years is None and "expiry" not in dated and terms is None:
        given = options.get("expiry") or named_expiry
        if given is None:
            raise InputError(
                f"{table.name} states no expiry in {table.header}. Pass expiry=, or name it with columns=."
            )
        if isinstance(given, int | float):
            years = np.full(len(everywhere), float(given))
        else:
            expiry = (everywhere, [given_stamp("expiry", given, options.get("date_order"))])

    is_zoned = any(stamp and stamp.moment.tzinfo for stamp in expiry[1])
    venue_name = layout.venue or ("utc" if is_zoned and not layout.us_listed else "us")
    venue = VENUES[venue_name]
    as_of_times, as_of_is_bare = _wall_times(as_of, venue, layout.stamp_is_utc)
    settlement, is_bare = _wall_times(expiry, venue)
    if terms is not None:
        is_bare, settlement = is_bare | np.isnat(settlement), np.where(np.isnat(settlement), terms.day, settlement)
    fields = {"as_of": as_of_times, "as_of_is_bare": as_of_is_bare, "settlement": settlement, "is_bare": is_bare}
    return fields | {"years": np.full(len(everywhere), np.nan) if years is None else years}, venue_name
