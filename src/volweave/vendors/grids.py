"""A matrix of vols, or an FX broker's table, into a table with one quote a row."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Labels
from volweave.vendors.cells import is_blank, is_named_percent
from volweave.vendors.header import TIME_WORDS, has_values, positions_of
from volweave.vendors.layouts import AXES, normalise
from volweave.vendors.options import ReadOptions
from volweave.vendors.pillars import OFFSET, Pillar, Structure, is_number, is_time, read_pillar
from volweave.vendors.tables import Table

_TIMES = ("expiry", "years", "days")
_SIDES = ("bid", "ask", "offer", "mid")
_CONVENTION = re.compile(r"\s*(?:dns|delta|for|fwd|atm)", re.IGNORECASE)
_AXIS_WORDS = {
    "log_moneyness": r"(?:log|ln)\W?_?(?:money|\(?k/f)",
    "forward_moneyness": r"k/f|(?:forward|fwd)\W?_?money|% of (?:the )?(?:forward|fwd)",
    "spot_moneyness": r"k/s|spot\W?_?money|% of (?:the )?spot",
    "moneyness": r"money",
    "delta": r"delta",
    "offset_bp": r"offset\W*_?bp",
    "strike": r"strike|^k\b|\bk$",
}


def _is_filled(cells: Labels) -> Bools:
    return ~(pd.isna(cells) | np.vectorize(is_blank, otypes=[bool])(cells))


def _with_second_header(table: Table) -> Table:
    """A line of Bid, Ask or Mid under the header completes its names, each of which may span several columns."""
    below = [str(cell).strip().lower() for cell in table.cells.iloc[0, : len(table.header)]]
    sides = [cell if cell in _SIDES else "" for cell in below]
    if sum(map(bool, sides)) < 2:
        return table
    spanned = pd.Series([None if re.fullmatch(r"\s*|Unnamed.*", name) else name for name in table.header]).ffill()
    header = [f"{over} {side}" if side else name for name, over, side in zip(table.header, spanned, sides, strict=True)]
    return replace(table.take(slice(1, None)), header=header)


def _pillars(table: Table, *, expiries_may_run_across: bool) -> dict[int, Pillar]:
    """By column. A label such as 25D is also a tenor, and a column named atm may hold the convention's name."""
    found = {at: pillar for at, name in enumerate(table.header) if (pillar := read_pillar(name))}
    if expiries_may_run_across and all(is_time(table.header[at]) for at in found):
        return {}
    return {at: pillar for at, pillar in found.items() if not _CONVENTION.match(str(table.cells[at].iloc[0]))}


def _axis(table: Table, corner: str, labels: Labels, options: ReadOptions) -> str:
    """The field that the labels along the smile hold, or "grid_label" if only their values can tell."""
    texts = [str(label).strip() for label in pd.unique(labels)]
    has_wings = any(pillar and pillar.structure != Structure.ATM for pillar in map(read_pillar, texts))
    if has_wings or not any(map(is_number, texts)):
        return "delta"
    if any(map(OFFSET.fullmatch, texts)):
        return "offset_bp"
    if axis := options.get("axis"):
        return axis
    # Only the corner, or a line that holds nothing else, names the axis: a title may mention anything.
    lines = [" ".join(cells).strip() for cells in table.title if len(" ".join(cells).split()) <= 3]
    said = next(
        (a for text in (corner, *lines) for a, words in _AXIS_WORDS.items() if re.search(words, text.lower())), None
    )
    if said in (None, "strike") and (any("%" in text for text in texts) or "%" in corner):
        return "moneyness"
    return said or "grid_label"


