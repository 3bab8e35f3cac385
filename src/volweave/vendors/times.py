"""A table's valuation times and expiries, as the file states them."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Labels
from volweave.quotes.dates import DateOrder, Stamp, parse_foreign_stamp, parse_lone_stamp, parse_stamp, possible_orders
from volweave.quotes.products import product_named
from volweave.quotes.venues import DAY, LAST_SATURDAY_EXPIRY, VENUES, Venue, third_fridays
from volweave.vendors.cells import EITHER_ORDER, Column, is_blank
from volweave.vendors.conflicts import Conflicts
from volweave.vendors.durations import given_years, read_durations
from volweave.vendors.layouts import Layout
from volweave.vendors.options import ReadOptions
from volweave.vendors.symbols import Terms
from volweave.vendors.tables import Table

SEVERAL_EXPIRIES = (
    "For several expiries, write each one's date, such as 2024-06-21, in its sheet's name or on a line above its "
    "block, or add an expiry column."
)
_Stamps = tuple[np.ndarray, list[Stamp | None]]


def _title_stamp(text: str, place: str, venue: Venue, layout: Layout, options: ReadOptions) -> Stamp | None:
    text = text.replace("|", ",")  # a date with a comma, where the quotes around it were lost
    order = options.get("date_order") or layout.date_order
    joined = re.sub(r"\.\sm\.", "m", text)  # Spanish writes pm as "p. m."
    stamp = parse_stamp(text, order) or parse_foreign_stamp(joined)
    if stamp and stamp.is_clear_at(venue):
        return stamp
    if options.get("as_of") is None:
        fault = f"and {stamp.ambiguous_zone} names several zones" if stamp else "whose date or zone cannot be read"
        raise InputError(
            f"{place} is dated {text!r} in its title, {fault}. Pass the time at which its quotes were live, "
            "as in as_of='2024-06-21 20:15+05:30'."
        )
    return None


def given_stamp(name: str, value: object, order: DateOrder | None) -> Stamp:
    stamp = parse_stamp(value, order) if order else parse_lone_stamp(value)
    if stamp is None:
        raise InputError(f"{name} is {value!r}. Write it as '2024-06-21' or '2024-06-21 16:00'.")
    return stamp


def is_foreign(stamp: Stamp | None) -> bool:
    """Whether a time is in a zone outside the US. UTC says nothing of the place."""
    offset = None if stamp is None or stamp.is_bare else stamp.moment.utcoffset()
    return offset is not None and bool(offset) and not timedelta(hours=-10) <= offset <= timedelta(hours=-4)


def _date_order(columns: list[Column], layout: Layout, terms: Terms | None) -> DateOrder | None:
    """The one order that all the table's dates allow. Option symbols, then the vendor's habit, break a tie."""
    values = [*column.values for column in columns]
    orders = possible_orders(values)
    if len(orders) > 1 and terms is not None:
        days = set(pd.DatetimeIndex(np.unique(terms.day)))
        matches = {o: sum(bool(s and s.moment in days) for s in (parse_stamp(v, o) for v in values)) for o in orders}
        orders = [order for order in orders if matches[order] == max(matches.values())]
    if len(orders) > 1 and layout.date_order in orders:
        return layout.date_order
    if len(orders) == 1:
        return orders[0]
    for column in columns:
        for value in column.values:
            if len(possible_orders([value])) > 1:
                column.refuse(value, EITHER_ORDER)
    return next(iter(orders), None)


def _wall_times(stamps: _Stamps, venues: Mapping[str, Bools], as_utc: bool = False) -> tuple[Labels, Bools]:
    """Each row's wall-clock time at its own venue, at midnight for bare dates, and which are bare."""
    codes, distinct = stamps
    moments, is_bare = np.full(len(codes), "NaT", "M8[ms]"), np.zeros(len(codes), bool)

    def local(stamp: Stamp | None, venue: Venue) -> tuple[np.datetime64, bool]:
        if stamp and as_utc and stamp.moment.tzinfo is None:
            return venue.wall_time(stamp.moment.tz_localize("UTC")), False
        return stamp.local(venue) if stamp else (np.datetime64("NaT", "ms"), False)

    for name, rows in venues.items():
        which, used = pd.factorize(codes[rows])
        times, flags = zip(*(local(distinct[code], VENUES[name or "us"]) for code in used), strict=True)
        moments[rows], is_bare[rows] = np.array(times, "M8[ms]")[which], np.array(flags)[which]
    return moments, is_bare


