"""A book of positions, read as quotes are: from the same formats, with the same columns and option symbols."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypedDict, cast

import numpy as np
import pandas as pd

from volweave.errors import InputError, as_sentence
from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.book import Book
from volweave.quotes.dates import DateOrder
from volweave.quotes.timeline import Timeline
from volweave.vendors import limits
from volweave.vendors.cells import Column, decimal_mark
from volweave.vendors.conflicts import Conflicts
from volweave.vendors.conventions import exercise_style
from volweave.vendors.header import Side, positions_of, repeated_name
from volweave.vendors.layouts import COMMON, SPELLINGS, normalise
from volweave.vendors.options import ReadOptions, check_options
from volweave.vendors.ranks import Rank
from volweave.vendors.records import Records, join
from volweave.vendors.roots import read_names, ticker
from volweave.vendors.rows import drop_non_quote_rows, holds_prices, of_market, read_styles
from volweave.vendors.settlement import settlement_times
from volweave.vendors.snapshots import underlying_of
from volweave.vendors.tables import Table, tables
from volweave.vendors.terms import find_terms, known_terms, with_symbols
from volweave.vendors.times import read_times

_TERMS = ("symbol", "label", "underlying", "root", "expiry", "years", "days", "strike", "kind", "exercise")
_SPELLINGS = {name: SPELLINGS[name] for name in (*_TERMS, "settles_at_open")} | {
    "quantity": ["quantity", "qty", "position", "pos", "netqty", "netposition", "contracts", "lots", "units", "size"],
    "multiplier": ["multiplier", "mult", "contractmultiplier", "contractsize", "lotsize"],
    "side": ["side", "longshort", "buysell", "direction"],
}
_SIDES = dict.fromkeys(["long", "l", "buy", "b"], 1.0) | dict.fromkeys(["short", "sell", "s"], -1.0)
_NEEDS = "A book has quantity, and either option symbols or strike, expiry and kind"
LARGEST_QUANTITY = 1e15


class BookOptions(TypedDict, total=False):
    """Keywords of `risk` and `explain`. Each may be left out, or None."""

    underlying: str | None  # picks one of several
    exercise: Literal["european", "american"] | None
    columns: Mapping[str, str] | None  # your column's name: our field's name
    date_order: DateOrder | None
    decimal: Literal[".", ","] | None


class Pricer(NamedTuple):
    """What the reader needs of the surface that is to price the book."""

    timeline: Timeline
    underlying: str
    displacement: float
    has_american_quotes: bool


def _rank(cells: list[str], renames: Mapping[str, str]) -> Rank:
    fields = positions_of(cells, renames, _SPELLINGS)
    found = [bool(fields.keys() & {"symbol", "label", "strike"}), "quantity" in fields]
    return Rank.SURE if all(found) else Rank.POSSIBLE if any(found) and len(cells) > 1 else Rank.NONE


def _fields(table: Table, renames: Mapping[str, str]) -> dict[str, int]:
    names = list(map(normalise, table.header))
    for column, name in renames.items():
        if name not in _SPELLINGS:
            raise InputError(f"columns= maps {column!r} to {name!r}. Map it to one of: {', '.join(_SPELLINGS)}.")
        if normalise(column) not in names:
            raise InputError(f"{table.name} has no column {column!r}, only {table.header}. Correct columns=.")
    fields = {name: at for name, at in positions_of(table.header, renames, _SPELLINGS).items() if name in _SPELLINGS}
    for name, at in fields.items():
        if name != "label" and names.count(names[at]) > 1:
            raise repeated_name(table.name, table.header[at])
    if "quantity" not in fields:
        raise InputError(f"{table.name} has no quantity among {table.header}. {_NEEDS}; name them with columns=.")
    return fields


def _quantities(columns: Mapping[str, Column], mark: str | None) -> Floats:
    quantity = columns["quantity"].numbers(mark)
    if "side" in columns:
        side = columns["side"].choice(_SIDES, "write long or short, or drop the column.")
        columns["side"].refuse_rows((quantity < 0) & (side > 0), "a quantity beside it is negative. Correct one.")
        quantity = np.where(np.isnan(side), quantity, side * np.abs(quantity))
    return quantity * columns["multiplier"].numbers(mark) if "multiplier" in columns else quantity


def _read_table(table: Table, options: ReadOptions) -> Records | None:
    renames = options.get("columns") or {}
    found = _fields(table, renames)
    kept, notes = drop_non_quote_rows(table, set(found.values()))
    if notes:  # a lone cell may be a position whose quantity was left out
        lone = table.take(~np.isin(table.rows, kept.rows))
        if find_terms(lone, Side(None, found), options)[1] is not None:
            raise InputError(f"{table.name} has an option with no quantity. {notes[0]} Complete or remove them.")
    if not len(kept.rows):
        return None
    table = kept
    side, terms = find_terms(table, Side(None, found), options)
    if missing := sorted({"strike", "expiry", "kind"} - known_terms(side, terms)):
        raise InputError(f"{table.name} has no {missing[0]} among {table.header}. {_NEEDS}; name them with columns=.")
    columns, size = {name: Column(table, at) for name, at in side.positions.items()}, len(table.rows)
    if "underlying" in columns and holds_prices(columns["underlying"]):
        del columns["underlying"]
    conflicts, layout = Conflicts(columns, frozenset(renames.values())), COMMON
    marked = ("strike", "quantity", "years", "expiry")
    mark = options.get("decimal") or decimal_mark(columns[name] for name in marked if name in columns)
    fields: dict[str, Any] = {"file": np.full(size, table.name, object), "row": table.rows}
    fields |= read_styles(columns, side, size) | {"quantity": _quantities(columns, mark)}
    fields["strike"] = columns["strike"].numbers(mark) if "strike" in columns else np.full(size, np.nan)
    if terms is not None:
        fields |= with_symbols(fields, terms, 1.0, conflicts)
        layout = of_market(layout, terms)
    fields |= read_names(columns, terms, "", fields["strike"])
    fields |= read_times(table, conflicts, layout, terms, mark, options, {}, fields["underlying"])
    index = table.cells.index if table.is_typed else None
    return Records(fields, layout, True, index, (*table.notes, *notes, *conflicts.notes))


def _refuse(records: Records, is_bad: Bools, fault: str) -> None:
    if is_bad.any():
        others = f" So it is with {is_bad.sum() - 1:,} more." if is_bad.sum() > 1 else ""
        records.refuse(is_bad.argmax(), fault + others)


def _of_underlying(records: Records, name: str, wanted: str) -> Records:
    """`name` is the surface's. An option on anything else would be priced wrongly, so only the user may drop it."""
    names = sorted(filter(None, pd.unique(records["underlying"])))
    listed = f"{records['file'][0]} holds options on {', '.join(names[:8])}"
    if not wanted:
        if len(names) > 1 or (name and names and names != [name]):
            surface = f", and this surface is of {name}" if name else ""
            raise InputError(f"{listed}{surface}. Pass underlying= to pick the name that it is to price.")
        return records
    if names and wanted not in names:
        raise InputError(f"{listed}, and none on {wanted}. Correct underlying=.")
    picked = records.take(np.isin(records["underlying"], (wanted, "")))
    note = f"The book's {len(records) - len(picked):,} positions on other names than {wanted} are left out."
    return replace(picked, notes=(*records.notes, note)) if len(picked) < len(records) else picked


