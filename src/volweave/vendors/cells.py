"""Cells into numbers, dates and labels. Each distinct value is read once; what is ambiguous is refused."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from volweave.errors import InputError
from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.dates import DateOrder, Stamp, parse_stamp
from volweave.vendors.tables import Table

_BLANKS = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<empty>"}
)
EITHER_ORDER = "day and month could be either way. Pass date_order='dmy', 'mdy' or 'ymd'."
_DECORATION = re.compile(r"[\s'\N{RIGHT SINGLE QUOTATION MARK}$€£₹]|(?<=\d)[CPcps]$")  # 19.50C, or 0.03s for settled
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")
_WELL_FORMED = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{other}]\d\d)*([{other}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?%?")
    for mark, other in (".,", ",.")
}


class Column:
    """One column of a table, as its distinct values and a code for each row."""

    def __init__(self, table: Table, position: int) -> None:
        self.table, self.position = table, position
        self.name, self.cells = table.header[position], table.cells[position]
        self.is_numeric = self.cells.dtype.kind in "fiu"

    @cached_property
    def _factors(self) -> tuple[np.ndarray, list[Any]]:
        try:
            codes, values = pd.factorize(self.cells)
        except TypeError, OverflowError:  # lists, dictionaries and huge integers, from JSON
            codes, values = pd.factorize(self.cells.map(str))
        return codes, values.tolist()

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `values`, or -1 if its cell is missing."""
        return self._factors[0]

    @property
    def values(self) -> list[Any]:
        return self._factors[1]

    @property
    def has_percent_signs(self) -> bool:
        return not self.is_numeric and any(map(has_percent_sign, self.values))

    def refuse(self, value: object, remedy: str) -> NoReturn:
        position = int(np.argmax(self.codes == list(map(str, self.values)).index(str(value))))
        raise InputError(f"{self.table.place(position, self.position)} holds {str(value)[:60]!r}: {remedy}")

    def refuse_rows(self, is_bad: ArrayLike, remedy: str) -> None:
        """Refuse the first of these rows, if there is any."""
        if np.any(is_bad):
            at = int(np.argmax(is_bad))
            text = self.labels()[at]
            found = "is empty" if is_blank(text) else f"holds {text[:60]!r}"
            raise InputError(f"{self.table.place(at, self.position)} {found}: {remedy}")

    def map(self, read: Callable[[Any], Any], blank: Any, dtype: Any) -> Labels:
        """Read each distinct value, and spread the results over the rows."""
        results = [blank if is_blank(value) else read(value) for value in self.values]
        return np.array([*results, blank], dtype)[self.codes]

    def labels(self) -> Labels:
        def read(value: object) -> str:
            return "" if pd.isna(value) else str(int(value) if _is_whole(value) else value).strip()

        return np.array([*map(read, self.values), ""], object)[self.codes]  # "NA" and "NAN" are tickers

    def choice(self, meanings: Mapping[str, float], remedy: str) -> Floats:
        def read(value: object) -> float:
            key = str(value).strip().lower().removesuffix(".0")
            return meanings[key] if key in meanings else self.refuse(value, remedy)

        return self.map(read, np.nan, float)

    def numbers(self, mark: str | None) -> Floats:
        """`mark` is the table's decimal mark, if anything in the table shows it."""
        if self.is_numeric:
            return self.cells.to_numpy(float, na_value=np.nan, copy=True)
        if mark == ".":
            with suppress(ValueError, TypeError, OverflowError):
                return np.array([*self.values, np.nan], float)[self.codes]
        return self.map(lambda value: self.number(value, mark), np.nan, float)

    def number(self, value: object, mark: str | None) -> float:
        text = _plain(value)
        if mark is None and ("," in text or self.table.separator == ";") and _EITHER_WAY.fullmatch(text):
            self.refuse(value, "that could mark decimals or thousands. Pass decimal='.' or decimal=','.")
        number = read_number(text, (mark or ".") if isinstance(value, str) else ".")
        return self.refuse(value, "not a number. Correct it, or leave it empty.") if number is None else number

    def stamps(self, order: DateOrder | None) -> tuple[np.ndarray, list[Stamp | None]]:
        """A code for each row, and the stamp of each code."""

        def read(value: object) -> Stamp | None:
            if str(value) in ("0", "0.0"):  # the Unix time of something that has not happened
                return None
            return parse_stamp(value, order) or self.refuse(value, "not a date. Write it as 2024-06-21.")

        return self.codes, [*(None if is_blank(value) else read(value) for value in self.values), None]


def _is_whole(value: object) -> TypeGuard[float]:
    return isinstance(value, float) and value.is_integer()


def is_blank(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in _BLANKS


def has_percent_sign(value: object) -> bool:
    return str(value).strip().endswith("%")


def is_named_percent(name: str) -> bool:
    return bool(re.search("%|pct|percent", name, re.IGNORECASE))


def _plain(value: object) -> str:
    return _DECORATION.sub("", str(value).strip()).replace("\N{MINUS SIGN}", "-")


def read_number(text: str, mark: str) -> float | None:
    if _WELL_FORMED[mark].fullmatch(text) or text.lower().lstrip("+-") in ("inf", "infinity"):
        with suppress(ValueError):
            digits = text.replace("," if mark == "." else ".", "").replace(mark, ".")
            return float(digits[:-1]) / 100 if digits.endswith("%") else float(digits)
    return None


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The mark under which most numbers of the table make sense, judged on the first that only make sense one way."""
    votes = {".": 0, ",": 0}
    for column in columns:
        texts = [] if column.is_numeric else (_plain(value) for value in column.values if isinstance(value, str))
        for text in texts:
            marks = [mark for mark in votes if read_number(text, mark) is not None]
            if len(marks) == 1 and not _EITHER_WAY.fullmatch(text):
                votes[marks[0]] += 1
                if votes[marks[0]] == 25:
                    return marks[0]
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
