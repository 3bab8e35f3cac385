"""The rows of a table into records."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Labels
from volweave.vendors.captions import sheet_underlying, with_caption_columns
from volweave.vendors.cells import Column, decimal_mark, read_number
from volweave.vendors.conflicts import Conflicts
from volweave.vendors.grids import as_rows
from volweave.vendors.header import Side, repeated_name, sides
from volweave.vendors.layouts import AXES, GRID_FIELDS, VALUE_FIELDS, VOL_FIELDS, Layout, normalise, recognise
from volweave.vendors.normal_vols import check_type_is_plain
from volweave.vendors.options import ReadOptions
from volweave.vendors.positions import read_positions
from volweave.vendors.records import Records
from volweave.vendors.roots import read_names
from volweave.vendors.swaptions import are_swap_tenors, check_one_swap, has_rate_columns, spare_tenors
from volweave.vendors.symbols import Terms
from volweave.vendors.tables import PART_ROWS, Table
from volweave.vendors.terms import (
    KINDS,
    calls_are_left,
    check_month_letters,
    find_terms,
    known_terms,
    with_given_kind,
    with_symbols,
)
from volweave.vendors.times import read_times
from volweave.vendors.values import (
    NUMBERS,
    check_not_normal,
    choose_vols,
    has_prices,
    read_values,
    states_unit,
    vol_is_volume,
)

_STYLES = dict.fromkeys(["a", "am", "amer", "american"], 1.0) | dict.fromkeys(["e", "eu", "euro", "european"], 0.0)
_FLAGS = dict.fromkeys(["1", "true", "am"], 1.0) | dict.fromkeys(["0", "false", "pm"], 0.0)
_STANDARD = {"contract_size": ("1", "100", "regular", "-99"), "special_settlement": ("0", "false")}
_IVYDB_SERIES = ("w", "d", "m")  # weeklies, dailies and month ends


def drop_non_quote_rows(table: Table, positions: set[int]) -> tuple[Table, tuple[str, ...]]:
    """Leave out empty rows, repeats of the header, and one-cell rows such as a footer."""
    if table.is_typed:
        return table, ()
    last, filled = table.cells[max(positions)].to_numpy(), np.zeros(len(table.rows), int)
    for position in positions:
        unsure = filled < 2  # two cells settle it, so most rows are spared the later columns
        filled[unsure] += table.cells[position].to_numpy()[unsure] != ""
    is_repeat = last == table.header[max(positions)].strip()
    keep = (filled > 1) & ~is_repeat
    if keep.all():
        return table, ()
    if not len(lines := table.rows[filled == 1]):
        return table.take(keep), ()
    note = f"{table.name}: lines with one cell hold no quote. There are {len(lines):,}, from line {lines[0]}."
    return table.take(keep), (note,)


def _title_fields(table: Table, layout: Layout) -> dict[str, str]:
    """What the title and the file's name say."""
    title = "\n".join("|".join(cells) for cells in table.title)
    searches = ((layout.title, title), (layout.file_name, table.name))
    matches = [re.search(pattern, text, re.IGNORECASE) for pattern, text in searches if pattern]
    return {name: text for match in matches if match for name, text in match.groupdict().items() if text}


def _is_unusual(usual: tuple[str, ...], value: object) -> bool:
    return str(value).lower().removesuffix(".0") not in usual


def _quotes_prices(table: Table, fields: set[str], known: set[str], options: ReadOptions) -> bool:
    """Or else vols. A delta places only a vol, so prices need a strike or a moneyness."""
    is_placed = "strike" not in known and bool(fields.intersection(AXES))
    if is_placed and fields.intersection(VOL_FIELDS):
        return False
    in_prices = has_prices(table, fields, "kind" in known or bool(options.get("kind")), options)
    if "strike" not in known and (not is_placed or "delta" in fields):
        raise InputError(f"{table.name} has no strike among its columns {table.header}. Name it with columns=.")
    return in_prices


