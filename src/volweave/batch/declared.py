"""The events and dividends that the user declares for a batch: the same for all names, or by name from a table."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.quotes.chain import Chain
from volweave.quotes.dates import DateOrder, Moment, possible_orders
from volweave.vendors.cells import Column, decimal_mark
from volweave.vendors.layouts import normalise
from volweave.vendors.options import ReadOptions
from volweave.vendors.ranks import Rank
from volweave.vendors.roots import ticker
from volweave.vendors.tables import NoHeaderError, tables

_FIELDS = {"events": ("underlying", "date"), "dividends": ("underlying", "date", "amount")}
_SYNONYMS = {
    "ticker": "underlying",
    "symbol": "underlying",
    "exdate": "date",
    "exdividenddate": "date",
    "dividend": "amount",
}

type ByName = dict[str, dict[Moment | float, float]]  # the amount on each date, which for an event is zero


@dataclass(frozen=True)
class Declared:
    events_of_all: list[Any] | None
    events: ByName
    dividends: ByName

    def of_names(self, names: Iterable[str]) -> Self:
        """The part that one task needs, as the tables may hold years of a whole market."""
        wanted = set(map(ticker, names))
        events, dividends = (
            {name: all_[name] for name in wanted & all_.keys()} for all_ in (self.events, self.dividends)
        )
        return replace(self, events=events, dividends=dividends)

    def events_of(self, name: str, chain: Chain) -> list[float] | None:
        """In years. None leaves them to be inferred, as a history of past events says nothing of the next."""
        if self.events_of_all is not None:
            return chain.timeline.years(self.events_of_all, "events").tolist()
        years = chain.timeline.years(list(self.events.get(ticker(name), ())), "events")
        if not (years > 0).any():
            return None
        # One at today's close stays in, so that the fit notes that it may be meant for the next day.
        return sorted(years[(years >= 0) & (years <= np.nanmax(chain.table.expiry) + 1e-9)].tolist())


def is_table(given: object) -> bool:
    return isinstance(given, str | os.PathLike) or hasattr(given, "columns")


def _fields(header: Sequence[str]) -> list[str]:
    return [_SYNONYMS.get(name, name) for name in map(normalise, header)]


def _parts(kind: str, source: object) -> Iterator[list[Column]]:
    """The columns of each part of the table, without its empty rows."""
    wanted = _FIELDS[kind]
    needs = f"A table of {kind} needs the columns {', '.join(wanted)}"

    def rank(header: Sequence[str]) -> Rank:
        return Rank.SURE if set(wanted) <= set(_fields(header)) else Rank.POSSIBLE

    try:
        parts = list(tables(source, rank))
    except NoHeaderError as error:
        raise InputError(f"{needs}. Add them to {error.place}.") from error
    except InputError as error:
        raise InputError(f"{needs}. {error}") from error
    for table in parts:
        if table.has_siblings:  # a sheet of dividends would pass for one of events
            raise InputError(f"{table.name} is one of several sheets. Save the sheet of {kind} as a file of its own.")
        fields = _fields(table.header)
        if any(fields.count(field) != 1 for field in wanted):
            raise InputError(f"{needs}, once each, but {table.name} has {table.header}. Rename or drop columns.")
        places = [fields.index(field) for field in wanted]
        filled = table.take(np.any([Column(table, at).labels() != "" for at in places], axis=0))
        yield [Column(filled, at) for at in places]


def _dates(column: Column, order: DateOrder | None) -> list[pd.Timestamp]:
    orders = [order] if order else possible_orders(column.values)
    if len(orders) != 1:
        raise InputError(
            f"{column.table.name}, column {column.name!r} does not show one order of day and month. "
            "Write its dates as 2024-06-21, or pass date_order='mdy' or date_order='dmy'."
        )
    codes, distinct = column.stamps(orders[0])
    stamps = [distinct[code] for code in codes]
    column.refuse_rows([stamp is None for stamp in stamps], "give a date such as 2024-06-21, or drop the row.")
    is_unclear = [bool(stamp and stamp.ambiguous_zone) for stamp in stamps]
    column.refuse_rows(is_unclear, "that names several zones. Write the offset, as in +05:30.")
    return [stamp.moment for stamp in stamps if stamp]


def _by_name(kind: str, source: object, options: ReadOptions) -> ByName:
    found: ByName = {}
    for names, dates, *cash in _parts(kind, source):
        labels, amounts = names.labels(), np.zeros(len(names.cells))
        names.refuse_rows(labels == "", "name the underlying, or drop the row.")
        for column in cash:
            amounts = column.numbers(options.get("decimal") or decimal_mark(cash))
            is_yield = [label.endswith("%") for label in column.labels()]
            is_bad = ~(np.isfinite(amounts) & (amounts >= 0)) | np.array(is_yield, bool)
            column.refuse_rows(is_bad, "give the cash paid on one share, zero or more.")
        rows = zip(map(ticker, labels), _dates(dates, options.get("date_order")), amounts, strict=True)
        for at, (name, date, amount) in enumerate(rows):
            if cash and date in found.get(name, ()):
                raise InputError(
                    f"{dates.table.place(at, dates.position)} gives {name} a second dividend on {date:%Y-%m-%d}. "
                    "Drop the row if it is a copy, or add the two amounts in one row."
                )
            found.setdefault(name, {})[date] = float(amount)
    return found


def read_declared(events: Any, dividends: object, options: ReadOptions) -> Declared:
    """Dividends that are no table are the reader's option, and are left to it."""
    if isinstance(events, Mapping | pd.Series):
        raise InputError(f"events is {events!r:.80}. Give a table with underlying and date, or a list for all names.")
    is_for_all = events is not None and not is_table(events)
    return Declared(
        (list(events) if np.iterable(events) else [events]) if is_for_all else None,
        _by_name("events", events, options) if is_table(events) else {},
        _by_name("dividends", dividends, options) if is_table(dividends) else {},
    )
