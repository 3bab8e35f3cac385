"""The columns that place a vol which has no strike, and those that state the conventions of its delta."""

import re
from collections.abc import Mapping

import numpy as np

from volweave.numerics.arrays import Floats, Labels
from volweave.vendors.cells import Column, has_percent_sign, is_named_percent
from volweave.vendors.layouts import AXES, normalise
from volweave.vendors.options import LARGEST_RATE, LARGEST_SCALE
from volweave.vendors.pillars import OFFSET, Structure, read_pillar

LARGEST_PLAIN_RATE = 0.2  # a larger rate in a column may be in percent
_ADJUSTED = r"(?:premium|prem|p)(?:adjusted|adj|included|incl|a)|adjusted|pct|percent"
_DELTA_TYPE = re.compile(rf"({_ADJUSTED})?(spot|forward|fwd)(?:delta)?(?:({_ADJUSTED})|pips|unadjusted)?(?:delta)?")
_CHOICES: dict[str, dict[str, object]] = {
    "premium_adjusted": dict.fromkeys(["true", "yes", "y", "1"], True)
    | dict.fromkeys(["false", "no", "n", "0"], False),
    "atm": dict.fromkeys(["dns", "atmdns", "deltaneutral", "deltaneutralstraddle"], "dns")
    | dict.fromkeys(["forward", "fwd", "atmf", "atmforward"], "forward"),
    "strangle": {"market": "market", "broker": "market", "smile": "smile"},
}


def _choice(column: Column, meanings: Mapping[str, object]) -> Labels:
    def read(value: object) -> object:
        if (key := normalise(str(value).removesuffix(".0"))) not in meanings:
            column.refuse(value, f"write {' or '.join(map(str, dict.fromkeys(meanings.values())))}.")
        return meanings[key]

    return column.map(read, None, object)


def _delta_types(column: Column) -> tuple[Labels, Labels]:
    """The type, and whether it is premium-adjusted. In such a column a plain "spot" or "forward" is not."""

    def read(value: object) -> re.Match[str]:
        return _DELTA_TYPE.fullmatch(normalise(str(value))) or column.refuse(
            value, "write spot, forward, spot_premium_adjusted or forward_premium_adjusted."
        )

    return (
        column.map(lambda value: "spot" if read(value)[2] == "spot" else "forward", None, object),
        column.map(lambda value: any(read(value).group(1, 3)), None, object),
    )


def _rates(column: Column, mark: str | None) -> Floats:
    rates, is_percent = column.numbers(mark), column.has_percent_signs or is_named_percent(column.name)
    if column.has_percent_signs:
        # A cell with the sign is a decimal once it is read, and one without it is in percent like its neighbours.
        rates = rates / column.map(lambda value: 1.0 if has_percent_sign(value) else 100.0, 1.0, float)
    elif is_percent:
        rates = rates / 100
    if is_percent:
        column.refuse_rows(np.abs(rates) > LARGEST_RATE, f"give at most {LARGEST_RATE:.0%}.")
    else:
        remedy = "it may be in percent. Add _pct to the column's name if so, or write each rate with its % sign."
        column.refuse_rows(np.abs(rates) > LARGEST_PLAIN_RATE, remedy)
    return rates


def read_positions(columns: Mapping[str, Column], mark: str | None, size: int) -> dict[str, Labels]:
    """The fields `axis`, `position` and `structure`, the four conventions (None if unstated), and the two rates."""
    axis = next(name for name in AXES if name in columns)
    column, nothing = columns[axis], np.full(size, None, object)

    def position(value: object) -> float:
        if axis == "offset_bp" and (offset := OFFSET.fullmatch(str(value).strip())):
            return float(offset[1] + offset[2])
        pillar = read_pillar(str(value))
        number = pillar.delta if pillar else column.number(value, mark)
        return column.refuse(value, "too large. Correct it.") if abs(number) > LARGEST_SCALE else number

    def structure(value: object) -> int:
        return pillar.structure if (pillar := read_pillar(str(value))) else Structure.OPTION

    fields = {
        "axis": np.full(size, axis, object),
        "position": column.map(position, np.nan, float),
        "structure": column.map(structure, Structure.OPTION, np.int8),
        "delta_type": nothing,
        "premium_adjusted": nothing,
        "atm": column.map(
            lambda value: (pillar.atm or None) if (pillar := read_pillar(str(value))) else None, None, object
        ),
        "strangle": nothing,
    }
    if "delta_type" in columns:
        fields["delta_type"], fields["premium_adjusted"] = _delta_types(columns["delta_type"])
    fields |= {name: _choice(columns[name], meanings) for name, meanings in _CHOICES.items() if name in columns}
    for name in ("domestic_rate", "foreign_rate"):
        fields[name] = _rates(columns[name], mark) if name in columns else np.full(size, np.nan)
    return fields
