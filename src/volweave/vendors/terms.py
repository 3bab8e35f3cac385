"""Each option's strike and kind, from its columns, its symbol, or its side of the row."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats, Labels
from volweave.vendors.cells import Column
from volweave.vendors.conflicts import Conflicts
from volweave.vendors.header import Side
from volweave.vendors.options import ReadOptions
from volweave.vendors.symbols import Terms, read_symbols
from volweave.vendors.tables import Table

STRIKE_ROUNDING = 0.006  # a column may round a symbol's thousandths to cents
KINDS = (
    dict.fromkeys(["c", "call", "calls", "ce", "1", "+1"], 1.0)
    | dict.fromkeys(["p", "put", "puts", "pe", "-1"], -1.0)
    | {"xx": np.nan}  # a future, in an exchange's daily file
)


def find_terms(table: Table, side: Side, options: ReadOptions) -> tuple[Side, Terms | None]:
    """What the symbols say, and the side with the column that said it as its symbol.

    A label in words is read only for a term that no column gives, and so is a letter after the strike.
    """
    fields = side.positions
    needs_kind = not (side.sign or "kind" in fields or options.get("kind"))
    needs_day = not fields.keys() & {"expiry", "years", "days"}
    is_tried = {"symbol": True, "label": needs_kind or needs_day or "strike" not in fields, "strike": needs_kind}
    for name in (name for name, is_so in is_tried.items() if is_so and name in fields):
        if (column := Column(table, fields[name])).is_numeric:
            continue
        terms = read_symbols(column, options.get("date_order"), needs_kind=needs_kind, needs_day=needs_day)
        if terms is not None:
            return side._replace(positions=fields | {"symbol": fields[name]}), terms
    return side, None


def known_terms(side: Side, terms: Terms | None) -> set[str]:
    """Which of the kind, the strike and the expiry the rows state themselves."""
    fields = side.positions.keys()
    is_known = {
        "kind": side.sign or terms or "kind" in fields,
        "strike": "strike" in fields or (terms and np.isfinite(terms.strike).any()),
        "expiry": fields & {"expiry", "years", "days"} or (terms and terms.has_days),
    }
    return {name for name, is_so in is_known.items() if is_so}


def with_symbols(fields: dict[str, Any], terms: Terms, scale: float, conflicts: Conflicts) -> dict[str, Floats]:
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


def check_month_letters(symbols: Column, months: Floats, settlement: Labels) -> None:
    """A letter is trusted for the kind only if it also gives the month of the expiry."""
    differ = (settlement.astype("M8[M]").view("i8") % 12 + 1 != months) & np.isfinite(months)
    symbols.refuse_rows(differ, "it does not tell a call from a put. Add a kind column, or pass kind=.")


def with_given_kind(sign: Floats, kind: str, place: str) -> Floats:
    if (sign == -KINDS[kind]).any():
        raise InputError(f"{place} states its own kinds, and not all are {kind}s, so kind= does not apply. Drop it.")
    return np.full(len(sign), KINDS[kind])


def calls_are_left(left: Mapping[str, Labels], right: Mapping[str, Labels]) -> bool | None:
    """Calls get cheaper as the strike rises, and puts dearer. None if the prices do not tell."""
    votes = 0.0
    for side, direction in ((left, -1), (right, 1)):
        price = np.fmax.reduce([side[name] for name in ("bid", "ask", "price", "last")])
        expiry = np.where(np.isnat(side["settlement"]), side["years"], side["settlement"].view("i8"))
        (rows,) = np.nonzero((price > 0) & (price < np.inf))
        rows = rows[np.lexsort((side["strike"][rows], expiry[rows]))]
        votes += direction * np.sign(np.diff(price[rows]))[expiry[rows][1:] == expiry[rows][:-1]].sum()
    return bool(votes > 0) if votes else None


def names_options(column: Column, strike: Floats) -> bool:
    """Whether a column named like a ticker holds each option's own symbol: one strike to a name, all with digits."""
    is_option = np.isfinite(strike) & (column.codes >= 0)
    codes = pd.unique(column.codes[is_option])
    if len(codes) < 3 or not all(re.search(r"\d", str(column.values[code])) for code in codes):
        return False
    return bool(pd.Series(strike[is_option]).groupby(column.codes[is_option]).nunique().max() == 1)
