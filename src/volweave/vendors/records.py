"""A table of cells into records: one for each quote, with our fields, as the file states them."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats, Ints, Labels
from volweave.quotes.venues import VENUES, Venue
from volweave.vendors.cells import Column, decimal_mark, read_number
from volweave.vendors.conflicts import Conflicts
from volweave.vendors.header import Side, sides
from volweave.vendors.layouts import Layout, normalise, recognise
from volweave.vendors.options import ReadOptions
from volweave.vendors.roots import read_names
from volweave.vendors.symbols import Terms, read_symbols
from volweave.vendors.tables import Table
from volweave.vendors.times import read_times

NUMBERS = ("strike", "bid", "ask", "price", "last", "bid_vol", "vol", "ask_vol", "forward", "discount", "spot")
_KINDS = dict.fromkeys(["c", "call", "calls", "ce", "1", "+1"], 1.0) | dict.fromkeys(
    ["p", "put", "puts", "pe", "-1"], -1.0
)
_STYLES = dict.fromkeys(["a", "am", "amer", "american"], 1.0) | dict.fromkeys(["e", "eu", "euro", "european"], 0.0)
_FLAGS = dict.fromkeys(["1", "true", "am"], 1.0) | dict.fromkeys(["0", "false", "pm"], 0.0)
_STANDARD = {"contract_size": ("1", "100", "regular", "-99"), "special_settlement": ("0", "false")}
_IVYDB_SERIES = ("w", "d", "m")  # weeklies, dailies and month ends
STRIKE_ROUNDING = 0.006  # a column may round a symbol's thousandths to cents


@dataclass(frozen=True, eq=False)
class Records:
    """Columns by field name, all of one length. They may span several underlyings and days."""

    columns: dict[str, Labels]
    layout: Layout
    in_prices: bool
    index: pd.Index | None = None  # of the frame they came from
    notes: tuple[str, ...] = field(default=())

    def __len__(self) -> int:
        return len(self.columns["row"])

    def __getitem__(self, name: str) -> Labels:
        return self.columns[name]

    @property
    def venue_name(self) -> str:
        """Of one underlying's records. The field `venue` is empty where nothing tells."""
        return self["venue"][0] or "us"

    @property
    def venue(self) -> Venue:
        return VENUES[self.venue_name]

    @property
    def is_us_listed(self) -> bool:
        return self.venue_name == "us" and (self.layout.us_listed or self.layout.venue == "us")

    def take(self, which: Bools | Ints) -> Self:
        index = None if self.index is None else self.index[which]
        return replace(self, columns={name: values[which] for name, values in self.columns.items()}, index=index)