def _exercise(records: Records, name: str, options: ReadOptions, pricer: Pricer, notes: list[str]) -> Bools:
    """As for quotes. An unknown root's style, which their prices would settle, is that of the surface's quotes."""
    if not options.get("exercise") and not (is_blank := np.isnan(records["american"])).all():
        _refuse(records, is_blank, "the exercise is missing. Write european or american, or pass exercise= for all.")
    american, is_known = exercise_style(records, name, options, notes)
    if is_known:
        return american
    american = american & pricer.has_american_quotes
    if american.any():
        notes.append("Exercise is taken to be American, as the surface's quotes were; exercise= changes that.")
    else:
        though = ", though the surface's quotes were American" if pricer.has_american_quotes else ""
        notes.append(f"Exercise is taken to be European{though}; exercise= changes that.")
    return american


def _years(records: Records, name: str, american: Bools, timeline: Timeline, notes: list[str]) -> Floats:
    """A bare date means what it does in a query, unless a root or a column says at which hour it settles."""
    years, stated = records["years"].copy(), records["settlement"]
    if not (is_dated := ~np.isnat(stated)).any():
        return years
    if timeline.as_of is None:
        fault = "the expiry is a date, but the surface has none. Give years, or fit it with as_of=."
        _refuse(records, is_dated & np.isnan(years), fault)
        return years
    is_told = np.isfinite(records["settles_at_open"]) | ((records["root"] != "") & (timeline.venue_name == "us"))
    is_only_day = is_dated & records["is_bare"] & ~is_told
    moments = settlement_times(records, name, american, notes if is_told.any() else [])
    years[is_dated] = timeline.years(moments[is_dated] - timeline.as_of)
    days, slot = np.unique(stated[is_only_day].astype("M8[D]"), return_inverse=True)
    years[is_only_day] = timeline.years(days.tolist())[slot]
    return years


