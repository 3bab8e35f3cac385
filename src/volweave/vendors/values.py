"""A table's columns of prices and vols: which to use, and in what unit."""

import re

import numpy as np

from volweave.errors import InputError
from volweave.numerics.arrays import Floats
from volweave.vendors.cells import Column, decimal_mark
from volweave.vendors.layouts import Layout, normalise
from volweave.vendors.lognormal import NORMAL_ADVICE, NORMAL_WORDS
from volweave.vendors.options import ReadOptions
from volweave.vendors.tables import Table

NUMBERS = ("strike", "bid", "ask", "price", "last", "bid_vol", "vol", "ask_vol", "forward", "discount", "spot")


def looks_like_volume(values: Floats) -> bool:
    distinct = np.unique(values[(values > 0) & np.isfinite(values)])
    return len(distinct) > 2 and bool((distinct % 1 == 0).all())


def vol_is_volume(columns: dict[str, Column], chosen: frozenset[str], options: ReadOptions) -> bool:
    """Beside last prices, a column named only "Vol" is a volume if it holds whole numbers."""
    if not {"vol", "last"} <= columns.keys() or columns.keys() & {"bid", "ask", "price"} or "vol" in chosen:
        return False
    vol = columns["vol"]
    if options.get("vol_unit") or options.get("use_last") or not normalise(vol.name).endswith("vol"):
        return False
    is_implied = "impl" in normalise(vol.name) or "%" in vol.name
    return not is_implied and looks_like_volume(vol.numbers(options.get("decimal") or decimal_mark([vol]) or "."))


def has_prices(table: Table, fields: set[str], has_kind: bool, options: ReadOptions) -> bool:
    """Prices outrank vols, which vendors compute with their own rates or fill with placeholders."""
    prices = fields & {"bid", "ask", "price"} or (options.get("use_last") and "last" in fields)
    if prices and has_kind:
        return True
    if fields & {"vol", "bid_vol", "ask_vol"}:
        return False
    if "normal_vol" in fields:
        raise InputError(f"{table.name} holds normal vols. {NORMAL_ADVICE}.")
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


def _has_percent_sign(value: object) -> bool:
    return str(value).strip().endswith("%")


def _is_named_percent(column: Column) -> bool:
    return "%" in column.name or normalise(column.name).endswith("pct")


def states_unit(column: Column) -> bool:
    return _is_named_percent(column) or (not column.is_numeric and any(map(_has_percent_sign, column.values)))


def _unit(name: str, column: Column, options: ReadOptions) -> float | Floats:
    """100 for vols in percent, unless their cells carry the sign and are decimals already."""
    is_vol = name.endswith("vol")
    signed = [] if column.is_numeric else list(filter(_has_percent_sign, column.values[: None if is_vol else 5]))
    if signed and not is_vol:
        other = f", or pass columns={{{column.name!r}: 'moneyness'}}" if name == "strike" else ""
        column.refuse(signed[0], f"a percentage. Give it in the underlying's currency{other}.")
    unit = options.get("vol_unit") or ("percent" if _is_named_percent(column) else None)
    divisor = 100.0 if is_vol and unit == "percent" else 1.0
    if not signed:
        return divisor

    def divisor_of(value: object) -> float:
        if unit is None and not _has_percent_sign(value) and re.search("[1-9]", str(value)):
            column.refuse(value, "other vols have a % sign. Pass vol_unit='percent' or 'decimal' for those without.")
        return 1.0 if _has_percent_sign(value) else divisor

    return column.map(divisor_of, 1.0, float)


def check_not_normal(table: Table, vols: list[Column], options: ReadOptions) -> None:
    texts = [*(column.name for column in vols), table.sheet, *(" ".join(cells) for cells in table.title)]
    for text in [] if options.get("vol_type") else texts:
        if NORMAL_WORDS.search(text) and (re.search("vol", text, re.IGNORECASE) or len(text.split()) < 3):
            raise InputError(
                f"{table.name} says {text.strip()[:60]!r}, so its vols look like normal ones. {NORMAL_ADVICE}. "
                "If these are lognormal, pass vol_type='lognormal'."
            )


def read_values(
    columns: dict[str, Column], mark: str | None, layout: Layout, options: ReadOptions
) -> dict[str, Floats]:
    """Those of NUMBERS that have a column, with the columns that complete or qualify them."""
    fields = {
        name: columns[name].numbers(mark) / _unit(name, columns[name], options) for name in NUMBERS if name in columns
    }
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
