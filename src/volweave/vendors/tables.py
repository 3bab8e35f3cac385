"""Files, archives, streams and frames into tables of cells. Nothing here knows what a column means."""

import csv
import gzip
import io
import json
import math
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import charset_normalizer
import numpy as np
import pandas as pd
lazy from pyarrow import parquet

from volweave.errors import A_FRAME, A_STREAM, InputError
from volweave.numerics.arrays import Labels
from volweave.vendors import limits
from volweave.vendors.documents import find_records
from volweave.vendors.ranks import HeaderRank, Rank
from volweave.vendors.workbooks import read_sheets

PART_ROWS = 100_000
_HEAD_BYTES = 1 << 17
_SAMPLE_BYTES = 1 << 22  # from which the encoding is told
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # what spreadsheets save; the last accepts any bytes
_NOT_ASCII = bytes(range(128, 256))
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under a header, or one part of a long file. Columns go by position, since names may repeat."""

    name: str
    header: list[str]
    cells: pd.DataFrame
    rows: np.ndarray  # each row's line in the file, or its position in a frame
    title: tuple[tuple[str, ...], ...] = ()  # the lines above the header
    separator: str = ","
    is_typed: bool = False  # not laid out for the eye, so every row is a record
    sheet: str = ""
    has_siblings: bool = False  # other sheets of its workbook hold quotes too
    captions: tuple[tuple[int, str], ...] = ()  # text that stands over the rows from some line on
    is_continuation: bool = False  # of the part before it
    is_grid: bool = False  # it was a matrix
    notes: tuple[str, ...] = ()

    def place(self, position: int, column: int) -> str:
        unit = "row" if self.is_typed else "line"
        return f"{self.name}, {unit} {self.rows[position]}, column {self.header[column]!r}"

    def take(self, which: Labels | slice) -> Self:
        return replace(self, cells=self.cells.iloc[which], rows=self.rows[which])

    def with_columns(self, added: Mapping[str, Labels]) -> Self:
        if not added:
            return self
        cells = self.cells.iloc[:, : len(self.header)].copy()
        for position, values in enumerate(added.values(), len(self.header)):
            cells[position] = pd.Series(values, cells.index, object).array
        return replace(self, header=[*self.header, *added], cells=cells)


def _of_frame(frame: pd.DataFrame, name: str, first_row: int = 0) -> Table:
    """The index becomes columns too, as it may hold a term or the labels of a matrix."""
    index, header = frame.index, [str(label) for label in frame.columns]
    levels = {level: str(level) for level in index.names if level and level not in frame.columns}
    if index.names == [None] and not isinstance(index, pd.RangeIndex):
        levels = {0: ""}
    cells = frame.set_axis(range(len(header)), axis="columns")
    for position, level in enumerate(levels, len(header)):
        cells[position] = index.get_level_values(level)
    title = ((str(frame.columns.name),),) if frame.columns.name else ()
    return Table(name, [*header, *levels.values()], cells, first_row + np.arange(len(frame)), title, is_typed=True)


class NoHeaderError(InputError):
    """Its advice is for quotes, so a reader of other tables gives its own."""

    place: str


def _no_header(name: str, first_line: str) -> NoHeaderError:
    error = NoHeaderError(
        f"{name} has no header that names a strike, a delta, a moneyness or an option symbol in its first "
        f"{limits.TITLE_LINES} lines; it starts {first_line[:80]!r}. Say what its columns hold, as in "
        "columns={'Basispreis': 'strike'}, or add a header such as expiry,strike,kind,bid,ask. "
        "A matrix needs the word expiry in its corner cell. If the file is neither text nor Excel, export it as CSV."
    )
    error.place = name
    return error


class _Line(NamedTuple):
    number: int  # from 0
    cells: list[str]
    separator: str = ","


def _best_header(lines: Iterator[_Line], rank: HeaderRank) -> _Line | None:
    """The first line that is most surely a header."""
    best, highest = None, 0
    for line in lines:
        if (found := rank(line.cells)) > highest:
            best, highest = line, found
        if highest == Rank.SURE:
            break
    return best


def _encoding(sample: bytes) -> str:
    whole = sample.rstrip(_NOT_ASCII) if len(sample) == _SAMPLE_BYTES else sample  # the cut may split a character
    # A few accents among numbers mislead the library's test for natural language, so that is given only one byte.
    found = charset_normalizer.from_bytes(whole, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    return found[0].encoding


def _decoded(content: bytes, encoding: str) -> str:
    return content.decode(encoding, "replace").removeprefix("\N{BYTE ORDER MARK}")


def _of_text(stream: IO[bytes], name: str, rank: HeaderRank, start: str, encoding: str) -> Iterator[Table]:
    head = io.StringIO(start.replace("\0", "?"), newline=None)
    lines = [line.rstrip("\n") for line in islice(head, limits.TITLE_LINES)]
    splits = (
        _Line(number, next(csv.reader([line], delimiter=separator)), separator)
        for number, line in enumerate(lines)
        for separator in sorted(filter(line.count, ",;\t|"), key=line.count, reverse=True)
    )
    if (found := _best_header(splits, rank)) is None:
        raise _no_header(name, next(filter(None, lines), ""))
    number, header, separator = found
    title = tuple(tuple(cells) for above in lines[:number] for cells in csv.reader([above], delimiter=separator))
    limits.refuse_over(len(header), limits.COLUMNS, "columns", name, "Remove those that hold no quotes")
    width = len(header)
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": separator != "\t"}
    with io.TextIOWrapper(stream, encoding, "replace") as text:
        for _ in range(number + 1):
            text.readline()
        # Spare columns catch a row that an unquoted separator has shifted.
        for part in pd.read_csv(text, sep=separator, names=range(width + 2), chunksize=PART_ROWS, **options):
            is_counted = isinstance(part.index, pd.RangeIndex)  # or else pandas took surplus fields for an index
            rows = number + 2 + (part.index.to_numpy() if is_counted else np.arange(len(part)))
            is_shifted = (part.iloc[:, width:].to_numpy() != "").any(axis=1) | (not is_counted)
            if is_shifted.any():
                raise InputError(
                    f"{name}, line {rows[is_shifted.argmax()]} has more than the header's {width} fields. "
                    f"Put quotes around values that contain {separator!r}."
                )
            yield Table(name, header, part, rows, title, separator, is_continuation=bool((rows[:1] > number + 2).any()))


def _of_workbook(sheets: dict[str, pd.DataFrame], name: str, rank: HeaderRank) -> Iterator[Table]:
    found, unread = [], {}
    for sheet, cells in sheets.items():
        top = [[str(cell) for cell in row] for row in cells.head(limits.TITLE_LINES).to_numpy()]
        if best := _best_header((_Line(number, row) for number, row in enumerate(top)), rank):
            body, title = cells.iloc[best.number + 1 :], tuple(map(tuple, top[: best.number]))
            label = name if len(sheets) == 1 else f"{name}[{sheet}]"
            table = Table(label, best.cells, body, body.index.to_numpy() + 1, title, sheet=sheet)
            found.append((rank(best.cells), table))
        elif top:
            unread[sheet] = ",".join(next(filter(any, top), []))
    if not found:
        raise _no_header(name, next(iter(unread.values()), ""))
    # Beside sheets of options, one that has only a bid and an ask is the underlying's.
    least = min(max(found_rank for found_rank, _ in found), Rank.LIKELY)
    kept = [table for found_rank, table in found if found_rank >= least]
    skipped = [*unread, *(table.sheet for found_rank, table in found if found_rank < least)]
    notes = (f"{name}: no table of quotes is found in the sheets {skipped}.",) if skipped else ()
    for table in kept:
        yield replace(table, has_siblings=len(kept) > 1, notes=notes)


def _of_document(document: Any, name: str, rank: HeaderRank, first_row: int) -> Iterator[Table]:
    found, notes = find_records(document, name, rank)
    tables = [
        replace(
            _of_frame(frame, name, first_row),
            captions=tuple((first_row + start, path) for start, path in captions),
            notes=tuple(notes),
        )
        for frame, captions in found
    ]
    ranks = [rank(table.header) for table in tables]
    if not any(ranks):
        fields = max(tables, key=lambda table: len(table.rows)).header if tables else []
        raise InputError(
            f"{name} holds no records with a strike or an option symbol; its fields are {fields!r:.300}. "
            "Say what they hold with columns=, or check that the download gave quotes."
        )
    least = min(max(ranks), Rank.LIKELY)
    yield from (table for table, found_rank in zip(tables, ranks, strict=True) if found_rank >= least)


def _of_json(text: str, name: str, rank: HeaderRank) -> Iterator[Table]:
    is_lines = "}\n{" in text.replace("\r", "")
    document = [json.loads(line) for line in text.splitlines() if line.strip()] if is_lines else json.loads(text)
    return _of_document(document, name, rank, 1)


def _of_calls_and_puts(source: Any) -> Iterator[Table]:
    """yfinance's `option_chain()`, whose `underlying` is the quote of the stock."""
    quote = getattr(source, "underlying", None)
    plain = (
        {f"quote/{key}": value for key, value in quote.items() if np.isscalar(value)} if isinstance(quote, dict) else {}
    )
    for kind in ("calls", "puts"):
        if (frame := getattr(source, kind)) is not None:
            beside = pd.DataFrame(plain, index=frame.index)
            yield replace(_of_frame(pd.concat([frame, beside], axis="columns"), A_FRAME), captions=((0, kind),))


