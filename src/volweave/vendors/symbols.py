"""Contract terms from OCC symbols (SPXW240105C04700000) and Deribit names (BTC-3APR26-70000-C)."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from volweave.numerics.arrays import Floats, Labels

_OCC = r"^(?:O:|\.|-)?(?P<root>[A-Z][A-Z0-9./]{0,6}?) *(?P<date>\d{6})(?P<kind>[CP])(?P<strike>\d+(?:\.\d+)?)$"
_DERIBIT = r"^(?P<root>[A-Z0-9_]+)-(?P<date>\d{1,2}[A-Z]{3}\d\d)-(?P<strike>\d+(?:D\d+)?)-(?P<kind>[CP])$"


class Terms(NamedTuple):
    """What each symbol says. A text that is no option symbol has an empty root."""

    root: Labels
    day: Labels
    sign: Floats
    strike: Floats
    is_occ: bool


def _distinct(texts: pa.Array) -> tuple[np.ndarray, list[str]]:
    encoded = texts.dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def read_symbols(cells: pd.Series) -> Terms | None:
    """None if the column holds something else, such as tickers."""
    sample = [str(cell).strip().upper() for cell in cells.iloc[:: len(cells) // 50 + 1]]
    pattern = next((p for p in (_OCC, _DERIBIT) if any(re.match(p, text) for text in sample)), None)
    if pattern is None:
        return None
    texts = pa.chunked_array(pa.array(cells.astype("str").fillna(""))).combine_chunks()
    parts = pc.extract_regex(pc.ascii_upper(pc.ascii_trim_whitespace(texts)), pattern)
    (root, roots), (date, dates), (kind, kinds), (strike, strikes) = (
        _distinct(pc.struct_field(parts, name).fill_null("")) for name in ("root", "date", "kind", "strike")
    )
    is_occ = pattern == _OCC
    days = pd.to_datetime(dates, format="%y%m%d" if is_occ else "%d%b%y", errors="coerce").to_numpy("M8[ms]")
    # Only the full eight digits fix the scale: vendors that shorten them disagree on it.
    values = [
        (int(text) / 1000 if len(text) == 8 and text.isdigit() else np.nan)
        if is_occ
        else text.replace("D", ".") or "nan"
        for text in strikes
    ]
    signs = np.array([{"C": 1.0, "P": -1.0}.get(text, np.nan) for text in kinds])
    return Terms(np.array(roots, object)[root], days[date], signs[kind], np.array(values, float)[strike], is_occ)