def read_styles(columns: dict[str, Column], side: Side, size: int) -> dict[str, Labels]:
    """The fields for each option's kind, its exercise and when it settles."""

    def chosen(name: str, meanings: dict[str, float], remedy: str) -> Labels:
        return columns[name].choice(meanings, remedy) if name in columns else np.full(size, np.nan)

    fields = {
        "sign": np.full(size, side.sign) if side.sign else chosen("kind", KINDS, "write call or put."),
        "american": chosen("exercise", _STYLES, "write european or american."),
        "is_weekly": np.zeros(size, bool),
    }
    if "is_weekly" in columns:
        fields["is_weekly"] = columns["is_weekly"].map(lambda mark: str(mark).lower() in _IVYDB_SERIES, False, bool)
    return fields | {
        name: chosen(name, _FLAGS, "write 1 or 0.") for name in ("settles_at_open", "class_settles_at_open")
    }


def of_market(layout: Layout, terms: Terms) -> Layout:
    """With what the form of the symbols tells of the market."""
    if terms.is_us_listed:
        return replace(layout, us_listed=True, premium_in_coin=False)
    if terms.market == "crypto" and layout.venue != "crypto":
        return replace(layout, venue="crypto", exercise="european", premium_in_coin=True)
    return layout


def _read_side(
    table: Table, layout: Layout, side: Side, terms: Terms | None, options: ReadOptions, stated: dict[str, str]
) -> Records:
    """`stated` is what the title and the file's name say."""
    columns = {name: Column(table, position) for name, position in side.positions.items()}
    conflicts = Conflicts(columns, frozenset((options.get("columns") or {}).values()))
    size, known = len(table.rows), known_terms(side, terms)
    if vol_is_volume(columns, conflicts.chosen, options):
        del columns["vol"]
    are_normal = choose_vols(columns, options)
    in_prices, is_placed = _quotes_prices(table, set(columns), known, options), "strike" not in known
    if "underlying" in columns and "spot" not in columns and holds_prices(columns["underlying"]):
        columns["spot"] = columns.pop("underlying")

    unread = set(VOL_FIELDS) if in_prices else {"bid", "ask", "price"}
    unread |= set() if options.get("use_last") or "traded" in columns else {"last"}
    used = {name: column for name, column in columns.items() if name not in unread}
    vols = [used[name] for name in VOL_FIELDS if name in used]
    if vols and not (are_normal or options.get("vol_type")):
        check_not_normal(table, vols)
    marked = (*NUMBERS, "years", "expiry", *(AXES if is_placed else ()))
    mark = options.get("decimal") or decimal_mark(used[name] for name in marked if name in used)
    fields: dict[str, Any] = dict.fromkeys(NUMBERS, np.full(size, np.nan))
    fields |= read_values(used, mark, layout, options, may_be_rate=are_normal or bool(options.get("shift")))
    if is_placed:
        fields |= read_positions(columns, mark, size)
    if "traded" in columns:
        conflicts.notes.append(
            "A settlement price counts only if it is the day's closing trade, as the rest are a model's."
        )
    if "spot" in stated:
        spot = read_number(stated["spot"], mark or ".") or read_number(stated["spot"], ".")
        fields["spot"] = np.full(size, spot or np.nan)

    fields |= read_styles(columns, side, size)
    scale = float(options.get("strike_scale") or 1)
    if terms is None:
        fields["strike"] = fields["strike"] * scale
    else:
        fields |= with_symbols(fields, terms, scale, conflicts)
        layout = of_market(layout, terms)
    if kind := options.get("kind"):
        fields["sign"] = with_given_kind(fields["sign"], kind, table.name)
    fields |= read_names(columns, terms, stated.get("underlying", ""), fields["strike"])
    for name in columns.keys() & _STANDARD.keys():
        fields["adjusted"] |= columns[name].map(partial(_is_unusual, _STANDARD[name]), False, bool)
    # np.full would make a string for each row.
    fields |= {"file": np.array([table.name], object).repeat(size), "row": table.rows}
    fields |= read_times(table, conflicts, layout, terms, mark, options, stated, fields["underlying"])
    if terms is not None and terms.month is not None:
        check_month_letters(columns["symbol"], terms.month, fields["settlement"])

    is_of_rates = has_rate_columns(columns, options, is_placed=is_placed)
    if tenors := spare_tenors(table, columns):
        check_one_swap(tenors, fields)
        # Vols that stand beside normal ones are not in doubt.
        is_of_rates |= are_swap_tenors(tenors, fields["years"]) and "normal_vol" not in side.positions
    has_unit = any(map(states_unit, vols))
    if is_of_rates and not (are_normal or has_unit or options.get("vol_type") or options.get("vol_unit")):
        check_type_is_plain(table.name, np.concatenate([fields[name] for name in VOL_FIELDS]), fields["strike"])
    return Records(
        fields,
        layout,
        in_prices,
        table.cells.index if table.is_typed and not table.is_grid else None,
        tuple(conflicts.notes),
        vol_unit_is_stated=has_unit,
        in_normal_vols=are_normal and (not in_prices or options.get("vol_type") == "normal"),
        is_grid=table.is_grid,
    )