def _check_rows(table: Table, down: Labels, has_quotes: Bools, *, may_repeat: bool) -> None:
    """Under a second header, or a second run of the same labels, lies another matrix."""
    is_labelled = _is_filled(down)
    is_stray = has_quotes & ~is_labelled & (np.arange(len(down)) > 0)
    is_repeat = has_quotes & is_labelled & pd.Series(down).astype(str).duplicated().to_numpy()
    if is_stray.any() or (not may_repeat and is_repeat.sum() > 1):
        is_faulty, fault = (is_stray, "no label") if is_stray.any() else (is_repeat, "an earlier line's label")
        raise InputError(
            f"{table.name}, line {table.rows[is_faulty.argmax()]} has {fault}, as if a second matrix began. "
            "Label the line, or give each matrix a file of its own."
        )


def _with_unread(table: Table, unread: list[int], *, is_strict: bool) -> Table:
    """A column that is neither a label nor a known field is named. In a matrix it may be a mistyped label."""
    names = [table.header[at] for at in unread]
    for name in names:
        if is_strict and re.search(r"\d|^\W*$", name):
            raise InputError(
                f"{table.name} has a column headed {name!r}, which is no strike, moneyness, delta or expiry. "
                "Correct its label, or remove the column."
            )
    return replace(table, notes=(*table.notes, f"{table.name}: the columns {names} are not read.")) if names else table


def _melted(
    table: Table, across: list[int], labels: dict[str, list[str]], fields: list[str], is_percent: bool
) -> Table:
    """A row for each filled cell of the columns `across`. Columns with the same labels are one quote's `fields`."""
    keys = list(zip(*labels.values(), strict=True))
    is_sided = len(set(fields)) > 1
    slots = [keys.index(key) if is_sided else at for at, key in enumerate(keys)]
    values = {field: np.full((len(table.rows), len(across)), "", object) for field in dict.fromkeys(fields)}
    for column, slot, field in zip(across, slots, fields, strict=True):
        values[field][:, slot] = table.cells[column].to_numpy(object)
    rows, columns = np.nonzero(np.any([_is_filled(cells) for cells in values.values()], axis=0))
    others = [at for at in range(len(table.header)) if at not in across]
    long = table.take(rows)
    cells = long.cells[others].set_axis(range(len(others)), axis="columns")
    added = {name: np.array(texts, object)[columns] for name, texts in labels.items()}
    added |= {f"{field} %" if is_percent else field: cells[rows, columns] for field, cells in values.items()}
    return replace(long, header=[table.header[at] for at in others], cells=cells, is_grid=True).with_columns(added)


def _of_pillars(table: Table, pillars: dict[int, Pillar]) -> Table:
    if any(pillar.structure == Structure.RISK_REVERSAL for pillar in pillars.values()):
        # Calls and puts beside risk reversals were derived from them.
        pillars = {at: pillar for at, pillar in pillars.items() if pillar.structure != Structure.OPTION}
    first: dict[str, str] = {}  # so that a bid and its ask get one label
    labels = [first.setdefault(repr(pillar._replace(field="")), table.header[at]) for at, pillar in pillars.items()]
    is_percent = any(is_named_percent(table.header[at]) for at in pillars)
    # Beside such columns, one named delta says which delta.
    header = ["delta_type" if normalise(name) == "delta" else name for name in table.header]
    fields = [pillar.field for pillar in pillars.values()]
    return _melted(replace(table, header=header), list(pillars), {"delta": labels}, fields, is_percent)


def _expiries_run_down(table: Table, corner: str, down: Labels, across: list[str]) -> bool:
    if any(map(is_time, across)):
        return False
    if any(map(is_time, down[:5])):
        return True
    times, places = TIME_WORDS.search(corner), re.search("|".join(_AXIS_WORDS.values()), corner.lower())
    if not (times or places):
        raise InputError(
            f"{table.name} has numbers both down and across, so either could be the expiries. "
            "Write what runs down in its corner cell, or as the name of a frame's index: years, days, strike, "
            "moneyness or delta."
        )
    return bool(times and (not places or times.start() < places.start()))


class _Shape(NamedTuple):
    """Where a grid's labels stand."""

    corner: int  # the column of those that run down
    across: list[int]  # the columns of values
    pillars: dict[int, Pillar]  # those among them that are named as ATM, 25DP or RR25 are
    is_timed: bool  # the corner's column is named as one of expiries


