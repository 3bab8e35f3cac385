"""Terms that a table states outside its columns: in a sheet's name, on a line above a block, or in a JSON key."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Labels
from volweave.quotes.dates import DATE_PATTERN, MONTH_PATTERN
from volweave.quotes.products import INDEX_ROOTS, is_currency_pair, product_named
from volweave.vendors.cells import is_blank
from volweave.vendors.documents import NUMBER_KEY
from volweave.vendors.header import header_rank, positions_of
from volweave.vendors.ranks import Rank
from volweave.vendors.tables import Table

CAPTION_CELLS = 4  # commas may split a caption into this many
_DATE = re.compile(rf"(?<![\d.]){DATE_PATTERN}(?!\d)", re.IGNORECASE)
_TENOR = re.compile(r"(?<![\w.])\d+ ?(?:[dwmy]|(?:day|week|month|year)s?)\b", re.IGNORECASE)
_UNIX_TIME = re.compile(r"\b1\d{9}(?:000)?\b")
_EXPIRY_WORD = re.compile(r"(?<![a-z])(?:exp(?:ir[a-z]*)?|maturity|tenor)(?![a-z])", re.IGNORECASE)
_OTHER_DATE_WORD = re.compile(r"as.?of|quoted|download|valuation|updated|printed|exported", re.IGNORECASE)
_KIND_WORDS = {
    kind: re.compile(rf"(?<![A-Za-z])(?:(?i:{kind}s?)|{kind[0].upper()}E)(?![a-z])(?<![A-Z]E(?=[A-Z]))")
    for kind in ("call", "put")
}
_TICKER = re.compile(r"[A-Z][A-Z0-9]{0,9}(?:/[A-Z]{3})?(?![^\W_])")
_NO_TICKER = re.compile(rf"(?i:{MONTH_PATTERN}\d*|calls?|puts?|[cp]e?|exp[a-z]*|maturity|sheet\d*|(?:week|month)ly)")
_QUANTITY = re.compile(r"(?!(?:19|20)\d{6}$)(?!\d\d?\.\d\d?\.\d\d)[-+$€£]?[\d.,' ]+(?:[eE][-+]?\d+|[CP%])?")
_DECIMAL = re.compile(r"[-+$€£]?\d*[.,]\d+%?")


def _expiry_in(caption: str) -> str | None:
    """Of several dates, the first after a word such as "expiry"."""
    word = _EXPIRY_WORD.search(caption)
    if not word and _OTHER_DATE_WORD.search(caption):
        return None
    for pattern in (_DATE, _UNIX_TIME, _TENOR):
        if found := (word and pattern.search(caption, word.end())) or pattern.search(caption):
            return found[0].replace("_", "-")
    return None


def _kind_in(caption: str) -> str | None:
    kinds = [kind for kind, pattern in _KIND_WORDS.items() if pattern.search(caption)]
    return kinds[0] if len(kinds) == 1 else None


def sheet_underlying(table: Table) -> str:
    """The ticker that starts a sheet's name, if it is well known, stands beside a date, or tells sheets apart."""
    found = _TICKER.match(table.sheet)
    if not found or _NO_TICKER.fullmatch(name := found[0]):
        return ""
    is_known = name in INDEX_ROOTS or product_named(name) or is_currency_pair(name)
    is_told = table.has_siblings and (name == table.sheet or _DATE.search(table.sheet, found.end()))
    return name if is_known or is_told else ""


