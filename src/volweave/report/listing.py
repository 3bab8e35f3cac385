"""A table that the page sorts and filters, as the data that `assets/tables.js` reads."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from volweave.report.scales import PRICE_DIGITS, rounded

type Target = list[float | None]  # an expiry's place in the menu; for a quote, then its strike and its vol in percent


@dataclass(frozen=True)
class Column:
    title: str
    values: Sequence[str | float | None]
    is_text: bool
    decimals: int | None = None
    order: Sequence[float | None] | None = None  # what it sorts by, if not its values


def texts(title: str, values: Iterable[object], order: ArrayLike | None = None) -> Column:
    cells = [value if isinstance(value, str) else None for value in values]
    return Column(title, cells, is_text=True, order=None if order is None else rounded(order, PRICE_DIGITS))


def numbers(title: str, values: ArrayLike, decimals: int | None = None, digits: int = PRICE_DIGITS) -> Column:
    """Without `decimals`, each number is shown with as many of its significant `digits` as it needs."""
    return Column(title, rounded(values, digits), is_text=False, decimals=decimals)


@dataclass(frozen=True)
class Listing:
    """Columns with nothing in them are left out."""

    columns: list[Column]
    filter: str | None = None  # the title of the column that a menu filters by
    targets: Sequence[Target | None] | None = None  # where each row leads
    levels: Sequence[str] | None = None  # of each row: good, doubtful or bad

    def to_json(self) -> str:
        needed = (self.columns[0].title, self.filter)
        kept = [one for one in self.columns if one.title in needed or any(value is not None for value in one.values)]
        return json.dumps(vars(self) | {"columns": list(map(vars, kept))}, separators=(",", ":"), allow_nan=False)