def _of_parquet(stream: IO[bytes], name: str) -> Iterator[Table]:
    done = 0
    for batch in parquet.ParquetFile(stream).iter_batches(PART_ROWS):
        yield _of_frame(batch.to_pandas(), name, done)
        done += len(batch)


class _Capped(io.RawIOBase):
    """An unpacked stream that refuses to run past a limit, whatever its archive claims."""

    def __init__(self, stream: Any, limit: float, name: str) -> None:
        self._stream, self._limit, self._name = stream, limit, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        limits.refuse_over(self._stream.tell(), self._limit, "bytes unpacked", self._name)
        return count


def _of_characters(stream: Any, name: str, rank: HeaderRank) -> Iterator[Table]:
    """JSON or delimited text."""
    sample = stream.read(_SAMPLE_BYTES)
    stream.seek(0)
    encoding = _encoding(sample)
    start = _decoded(sample[:_HEAD_BYTES], encoding)
    if start.lstrip(" \t\r\n[").startswith("{"):
        content = io.BufferedReader(_Capped(stream, limits.DOCUMENT_BYTES, name)).read()
        yield from _of_json(_decoded(content, encoding), name, rank)
    else:
        yield from _of_text(stream, name, rank, start, encoding)


def _of_stream(stream: Any, name: str, rank: HeaderRank, limit: float, depth: int = 0) -> Iterator[Table]:
    start = stream.read(256)
    stream.seek(0)
    if start.startswith((b"\x1f\x8b", b"PK\3\4")) and depth > 1:
        raise InputError(f"{name} is an archive nested more than two deep. Unpack it first.")
    if start.startswith(b"\x1f\x8b"):
        unpacked = io.BufferedReader(_Capped(gzip.GzipFile(fileobj=stream), limit, name))
        yield from _of_stream(unpacked, name, rank, limit, depth + 1)
    elif start.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(stream)
        members = [m for m in archive.infolist() if not (m.is_dir() or Path(m.filename).name.startswith("."))]
        is_workbook = "xl/workbook.xml" in archive.namelist()
        limits.refuse_over(
            len(members), limits.ARCHIVE_MEMBERS, "files", name, "Unpack it, and give `volweave batch` the folder"
        )
        size = sum(member.file_size for member in members)
        limits.refuse_over(size, limits.DOCUMENT_BYTES if is_workbook else limit, "bytes unpacked", name)
        if is_workbook:
            yield from _of_workbook(read_sheets(stream, name, is_old=False), name, rank)
            return
        for member in members:
            yield from _of_stream(archive.open(member), f"{name}/{member.filename}", rank, limit, depth + 1)
    elif start.startswith(_OLD_WORKBOOK):
        content = io.BytesIO(io.BufferedReader(_Capped(stream, limits.DOCUMENT_BYTES, name)).read())
        yield from _of_workbook(read_sheets(content, name, is_old=True), name, rank)
    elif start.startswith(b"PAR1"):
        yield from _of_parquet(stream, name)
    else:
        yield from _of_characters(stream, name, rank)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {error.filename}: {error.strerror}. Check the path.") from error
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, csv.Error) as error:
        raise InputError(f"{name} is damaged ({str(error).strip()}). Download or export it again.") from error


