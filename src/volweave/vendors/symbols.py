"""Contract terms from an option's symbol or label."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.dates import DATE_PATTERN, DateOrder, parse_stamp, possible_orders
from volweave.quotes.products import INDEX_ROOTS
from volweave.vendors.cells import EITHER_ORDER, Column


class Form(NamedTuple):
    """One way to write a contract, in capitals. The group `letter` is A to L for calls' months, M to X for puts'."""

    pattern: str
    market: str | None = None  # "us" or "crypto", if only they write it so
    date_format: str | None = None
    is_loose: bool = False  # other text may match it, so it is tried only for a kind that nothing else gives


_ROOT, _STRIKE, _KIND = r"(?P<root>[A-Z][A-Z0-9./]{0,6}?)", r"(?P<strike>\d+(?:\.\d+)?)", r"(?P<kind>[CP])"
_KIND_WORD, _GAP = _KIND + r"(?:E|ALL|UT)?", r"[ _|:-]*"
_NAME_AND_DATE = (
    rf"(?:OPT(?:IDX|STK))?(?P<root>[A-Z][A-Z0-9.&/]*?)(?:-USD[CT]?| [A-Z]{{2}})?{_GAP}"
    rf"(?P<date>{DATE_PATTERN}|(?<=-)\d{{6}}(?=-))"
)
_OCC = Form(rf"(?:O:|\.|-)?{_ROOT} *(?P<date>\d{{6}}){_KIND}[\d.]*", "us", "%y%m%d")  # SPXW240105C04700000
FORMS = (
    _OCC,
    Form(rf"{_ROOT}_(?P<date>\d{{6}}){_KIND}{_STRIKE}", "us", "%m%d%y"),  # MSFT_052121P215
    Form(  # BTC-3APR26-70000-C
        rf"(?P<root>[A-Z0-9_]+)-(?P<date>\d{{1,2}}[A-Z]{{3}}\d\d)-(?P<strike>\d+(?:[D.]\d+)?)-{_KIND}(?:-USD[CT])?",
        "crypto",
        "%d%b%y",
    ),
    Form(rf"\$?{_ROOT}\|(?P<date>\d{{8}})\|{_STRIKE}(?P<suffix>W?){_KIND}", "us", "%Y%m%d"),  # SPY|20210115|25.00C
    Form(  # 11 Jan 1075.00 (SPXW1128A1075-E)
        rf"\d\d [A-Z]{{3}} {_STRIKE} \({_ROOT}(?P<date>\d{{4}})(?P<letter>[A-X])[\d.]+(?:-\w+)?\)", "us", "%y%d%m"
    ),
    Form(rf"{_NAME_AND_DATE}[ _|:-]+\$?{_STRIKE}{_GAP}{_KIND_WORD}(?: \(?[A-Z]+\)?)?"),  # XYZ Jun 21 2024 $50 Put
    Form(rf"{_NAME_AND_DATE}{_GAP}{_KIND_WORD}{_GAP}\$?{_STRIKE}(?: [A-Z]+)?"),  # XYZ US 06/21/24 P50 Equity
    Form(r"(?P<root>[A-Z][A-Z0-9]*?)\d(?P<letter>[A-X])(?:\d\dY)?\d+(?:[.,]\d+)?", is_loose=True),  # ERICB1A08Y97.50
    Form(rf".*\b{_KIND}(?:ALL|UT)\b.*", is_loose=True),
    Form(rf".*\d{_GAP}{_KIND}E?", is_loose=True),  # NIFTY25FEB23000CE
    Form(rf".*\b{_KIND} ?\d[\d.]*", is_loose=True),  # ESZ4 C5000
)
LONGEST_LABEL = 100
_DIGITS = "0123456789."


class Terms(NamedTuple):
    """What each symbol says. A text that is no option symbol has an empty root."""

    root: Labels
    day: Labels
    sign: Floats
    strike: Floats
    market: str | None
    month: Floats | None = None  # from 1, where a letter gives both it and the kind, and there is no day

    @property
    def is_us_listed(self) -> bool:
        return self.market == "us"

    @property
    def has_days(self) -> bool:
        return not np.isnat(self.day).all()


def _plain(text: str) -> str:
    return " ".join(text[:LONGEST_LABEL].upper().split())


def _occ_strikes(texts: pa.Array, series: pa.Array) -> Floats:
    """Only the full eight digits fix the scale: vendors that shorten them disagree on it."""
    tails = pc.binary_slice(texts.cast(pa.large_binary()), -8).cast(pa.large_string(), safe=False)
    is_full = pc.equal(pc.subtract(pc.binary_length(texts), pc.binary_length(series)), 8)
    digits = pc.if_else(pc.and_(is_full, pc.ascii_is_decimal(tails)), tails, None)
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False) / 1000


def _written_days(dates: list[str], column: Column, order: DateOrder | None, *, is_needed: bool) -> Labels:
    distinct = {date: "20" + date if re.fullmatch(r"\d{6}", date) else date for date in set(dates) if date}
    orders = [order] if order else possible_orders(distinct.values())
    if len(orders) > 1 and is_needed:
        column.refuse(column.values[0], EITHER_ORDER)
    stamps = {date: parse_stamp(text, orders[0]) for date, text in distinct.items() if len(orders) == 1}
    return np.array([stamp.moment if (stamp := stamps.get(date)) else "NaT" for date in dates], "M8[ms]")


def read_symbols(column: Column, order: DateOrder | None, *, needs_kind: bool, needs_day: bool) -> Terms | None:
    """None if the column holds something else, such as tickers."""
    cells = column.cells
    sample = {_plain(str(cell)) for cell in cells.iloc[:: len(cells) // 50 + 1]}
    forms = (form for form in FORMS if needs_kind or not form.is_loose)
    form = next((form for form in forms if any(re.fullmatch(form.pattern, text) for text in sample)), None)
    if form is None:
        return None
    texts = pa.chunked_array(pa.array(cells.astype("string").fillna(""), pa.large_string())).combine_chunks()
    texts = pc.ascii_upper(pc.ascii_trim_whitespace(texts))
    series = pc.ascii_rtrim(texts, _DIGITS) if form is _OCC else texts  # without their strikes, OCC symbols are few
    encoded, pattern = series.dictionary_encode(), re.compile(form.pattern)
    codes, matches = encoded.indices.to_numpy(), [pattern.fullmatch(_plain(t)) for t in encoded.dictionary.to_pylist()]

    def group(name: str) -> list[str]:
        return [match[name] if match and name in pattern.groupindex else "" for match in matches]

    dates, months = group("date"), None
    signs = np.array([{"C": 1.0, "P": -1.0}.get(kind, np.nan) for kind in group("kind")])
    if "letter" in pattern.groupindex:
        places = np.array([ord(letter) - ord("A") if letter else np.nan for letter in group("letter")])
        signs, months = 1 - 2 * (places // 12), places % 12 + 1  # twelve letters for calls, then twelve for puts
        dates = [date and f"{date}{month:02.0f}" for date, month in zip(dates, months, strict=True)]
    if form.date_format:
        days = pd.to_datetime(dates, format=form.date_format, errors="coerce").to_numpy("M8[ms]")
    else:
        days = _written_days(dates, column, order, is_needed=needs_day)
    if form is _OCC:
        strikes = _occ_strikes(texts, series)
    else:
        strikes = np.array([strike.replace("D", ".") or "nan" for strike in group("strike")], float)[codes]
    roots = np.array(group("root"), object)
    # The mark of a weekly makes another root only of an index that has one.
    roots = np.array(
        [r + s if r + s in INDEX_ROOTS else r for r, s in zip(roots, group("suffix"), strict=True)], object
    )
    month = months[codes] if months is not None and not form.date_format else None
    return Terms(roots[codes], days[codes], signs[codes], strikes, form.market, month)
