"""Contract terms from OCC symbols (SPXW240105C04700000), TD Ameritrade's (MSFT_052121P215) and Deribit's
(BTC-3APR26-70000-C).
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from volweave.numerics.arrays import Floats, Labels

_OCC = re.compile(r"(?:O:|\.|-)?(?P<root>[A-Z][A-Z0-9./]{0,6}?) *(?P<date>\d{6})(?P<kind>[CP])")  # then the strike
_AMERITRADE = re.compile(r"(?P<root>[A-Z][A-Z0-9./]{0,6})_(?P<date>\d{6})(?P<kind>[CP])")  # then the strike
_DERIBIT = re.compile(
    r"(?P<root>[A-Z0-9_]+)-(?P<date>\d{1,2}[A-Z]{3}\d\d)-(?P<strike>\d+(?:[D.]\d+)?)-(?P<kind>[CP])(?:-USD[CT])?"
)
_DATE_FORMATS = {_OCC: "%y%m%d", _AMERITRADE: "%m%d%y", _DERIBIT: "%d%b%y"}
_DIGITS = "0123456789."


class Terms(NamedTuple):
    """What each symbol says. A text that is no option symbol has an empty root."""

    root: Labels
    day: Labels
    sign: Floats
    strike: Floats
    is_us_listed: bool


def _occ_strikes(texts: pa.Array, series: pa.Array) -> Floats:
    """Only the full eight digits fix the scale: vendors that shorten them disagree on it."""
    tails = pc.binary_slice(texts.cast(pa.large_binary()), -8).cast(pa.large_string(), safe=False)
    is_full = pc.equal(pc.subtract(pc.binary_length(texts), pc.binary_length(series)), 8)
    digits = pc.if_else(pc.and_(is_full, pc.ascii_is_decimal(tails)), tails, None)
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False) / 1000


def read_symbols(cells: pd.Series) -> Terms | None:
    """None if the column holds something else, such as tickers."""
    sample = [str(cell).strip().upper().rstrip(_DIGITS) for cell in cells.iloc[:: len(cells) // 50 + 1]]
    pattern = next((p for p in _DATE_FORMATS if any(map(p.fullmatch, sample))), None)
    if pattern is None:
        return None
    texts = pa.chunked_array(pa.array(cells.astype("string").fillna(""), pa.large_string())).combine_chunks()
    texts = pc.ascii_upper(pc.ascii_trim_whitespace(texts))
    series = pc.ascii_rtrim(texts, _DIGITS)  # without their strikes, OCC symbols are few
    encoded = series.dictionary_encode()
    codes, matches = encoded.indices.to_numpy(), map(pattern.fullmatch, encoded.dictionary.to_pylist())
    parts = [match.groupdict() if match else dict.fromkeys(pattern.groupindex, "") for match in matches]
    days = pd.to_datetime([part["date"] for part in parts], format=_DATE_FORMATS[pattern], errors="coerce")
    signs = np.array([{"C": 1.0, "P": -1.0}.get(part["kind"], np.nan) for part in parts])
    if pattern is _OCC:
        strikes = _occ_strikes(texts, series)
    elif pattern is _AMERITRADE:
        tails = pc.replace_substring_regex(texts, r"^.*[CP]", "").to_numpy(zero_copy_only=False)
        strikes = pd.to_numeric(tails, errors="coerce").astype(float)
    else:
        strikes = np.array([part["strike"].replace("D", ".") or "nan" for part in parts], float)[codes]
    roots = np.array([part["root"] for part in parts], object)
    return Terms(roots[codes], days.to_numpy("M8[ms]")[codes], signs[codes], strikes, pattern is not _DERIBIT)