def _time_field(corner: str) -> str:
    return next((word for word in ("days", "years") if word in corner.lower()), "expiry")


def _unfolded(grid: Table, shape: _Shape, options: ReadOptions) -> Table:
    """Name the fields that run down and across, and give each cell a row."""
    corner, across, pillars, is_timed = shape
    down, labels = grid.cells[corner].to_numpy(object), [grid.header[at] for at in across]
    header = list(grid.header)
    name = (options.get("columns") or {}).get(header[corner], header[corner])
    if pillars or (is_timed and not any(map(is_time, labels))) or _expiries_run_down(grid, name, down, labels):
        header[corner] = header[corner] if is_timed else _time_field(name)
        if len(pillars) == len(across):
            return _of_pillars(replace(grid, header=header), pillars)
        along = _axis(grid, name, np.array(labels, object), options)
    else:
        if name == header[corner]:  # or else `columns=` has named the axis
            header[corner] = _axis(grid, name, down, options)
        along = _time_field(name) if is_number(labels[0]) else "expiry"
    are_vols = options.get("vol_unit") or options.get("vol_type") or "delta" in (along, header[corner])
    value = "price" if options.get("kind") and not are_vols else "vol"
    note = f"{grid.name} is read as a matrix of {value}s."
    # The corner cell joins the title, as it too may say what kind of vols these are.
    grid = replace(grid, header=header, title=(*grid.title, (name,)), notes=(*grid.notes, note))
    return _melted(grid, across, {along: labels}, [value] * len(across), is_percent=False)


def as_rows(table: Table, options: ReadOptions) -> tuple[Table, Mapping[str, str]]:
    """The table, unfolded if it is a grid, and the part of `columns=` that is still to be applied."""
    renames = options.get("columns") or {}
    fields = positions_of(table.header, renames)
    if not len(table.rows) or (has_values(table.header, fields) and fields.keys() & {"strike", "symbol", "label"}):
        return table, renames
    # `columns=` may rename a column to a pillar such as rr25, which is no field.
    named = {normalise(column): name for column, name in renames.items() if read_pillar(name)}
    rest = {column: name for column, name in renames.items() if normalise(column) not in named}
    grid = _with_second_header(replace(table, header=[named.get(normalise(name), name) for name in table.header]))
    if not len(grid.rows):
        return table, renames
    timed = next((fields[name] for name in _TIMES if name in fields), None)
    pillars = _pillars(grid, expiries_may_run_across=timed is None and not is_time(grid.cells[0].iloc[0]))
    plain = [at for at, name in enumerate(grid.header) if at not in pillars and (is_number(name) or is_time(name))]
    across = sorted([*pillars, *plain])
    if not (pillars or len(plain) > 1) or (has_values(table.header, fields) and fields.keys() & AXES):
        return table, renames
    is_used = _is_filled(grid.cells.iloc[:, : len(grid.header)].to_numpy(object)).T
    if not (others := [at for at, cells in enumerate(is_used) if at not in across and cells.any()]):
        return table, renames

    placed = next((fields[name] for name in ("strike", *AXES) if name in fields), None)
    unknown = [at for at in others if at not in fields.values()]
    corner = next(at for at in (timed, None if pillars else placed, *unknown, others[0]) if at is not None)
    if pillars:  # the header may be repeated further down
        grid = grid.take(grid.cells[across[-1]].astype(str).to_numpy() != grid.header[across[-1]])
    has_quotes = np.logical_or.reduce(_is_filled(grid.cells[across].to_numpy(object)), axis=1)
    is_panel = bool(fields.keys() & {"as_of", "underlying"})
    _check_rows(grid, grid.cells[corner].to_numpy(object), has_quotes, may_repeat=is_panel)
    grid = _with_unread(grid, [at for at in unknown if at > corner], is_strict=not pillars)
    return _unfolded(grid, _Shape(corner, across, pillars, is_timed=timed is not None), options), rest