def read_book(source: object, given: BookOptions, pricer: Pricer) -> Book:
    timeline, name = pricer.timeline, pricer.underlying
    lowest_strike = 0 - pricer.displacement  # a plain minus would be shown as -0
    known = BookOptions.__annotations__
    if unknown := given.keys() - known.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. A book's options are: {', '.join(known)}.")
    check_options(cast(ReadOptions, given))
    options = cast(ReadOptions, {**given, "venue": timeline.venue_name})
    parts: list[Records] = []
    for table in tables(source, partial(_rank, renames=given.get("columns") or {})):
        if part := _read_table(table, options):
            parts.append(part)
        limits.refuse_over(sum(map(len, parts)), limits.ROWS, "positions", table.name, "Net them, or split it")
    if not parts:
        raise InputError(f"The book has no positions. {_NEEDS}.")
    records = _of_underlying(join(parts), name, ticker(given.get("underlying") or ""))
    name, notes = underlying_of(records) or name, list(records.notes)

    not_an_option = "this is no option, as it has no {}. Complete it, or remove it from the book."
    _refuse(records, np.isnan(records["strike"]), not_an_option.format("strike"))
    _refuse(records, np.isnan(records["sign"]), not_an_option.format("kind"))
    _refuse(records, np.isnat(records["settlement"]) & np.isnan(records["years"]), not_an_option.format("expiry"))
    _refuse(records, ~(np.abs(records["quantity"]) < LARGEST_QUANTITY), "the quantity is missing or huge. Give it.")
    is_priced = (records["strike"] > lowest_strike) & np.isfinite(records["strike"])
    _refuse(records, ~is_priced, f"the strike is out of range. Give a finite one above {lowest_strike:g}.")
    _refuse(records, records["adjusted"], "the contract is adjusted, so its deliverable is unknown. Remove it.")

    american = _exercise(records, name, options, pricer, notes)
    years = _years(records, name, american, timeline, notes)
    _refuse(records, years <= 0, "the option has expired by the surface's valuation time. Remove it.")
    _refuse(records, years > limits.YEARS, f"the expiry is over {limits.YEARS:g} years away. Correct it.")
    index = pd.RangeIndex(len(records)) if records.index is None else records.index
    return Book(
        index, records["strike"], years, records["sign"], american, records["quantity"], tuple(map(as_sentence, notes))
    )