def _odd_rows(table: Table, key: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that may be a header or a caption, since they have no number in a column of numbers."""
    cells = table.cells[key]
    odd = [value for value in pd.unique(cells) if not _QUANTITY.fullmatch(str(value).strip())]
    if odd:
        (rows,) = np.nonzero(cells.isin(odd).to_numpy())
        values = table.cells.iloc[rows].to_numpy()
        filled = (values != "").sum(axis=1)
        for at, row, count in zip(rows, values, filled, strict=True):
            if 0 < count <= CAPTION_CELLS or not is_blank(row[key]):
                yield int(at), [str(cell).strip() for cell in row]


def _joined(cells: Iterable[str]) -> str:
    return ", ".join(filter(None, map(str.strip, cells)))


def _is_caption(filled: list[str], *, has_terms: bool) -> bool:
    """A short row with a price, or with something in the table's own columns of terms, is a quote with gaps."""
    if len(filled) == 1:
        return bool(_expiry_in(filled[0]) or _kind_in(filled[0]))
    is_quote = has_terms or len(filled) > CAPTION_CELLS or any(map(_DECIMAL.fullmatch, filled))
    return not is_quote and bool(_expiry_in(_joined(filled)))


def _split(table: Table, renames: Mapping[str, str]) -> Iterator[Table]:
    """A table for each run of rows under one header, with the captions among them taken out."""
    fields = positions_of(table.header, renames)
    key = next((fields[name] for name in ("strike", "bid", "price", "vol") if name in fields), None)
    if key is None:
        yield table
        return
    terms = [fields[name] for name in ("expiry", "as_of", "symbol", "label") if name in fields]
    keep, captions, rest = np.ones(len(table.rows), bool), [], None
    for at, cells in _odd_rows(table, key):
        filled = [cell for cell in cells if cell]
        if len(filled) > 1 and header_rank(cells, renames) >= Rank.LIKELY:
            if cells[: len(table.header)] != [name.strip() for name in table.header]:
                keep[at:], rest = False, (at + 1, cells)
                break
            keep[at] = False
        elif _is_caption(filled, has_terms=any(cells[column] for column in terms)):
            keep[at] = False
            captions.append((int(table.rows[at]), _joined(filled)))
    table = replace(table, captions=(*table.captions, *captions))
    yield table if keep.all() else table.take(keep)
    if rest:
        start, header = rest
        yield from _split(replace(table.take(slice(start, None)), header=header), renames)


def blocks(parts: Iterable[Table], renames: Mapping[str, str]) -> Iterator[Table]:
    """A long file's header and captions carry from one part to the next."""
    last = None
    for part in parts:
        if part.is_continuation and last is not None:
            part = replace(part, header=last.header, captions=last.captions)
        for block in [part] if part.is_typed else _split(part, renames):
            last = block
            yield block


def _by_row(table: Table, captions: Iterable[tuple[int, str]], read: Callable[[str], str | None]) -> Labels | None:
    """What the latest caption above each row says. None if some row has none that says anything."""
    said = [(row, value) for row, caption in captions if (value := read(caption))]
    latest = np.searchsorted([row for row, _ in said], table.rows, side="right") - 1
    return None if (latest < 0).any() else np.array([value for _, value in said], object)[latest]


def _dates(table: Table, above: list[str]) -> Labels | None:
    """A date above a lone table is more often the day of its quotes, so it counts only if called an expiry."""
    has_blocks = table.has_siblings or any(_expiry_in(caption) for _, caption in table.captions)
    marked = [caption for caption in (*map(_joined, table.title), table.sheet) if _EXPIRY_WORD.search(caption)]
    heading = [(-1, caption) for caption in (above if has_blocks else []) + marked]
    return _by_row(table, [*heading, *table.captions], _expiry_in)


def with_caption_columns(table: Table, fields: Mapping[str, int], known: Collection[str], *, is_given: bool) -> Table:
    """With a column for each term that is not `known` and that captions state. `is_given` is of the option `expiry`."""
    above = [*list(filter(None, map(_joined, table.title)))[-2:], table.sheet]
    added: dict[str, Labels | None] = {}
    if "kind" not in known:
        added["kind"] = _by_row(table, [*((-1, caption) for caption in above), *table.captions], _kind_in)
    if "strike" not in known and NUMBER_KEY in table.header:
        added["strike"] = table.cells[table.header.index(NUMBER_KEY)].to_numpy()
    if table.has_siblings and "underlying" not in fields and (name := sheet_underlying(table)):
        added["underlying"] = np.full(len(table.rows), name, object)
    if "expiry" not in known:
        dates = _dates(table, above)
        if not is_given:
            added["expiry"] = dates
        elif dates is not None and (len(set(dates)) > 1 or (table.has_siblings and _expiry_in(table.sheet))):
            raise InputError(f"{table.name} is captioned {dates[0]}, so expiry= does not apply. Drop it.")
    elif "expiry" in fields and "as_of" not in fields and (table.has_siblings or table.captions):
        # Captions that each stand over several expiries are the days of a panel.
        dates = _by_row(table, [(-1, table.sheet), *table.captions], _expiry_in)
        if dates is not None and all(map(_DATE.fullmatch, set(dates))):
            several = table.cells[fields["expiry"]].astype(str).groupby(dates).nunique().min() > 1
            added["as_of"] = dates if several else None
    return table.with_columns({name: values for name, values in added.items() if values is not None})