def join(parts: list[Records]) -> Records:
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts:
        if (part.in_prices, part.layout.venue or "us") != (first.in_prices, first.layout.venue or "us"):
            raise InputError(
                f"{first['file'][0]} and {part['file'][0]} differ in market, or one has prices and the other "
                "vols. Fit them apart."
            )
    indices = [part.index for part in parts if part.index is not None]
    return replace(
        first,
        columns={name: np.concatenate([part[name] for part in parts]) for name in first.columns},
        index=first.index.append(indices[1:]) if first.index is not None and len(indices) == len(parts) else None,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _drop_non_quote_rows(table: Table, positions: set[int]) -> tuple[Table, tuple[str, ...]]:
    """Leave out empty rows, repeats of the header, and one-cell rows such as a footer."""
    if table.is_typed:
        return table, ()
    last, filled = table.cells[max(positions)].to_numpy(), np.zeros(len(table.rows), int)
    for position in positions:
        unsure = filled < 2
        filled[unsure] += table.cells[position].to_numpy()[unsure] != ""
    is_repeat = last == table.header[max(positions)].strip()
    keep = (filled > 1) & ~is_repeat
    if keep.all():
        return table, ()
    lines = table.rows[filled == 1]
    note = f"{table.name}: {len(lines)} one-cell lines hold no quote, the first being line {lines[:1].sum()}."
    return replace(table, cells=table.cells[keep], rows=table.rows[keep]), ((note,) if len(lines) else ())


def _title_fields(table: Table, layout: Layout) -> dict[str, str]:
    """What the title and the file's name say."""
    title = "\n".join("|".join(cells) for cells in table.title)
    searches = ((layout.title, title), (layout.file_name, table.name))
    matches = [re.search(pattern, text, re.IGNORECASE) for pattern, text in searches if pattern]
    return {name: text for match in matches if match for name, text in match.groupdict().items()}


def _is_unusual(usual: tuple[str, ...], value: object) -> bool:
    return str(value).lower().removesuffix(".0") not in usual


def looks_like_volume(values: Floats) -> bool:
    distinct = np.unique(values[(values > 0) & np.isfinite(values)])
    return len(distinct) > 2 and bool((distinct % 1 == 0).all())


def _vol_is_volume(columns: dict[str, Column], chosen: frozenset[str], options: ReadOptions) -> bool:
    """Beside last prices, a column named only "Vol" is a volume if it holds whole numbers."""
    if not {"vol", "last"} <= columns.keys() or columns.keys() & {"bid", "ask", "price"} or "vol" in chosen:
        return False
    vol = columns["vol"]
    if options.get("vol_unit") or options.get("use_last") or not normalise(vol.name).endswith("vol"):
        return False
    is_implied = "impl" in normalise(vol.name) or "%" in vol.name
    return not is_implied and looks_like_volume(vol.numbers(options.get("decimal") or decimal_mark([vol]) or "."))


def _has_prices(table: Table, fields: set[str], has_kind: bool, options: ReadOptions) -> bool:
    """Prices outrank vols, which vendors compute with their own rates or fill with placeholders."""
    prices = fields & {"bid", "ask", "price"} or (options.get("use_last") and "last" in fields)
    if prices and has_kind:
        return True
    if fields & {"vol", "bid_vol", "ask_vol"}:
        return False
    if prices:
        remedy = "nothing to tell calls from puts. Add a kind column or, if they are vols, map them with columns="
    elif "last" in fields:
        remedy = "only last trade prices, which may be stale. Pass use_last=True to fit them"
    else:
        remedy = "no bid, ask, price or vol. Name them with columns="
    raise InputError(f"{table.name} has the columns {table.header}, with {remedy}.")


def _unit(name: str, column: Column, options: ReadOptions) -> float:
    """100 for vols in percent, unless their cells carry the sign and are decimals already."""
    signed = [] if column.is_numeric else [value for value in column.values[:5] if str(value).endswith("%")]
    if signed and not name.endswith("vol"):
        column.refuse(signed[0], "a percentage. Give it in the underlying's currency.")
    unit = options.get("vol_unit") or ("percent" if "%" in column.name else "decimal")
    return 100.0 if name.endswith("vol") and unit == "percent" and not signed else 1.0


def _with_symbols(fields: dict[str, Any], terms: Terms, scale: float, conflicts: Conflicts) -> dict[str, Floats]:
    """Strikes and kinds, completed from the symbols and checked against them."""
    strike, sign = fields["strike"], fields["sign"]
    is_off, is_off_scaled = (np.abs(strike * factor - terms.strike) > STRIKE_ROUNDING for factor in (1, scale))
    # A symbol's strike needs the scale too, unless it is the column's that the scale brings into line.
    by_symbol = terms.strike * (1 if is_off_scaled.sum() < is_off.sum() else scale)
    differ = min(is_off, is_off_scaled, key=np.count_nonzero)
    ratios = np.divide(terms.strike, strike, out=np.full(len(strike), np.nan), where=strike > 1e-12)[differ]
    is_unit = len(ratios) > 1 and np.allclose(ratios, ratios[0], rtol=1e-3, atol=0)
    hint = f" If only their units differ, pass strike_scale={ratios[0]:.4g}." if is_unit else ""
    kinds_differ = (sign == -terms.sign) & ("kind" in conflicts.columns)
    return {
        "strike": conflicts.settle("strike", {"strike": strike * scale, "symbol": by_symbol}, differ, hint),
        "sign": conflicts.settle("kind", {"symbol": terms.sign, "kind": sign}, kinds_differ),
    }


def _read_side(table: Table, layout: Layout, side: Side, options: ReadOptions, stated: dict[str, str]) -> Records:
    columns = {name: Column(table, position) for name, position in side.positions.items()}
    conflicts = Conflicts(columns, frozenset((options.get("columns") or {}).values()))
    size, missing = len(table.rows), np.full(len(table.rows), np.nan)
    terms = read_symbols(columns["symbol"].cells) if "symbol" in columns else None
    if _vol_is_volume(columns, conflicts.chosen, options):
        del columns["vol"]
    in_prices = _has_prices(table, set(columns), bool(side.sign or terms or "kind" in columns), options)
    if "strike" not in columns and (terms is None or np.isnan(terms.strike).all()):
        raise InputError(f"{table.name} has no strike among its columns {table.header}. Name it with columns=.")
    if "underlying" in columns and "spot" not in columns and _holds_prices(columns["underlying"]):
        columns["spot"] = columns.pop("underlying")

    unread = {"vol", "bid_vol", "ask_vol"} if in_prices else {"bid", "ask", "price"}
    unread |= set() if options.get("use_last") else {"last"}
    numeric = {name: columns[name] for name in NUMBERS if name in columns and name not in unread}
    mark = options.get("decimal") or decimal_mark(columns[n] for n in (*numeric, "years", "expiry") if n in columns)
    fields: dict[str, Any] = dict.fromkeys(NUMBERS, missing) | {n: c.numbers(mark) for n, c in numeric.items()}
    fields["strike"] = fields["strike"] / layout.strike_divisor
    for name, column in numeric.items():
        fields[name] = fields[name] / _unit(name, column, options)
    if "spot" in stated:
        spot = read_number(stated["spot"], mark or ".") or read_number(stated["spot"], ".")
        fields["spot"] = np.full(size, spot or np.nan)

    def chosen(name: str, meanings: dict[str, float], remedy: str) -> Labels:
        return columns[name].choice(meanings, remedy) if name in columns else missing

    fields["sign"] = np.full(size, side.sign) if side.sign else chosen("kind", _KINDS, "write call or put.")
    fields["american"] = chosen("exercise", _STYLES, "write european or american.")
    for name in ("settles_at_open", "class_settles_at_open"):
        fields[name] = chosen(name, _FLAGS, "write 1 or 0.")
    fields["is_weekly"] = np.zeros(size, bool)
    if "is_weekly" in columns:
        fields["is_weekly"] = columns["is_weekly"].map(lambda mark: str(mark).lower() in _IVYDB_SERIES, False, bool)
    scale = float(options.get("strike_scale") or 1)
    if terms is None:
        fields["strike"] = fields["strike"] * scale
    else:
        fields |= _with_symbols(fields, terms, scale, conflicts)
        if terms.is_us_listed:
            layout = replace(layout, us_listed=True, premium_in_coin=False)
        elif layout.venue != "crypto":
            layout = replace(layout, venue="crypto", exercise="european", premium_in_coin=True)
    fields |= read_names(columns, terms, stated.get("underlying", ""), size)
    for name in columns.keys() & _STANDARD.keys():
        fields["adjusted"] |= columns[name].map(partial(_is_unusual, _STANDARD[name]), False, bool)
    fields |= {"file": np.full(size, table.name, object), "row": table.rows}
    fields |= read_times(table, conflicts, layout, terms, mark, options, stated, fields["underlying"])
    return Records(fields, layout, in_prices, table.cells.index if table.is_typed else None, tuple(conflicts.notes))


def _holds_prices(column: Column) -> bool:
    """A column named "underlying" is a ticker in some files and a price in others."""
    is_named_so = normalise(column.name) == "underlying"
    return is_named_so and all(re.fullmatch(r"[1-9][\d.,]*", str(value)) for value in column.values)


def read_records(table: Table, options: ReadOptions) -> Records | None:
    """None for a table with no rows."""
    layout = recognise(table.header)
    found = sides(table.header, layout, options.get("columns") or {}, table.name)
    positions = {position for side in found for position in side.positions.values()}
    if not positions:
        raise InputError(f"{table.name} has no known column among {table.header}. Name them with columns=.")
    table, notes = _drop_non_quote_rows(table, positions)
    if not len(table.rows):
        return None
    stated = _title_fields(table, layout)
    if named := options.get("underlying"):
        stated["underlying"] = named if "underlying" in stated else ""
    elif "underlying" in stated:
        notes += ("The underlying comes from the file's name.",)
    records = join([_read_side(table, layout, side, options, stated) for side in found])
    if len(found) == 2:  # each call, then its put
        records = records.take(np.arange(len(records)).reshape(2, -1).T.ravel())
    return replace(records, notes=notes + records.notes)