def tables(source: object, rank: HeaderRank, limit: float | None = None) -> Iterator[Table]:
    """Every table in an input, long ones in parts. `limit` caps the bytes of each file, packed or unpacked."""
    limit = limit or limits.FILE_BYTES
    if isinstance(source, pd.DataFrame):
        yield _of_frame(source, A_FRAME)
    elif hasattr(source, "to_pandas"):  # Polars and Arrow
        yield _of_frame(source.to_pandas(), A_FRAME)
    elif hasattr(source, "to_df"):  # OpenBB
        yield _of_frame(source.to_df(), A_FRAME)
    elif hasattr(source, "calls") and hasattr(source, "puts"):
        yield from _of_calls_and_puts(source)
    elif isinstance(source, dict) or (isinstance(source, list) and source and all(isinstance(i, dict) for i in source)):
        with _reading(A_FRAME):
            yield from _of_document(source, A_FRAME, rank, 0)
    elif isinstance(source, list | tuple):
        for item in source:
            yield from tables(item, rank, limit)
    elif isinstance(source, io.IOBase) or (isinstance(source, str) and source == "-"):
        stream: Any = source if isinstance(source, io.IOBase) else sys.stdin.buffer
        with _reading(A_STREAM):
            content = stream.read(limits.FILE_BYTES + 1)
            limits.refuse_over(len(content), limits.FILE_BYTES, "bytes", A_STREAM)
            buffer = io.BytesIO(content.encode() if isinstance(content, str) else content)
            yield from _of_stream(buffer, A_STREAM, rank, limit)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        with _reading(path.name), path.open("rb") as file:
            limits.refuse_over(path.stat().st_size, limit, "bytes", path.name)
            if file.seekable():
                yield from _of_stream(file, path.name, rank, limit)
            else:
                yield from tables(file, rank, limit)
    else:
        raise InputError(f"Cannot read quotes from a {type(source).__name__}. Pass a path, a DataFrame or a list.")
