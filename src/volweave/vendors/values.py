"""A table's columns of prices and vols: which to use, and in what unit."""

import re

import numpy as np

from volweave.errors import InputError
from volweave.numerics.arrays import Floats
from volweave.vendors.cells import Column, decimal_mark, has_percent_sign, is_named_percent
from volweave.vendors.layouts import VOL_FIELDS, Layout, normalise
from volweave.vendors.normal_vols import NORMAL_ADVICE
from volweave.vendors.options import ReadOptions
from volweave.vendors.tables import Table

NUMBERS = ("strike", "bid", "ask", "price", "last", "bid_vol", "vol", "ask_vol", "forward", "discount", "spot")
VOL_DIVISORS = {"decimal": 1.0, "percent": 100.0, "bp": 1e4}
_BASIS_POINTS = re.compile(r"(?<![a-z])(?:(?:normal)?vol)?(?:bps?|bpvol|basis points?)(?![a-z])", re.IGNORECASE)
_NORMAL = re.compile(r"(?<![a-z])(?<!log[ _-])(?:normal|bachelier|nvol)(?![a-z])", re.IGNORECASE)


def looks_like_volume(values: Floats) -> bool:
    values = values[(values > 0) & np.isfinite(values)]
    return bool((values == np.rint(values)).all()) and len(np.unique(values)) > 2


def vol_is_volume(columns: dict[str, Column], chosen: frozenset[str], options: ReadOptions) -> bool:
    """Beside last prices, a column named only "Vol" is a volume if it holds whole numbers."""
    if not {"vol", "last"} <= columns.keys() or columns.keys() & {"bid", "ask", "price"} or "vol" in chosen:
        return False
    vol = columns["vol"]
    if options.get("vol_unit") or options.get("use_last") or not normalise(vol.name).endswith("vol"):
        return False
    is_implied = "impl" in normalise(vol.name) or "%" in vol.name
    return not is_implied and looks_like_volume(vol.numbers(options.get("decimal") or decimal_mark([vol]) or "."))


def choose_vols(columns: dict[str, Column], options: ReadOptions) -> bool:
    """Make a column of normal vols the column `vol`, unless lognormal ones outrank it. True if the vols are normal."""
    vol_type = options.get("vol_type") or ("normal" if options.get("vol_unit") == "bp" else None)
    normal = columns.pop("normal_vol", None)
    if normal and "vol" in columns and vol_type == "normal":
        for name in VOL_FIELDS:
            columns.pop(name, None)
    is_named_normal = normal is not None and columns.setdefault("vol", normal) is normal
    return vol_type == "normal" if vol_type else is_named_normal


def has_prices(table: Table, fields: set[str], has_kind: bool, options: ReadOptions) -> bool:
    """Prices outrank vols, which vendors compute with their own rates or fill with placeholders."""
    prices = fields & {"bid", "ask", "price"} or (options.get("use_last") and "last" in fields)
    if prices and has_kind:
        return True
    if fields.intersection(VOL_FIELDS):
        return False
    if prices:
        remedy = (
            "nothing to tell calls from puts. Pass kind= if all are of one kind, add a kind column or, if they are "
            "vols, map them to vol, bid_vol and ask_vol with columns="
        )
    elif "last" in fields:
        remedy = "only last trade prices, which may be stale. Pass use_last=True to fit them"
    else:
        remedy = "no bid, ask, price or vol. Name them with columns="
    raise InputError(f"{table.name} has the columns {table.header}, with {remedy}.")


def _named_unit(column: Column) -> str | None:
    if is_named_percent(column.name):
        return "percent"
    return "bp" if _BASIS_POINTS.search(column.name) else None


def states_unit(column: Column) -> bool:
    return bool(_named_unit(column)) or column.has_percent_signs


def _vol_divisor(column: Column, options: ReadOptions) -> float | Floats:
    """A cell with a percent sign is a decimal once it is read."""
    unit = options.get("vol_unit") or _named_unit(column)
    divisor = VOL_DIVISORS[unit or "decimal"]
    if not column.has_percent_signs:
        return divisor

    def divisor_of(value: object) -> float:
        if unit is None and not has_percent_sign(value) and re.search("[1-9]", str(value)):
            column.refuse(value, "other vols have a % sign. Pass vol_unit='percent' or 'decimal' for those without.")
        return 1.0 if has_percent_sign(value) else divisor

    return column.map(divisor_of, 1.0, float)


def _check_no_percentage(name: str, column: Column) -> None:
    if column.has_percent_signs:
        value = next(filter(has_percent_sign, column.values))
        other = f", or pass columns={{{column.name!r}: 'moneyness'}}" if name == "strike" else ""
        column.refuse(value, f"a percentage. Give it in the underlying's currency{other}.")


def check_not_normal(table: Table, vols: list[Column]) -> None:
    """A title may mention anything, so it only raises the question."""
    for text in (*(column.name for column in vols), table.sheet, *(" ".join(cells) for cells in table.title)):
        is_about_vols = re.search("vol", text, re.IGNORECASE) or len(text.split()) < 3
        if is_about_vols and (_NORMAL.search(text) or _BASIS_POINTS.search(text)):
            raise InputError(
                f"{table.name} says {text.strip()[:60]!r}, so its vols may not be lognormal. {NORMAL_ADVICE}. "
                "If they are lognormal, pass vol_type='lognormal'."
            )


def read_values(
    columns: dict[str, Column], mark: str | None, layout: Layout, options: ReadOptions, *, may_be_rate: bool
) -> dict[str, Floats]:
    """Those of NUMBERS that have a column, with the columns that complete or qualify them."""
    fields = {name: columns[name].numbers(mark) for name in NUMBERS if name in columns}
    for name in fields:
        if name in VOL_FIELDS:
            fields[name] = fields[name] / _vol_divisor(columns[name], options)
        elif not (may_be_rate and name in ("strike", "forward", "spot")):
            _check_no_percentage(name, columns[name])
    if "strike" in fields:
        fields["strike"] = fields["strike"] / layout.strike_divisor
    if {"spot_bid", "spot_ask"} <= columns.keys():
        bid, ask, spot = (
            columns["spot_bid"].numbers(mark),
            columns["spot_ask"].numbers(mark),
            fields.get("spot", np.nan),
        )
        fields["spot"] = np.where((spot > 0) | ~((bid > 0) & (ask > 0)), spot, bid / 2 + ask / 2)
    if {"traded", "price", "last"} <= columns.keys():
        fields["last"] = np.where(columns["traded"].numbers(mark) > 0, fields["last"], np.nan)
        fields["price"] = np.where(fields["price"] == fields["last"], fields["price"], np.nan)
    return fields