def holds_prices(column: Column) -> bool:
    """A column named "underlying" is a ticker in some files and a price in others."""
    is_named_so = normalise(column.name) == "underlying"
    return is_named_so and all(re.fullmatch(r"[1-9][\d.,]*", str(value)) for value in column.values)


def _side_by_side(table: Table, found: list[Side], left: Records, right: Records, *, is_presumed: bool) -> Records:
    """Each row's left quote, then its right one. Where only position tells the calls, their prices confirm it."""
    if left.form != right.form:
        raise InputError(
            f"{table.name} has prices for one of its calls and puts, and vols for the other. Give both alike."
        )
    if np.array_equal(left["sign"], right["sign"]):
        repeated = next(at for name, at in found[0].positions.items() if name in VALUE_FIELDS)
        raise repeated_name(table.name, table.header[repeated])
    records = replace(
        left,
        columns={name: np.column_stack([left[name], right[name]]).ravel() for name in left.columns},
        index=None if left.index is None else left.index.repeat(2),
        notes=tuple(dict.fromkeys(left.notes + right.notes)),
    )
    if not is_presumed:
        return records
    are_left = calls_are_left(left.columns, right.columns)
    reason = "as is usual" if are_left is None else "as their prices fall with the strike"
    note = f"Calls are taken to be on the {'right' if are_left is False else 'left'}, {reason}."
    signs = {"sign": np.tile([-1.0, 1.0] if are_left is False else [1.0, -1.0], len(left))}
    return replace(records, columns=records.columns | signs, notes=(*records.notes, note))


def _at_latest_stamp(records: Records) -> Records:
    """Unless contracts recur, or might in another part of the file, which makes it a history."""
    if len(records) >= PART_ROWS or records.contracts().duplicated().any():
        return records
    latest = pd.Series(records["as_of"]).groupby(records["underlying"]).transform("max").to_numpy("M8[ms]")
    return replace(records, columns=records.columns | {"as_of": latest})


def read_records(table: Table, options: ReadOptions) -> Records | None:
    """None for a table with no rows."""
    table, renames = as_rows(table, options)
    layout, options = recognise(table.header), {**options, "columns": renames}
    found = sides(table.header, layout, renames, table.name)
    positions = {at for side in found for name, at in side.positions.items() if name not in GRID_FIELDS}
    if not positions:
        raise InputError(f"{table.name} has no known column among {table.header}. Name them with columns=.")
    table, notes = drop_non_quote_rows(table, positions)
    if not len(table.rows):
        return None
    stated = _title_fields(table, layout)
    if not table.has_siblings and (name := sheet_underlying(table)):
        stated.setdefault("underlying", name)
    if named := options.get("underlying"):
        stated["underlying"] = named if "underlying" in stated else ""
    elif "underlying" in stated:
        notes += (f"The underlying comes from the file's {'title' if layout.title else 'name'}.",)

    labelled = [find_terms(table, side, options) for side in found]
    known, width = known_terms(*labelled[0]), len(table.header)
    is_given = options.get("expiry") is not None or "expiry" in stated
    table = with_caption_columns(table, found[0].positions, known, is_given=is_given)
    added = {name: at for at, name in enumerate(table.header) if at >= width}
    if added and not table.is_typed:
        notes += (f"Sheets' names or the lines above the quotes give the {' and the '.join(added)}.",)
    parts = [
        _read_side(table, layout, side._replace(positions=side.positions | added), terms, options, stated)
        for side, terms in labelled
    ]
    records = parts[0]
    if len(parts) == 2:
        records = _side_by_side(table, found, *parts, is_presumed=found[0].is_presumed and labelled[0][1] is None)
    if layout.stamps_each_quote:
        records = _at_latest_stamp(records)
    return replace(records, notes=table.notes + notes + records.notes, rows_state_expiry="expiry" in known)