def _with_time_of_day(days: _Stamps, column: Column, *, counts_milliseconds: bool) -> _Stamps:
    """Bare dates, completed by a column of times. A time keeps its zone, if it has one."""

    def read(value: object) -> Stamp:
        if counts_milliseconds and re.fullmatch(r"\d{1,8}(\.0)?", str(value)):
            return Stamp(pd.Timestamp("2000-01-03") + pd.Timedelta(milliseconds=float(str(value))), False)
        stamp = parse_stamp(f"2000-01-03 {value}" if ":" in str(value) else "")
        return stamp or column.refuse(value, "not a time of day. Write it as 15:45, or drop the column.")

    def joined(day: Stamp | None, time: Stamp | None) -> Stamp | None:
        if day is None or time is None or not day.is_bare:
            return day
        moment = pd.Timestamp(datetime.combine(day.moment.date(), time.moment.timetz()))
        return Stamp(moment, False, time.ambiguous_zone)

    times = [*(None if is_blank(value) else read(value) for value in column.values), None]
    # One number for each pair of a day and a time. The remainder turns a missing cell's code, -1, into the last.
    codes, pairs = pd.factorize(days[0] % len(days[1]) * len(times) + column.codes % len(times))
    return codes, [joined(days[1][pair // len(times)], times[pair % len(times)]) for pair in pairs]


def _venues(layout: Layout, names: Labels, expiries: list[Stamp | None], options: ReadOptions) -> dict[str, Bools]:
    """The rows of each venue: by the option, the layout, the underlying's name or the expiries' zone, else ""."""
    if stated := options.get("venue") or layout.venue or ("us" if layout.us_listed else None):
        return {stated: np.ones(len(names), bool)}
    offsets = {stamp.moment.utcoffset() for stamp in expiries if stamp and not stamp.is_bare}
    default = "" if offsets <= {None, timedelta(hours=-5), timedelta(hours=-4)} else "utc"
    codes, distinct = pd.factorize(names)
    given = [name for name in distinct if name]
    unnamed = given[0] if len(given) == 1 else options.get("underlying") or ""
    found = np.array([p.venue_name if (p := product_named(name or unnamed)) else default for name in distinct])
    return {str(venue): (found == venue)[codes] for venue in np.unique(found)}


def _with_symbol_days(settlement: Labels, terms: Terms, conflicts: Conflicts) -> Labels:
    """Until 2015 a US monthly was dated on a Saturday, which vendors give as that day or as the last trading day."""
    days = settlement.astype("M8[D]")
    symbol_days = terms.day.astype("M8[D]")
    differ = np.abs(days - symbol_days) >= DAY
    earlier, later = np.minimum(days, symbol_days)[differ], np.maximum(days, symbol_days)[differ]
    is_saturday = np.is_busday(later, weekmask="Sat") & (later <= LAST_SATURDAY_EXPIRY) & terms.is_us_listed
    is_third_friday = (later == third_fridays(later)) & terms.is_us_listed
    is_closed_between = ~VENUES["us"].is_open(earlier + DAY) & (later - earlier <= 2 * DAY)
    differ[differ] = ~((is_saturday | is_third_friday) & is_closed_between)
    return conflicts.settle("expiry", {"expiry": settlement, "symbol": terms.day}, differ)


def _no_expiry(table: Table) -> InputError:
    one = "" if table.has_siblings else "If all have one expiry, pass expiry=. "
    return InputError(
        f"{table.name} states no expiry in {table.header}. If a column holds it, name that with columns=. "
        f"{one}{SEVERAL_EXPIRIES}"
    )


def read_times(
    table: Table,
    conflicts: Conflicts,
    layout: Layout,
    terms: Terms | None,
    mark: str | None,
    options: ReadOptions,
    stated: Mapping[str, str],
    names: Labels,
) -> dict[str, Labels]:
    """The fields `venue`, `as_of`, `settlement` and `years`, with their flags. `stated` is from the title."""
    columns, size = conflicts.columns, len(table.rows)
    everywhere = np.zeros(size, int)
    if terms is not None and not terms.has_days:
        terms = None
    durations = read_durations(conflicts, mark, has_symbols=terms is not None)
    dated = {name: columns[name] for name in ("as_of", "expiry") if name in columns}
    if durations.is_expiry_column:
        del dated["expiry"]
    order = options.get("date_order") or _date_order(list(dated.values()), layout, terms)
    expiry: _Stamps = dated["expiry"].stamps(order) if "expiry" in dated else (everywhere, [None])
    years, given = durations.years, options.get("expiry")
    if years is None and "expiry" not in dated and terms is None:
        given = stated.get("expiry") if given is None else given
        if given is None:
            raise _no_expiry(table)
        if (duration := given_years(given)) is not None:
            years = np.full(size, duration)
        else:
            expiry = (everywhere, [given_stamp("expiry", given, options.get("date_order"))])
    elif given is not None:
        raise InputError(f"{table.name} states its own expiries, so expiry= does not apply. Drop it.")

    venues = _venues(layout, names, expiry[1], options)
    venue = np.empty(size, object)
    for name, rows in venues.items():
        venue[rows] = name
    title = None
    if "as_of" in stated:
        title = _title_stamp(stated["as_of"], table.name, VENUES[venue[0] or "us"], layout, options)
    as_of = dated["as_of"].stamps(order) if "as_of" in dated else (everywhere, [title])
    for name in ("time", "milliseconds"):
        if name in columns and any(stamp and stamp.is_bare for stamp in as_of[1]):
            as_of = _with_time_of_day(as_of, columns[name], counts_milliseconds=name == "milliseconds")
    as_of_times, as_of_is_bare = _wall_times(as_of, venues, layout.stamp_is_utc)
    settlement, is_bare = _wall_times(expiry, venues)
    if terms is not None:
        checked = _with_symbol_days(settlement, terms, conflicts)
        settlement, is_bare = checked, is_bare | (checked != settlement)
    return {
        "venue": venue,
        "as_of": as_of_times,
        "as_of_is_bare": as_of_is_bare,
        "as_of_is_foreign": np.array([is_foreign(stamp) for stamp in as_of[1]])[as_of[0]],
        "settlement": settlement,
        "is_bare": is_bare,
        "years": np.full(size, np.nan) if years is None else years,
        "counts_years": np.full(size, durations.is_in_years),
    }
