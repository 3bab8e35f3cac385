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
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.vendors import limits

IsHeader = Callable[[Sequence[str]], bool]
PART_ROWS = 100_000
_HEAD_BYTES = 1 << 17
_SAMPLE_BYTES = 1 << 22  # from which the encoding is told
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # what spreadsheets save; the last accepts any bytes
_NOT_ASCII = bytes(range(128, 256))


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

    def place(self, position: int, column: int) -> str:
        unit = "row" if self.is_typed else "line"
        return f"{self.name}, {unit} {self.rows[position]}, column {self.header[column]!r}"


def _of_frame(frame: pd.DataFrame, name: str, first_row: int = 0) -> Table:
    index, levels = frame.index, [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.assign(**{str(level): index.get_level_values(level) for level in levels}) if levels else frame
    by_position = frame.set_axis(range(frame.shape[1]), axis="columns")
    return Table(
        name, [str(label) for label in frame.columns], by_position, first_row + np.arange(len(frame)), is_typed=True
    )


def _no_header(name: str, first_line: str) -> InputError:
    return InputError(
        f"{name} has no header that names a strike or an option symbol in its first {limits.TITLE_LINES} lines; it "
        f"starts {first_line[:80]!r}. Save it as text with a header, or name its columns with columns=."
    )


def _encoding(sample: bytes) -> str:
    whole = sample.rstrip(_NOT_ASCII) if len(sample) == _SAMPLE_BYTES else sample  # the cut may split a character
    # A few accents among numbers mislead the library's test for natural language, so that is given only one byte.
    found = charset_normalizer.from_bytes(whole, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    return found[0].encoding


def _decoded(content: bytes, encoding: str) -> str:
    return content.decode(encoding, "replace").removeprefix("\N{BYTE ORDER MARK}")


def _of_text(stream: IO[bytes], name: str, is_header: IsHeader, start: str, encoding: str) -> Iterator[Table]:
    head = io.StringIO(start.replace("\0", "?"), newline=None)
    lines = [line.rstrip("\n") for line in islice(head, limits.TITLE_LINES)]
    for number, line in enumerate(lines):
        header, separator = max(((next(csv.reader([line], delimiter=s)), s) for s in ",;\t|"), key=lambda p: len(p[0]))
        if is_header(header):
            title = tuple(
                tuple(cells) for above in lines[:number] for cells in csv.reader([above], delimiter=separator)
            )
            break
    else:
        raise _no_header(name, next(filter(None, lines), ""))
    limits.refuse_over(len(header), limits.COLUMNS, "columns", name)
    text = io.TextIOWrapper(stream, encoding, "replace")
    for _ in range(number + 1):
        text.readline()
    width = len(header)
    # Spare columns catch a row that an unquoted separator has shifted.
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": separator != "\t"}
    for part in pd.read_csv(text, sep=separator, names=range(width + 2), chunksize=PART_ROWS, **options):
        shifted = (part.iloc[:, width:].to_numpy() != "").any(axis=1) | (not isinstance(part.index, pd.RangeIndex))
        if shifted.any():
            line_number = number + 2 + (part.index[shifted.argmax()] if isinstance(part.index, pd.RangeIndex) else 0)
            raise InputError(
                f"{name}, line {line_number} has more than the header's {width} fields. "
                f"Put quotes around values that contain {separator!r}."
            )
        yield Table(name, header, part, part.index.to_numpy() + number + 2, title, separator)


def _of_workbook(stream: IO[bytes], name: str, is_header: IsHeader) -> Iterator[Table]:
    try:
        sheets = pd.read_excel(stream, None, header=None, dtype=object, engine="openpyxl", na_filter=False)
    except Exception as error:  # openpyxl lets every kind of error through for a damaged workbook
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again, or as CSV.") from error
    found = False
    for sheet, cells in sheets.items():
        top = [[str(cell) for cell in row] for row in cells.head(limits.TITLE_LINES).to_numpy()]
        for number in islice((n for n, row in enumerate(top) if is_header(row)), 1):
            body, found = cells.iloc[number + 1 :], True
            label = name if len(sheets) == 1 else f"{name}[{sheet}]"
            yield Table(label, top[number], body, body.index.to_numpy() + 1, tuple(map(tuple, top[:number])))
    if not found:
        raise _no_header(name, "")


def _records(node: Any, context: dict[str, Any], depth: int = 0) -> Iterator[pd.DataFrame]:
    """Each list of records in a JSON document, with the plain values around it as further columns."""
    if isinstance(node, list) and node and all(isinstance(item, dict) for item in node):
        frame = pd.DataFrame(node)
        yield frame.assign(**{key: value for key, value in context.items() if key not in frame})
    elif isinstance(node, dict) and depth < 4:
        nested = [value for value in node.values() if isinstance(value, dict | list)]
        plain = {key: value for key, value in node.items() if not isinstance(value, dict | list)}
        cells = (cell for value in nested for cell in (value.values() if isinstance(value, dict) else value))
        if nested and not plain and not any(isinstance(cell, dict | list) for cell in cells):
            yield pd.DataFrame(node)  # one entry a column
            return
        for value in nested:
            yield from _records(value, context | plain, depth + 1)


def _of_json(text: str, name: str, is_header: IsHeader) -> Iterator[Table]:
    is_lines = "}\n{" in text.replace("\r", "")
    document = [json.loads(line) for line in text.splitlines() if line.strip()] if is_lines else json.loads(text)
    tables = [_of_frame(frame, name, 1) for frame in _records(document, {}) if is_header(list(frame.columns))]
    if not tables:
        raise InputError(f"{name} holds no list of records with a strike or an option symbol. Pass a quote file.")
    yield from tables


def _of_parquet(stream: IO[bytes], name: str) -> Iterator[Table]:
    from pyarrow import parquet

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


def _of_characters(stream: Any, name: str, is_header: IsHeader) -> Iterator[Table]:
    """JSON or delimited text."""
    sample = stream.read(_SAMPLE_BYTES)
    stream.seek(0)
    encoding = _encoding(sample)
    start = _decoded(sample[:_HEAD_BYTES], encoding)
    if start.lstrip(" \t\r\n[").startswith("{"):
        content = io.BufferedReader(_Capped(stream, limits.DOCUMENT_BYTES, name)).read()
        yield from _of_json(_decoded(content, encoding), name, is_header)
    else:
        yield from _of_text(stream, name, is_header, start, encoding)


def _of_stream(stream: Any, name: str, is_header: IsHeader, limit: float, depth: int = 0) -> Iterator[Table]:
    start = stream.read(256)
    stream.seek(0)
    if start.startswith((b"\x1f\x8b", b"PK\3\4")) and depth > 1:
        raise InputError(f"{name} is an archive nested more than two deep. Unpack it first.")
    if start.startswith(b"\x1f\x8b"):
        unpacked = io.BufferedReader(_Capped(gzip.GzipFile(fileobj=stream), limit, name))
        yield from _of_stream(unpacked, name, is_header, limit, depth + 1)
    elif start.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(stream)
        members = [m for m in archive.infolist() if not (m.is_dir() or Path(m.filename).name.startswith("."))]
        is_workbook = "xl/workbook.xml" in archive.namelist()
        limits.refuse_over(len(members), limits.ARCHIVE_MEMBERS, "files", name)
        size = sum(member.file_size for member in members)
        limits.refuse_over(size, limits.DOCUMENT_BYTES if is_workbook else limit, "bytes unpacked", name)
        if is_workbook:
            yield from _of_workbook(stream, name, is_header)
            return
        for member in members:
            yield from _of_stream(archive.open(member), f"{name}/{member.filename}", is_header, limit, depth + 1)
    elif start.startswith(b"PAR1"):
        yield from _of_parquet(stream, name)
    else:
        yield from _of_characters(stream, name, is_header)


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


def tables(source: object, is_header: IsHeader, limit: float | None = None) -> Iterator[Table]:
    """Every table in an input, long ones in parts. `limit` caps the bytes of each file, packed or unpacked."""
    limit = limit or limits.FILE_BYTES
    if isinstance(source, pd.DataFrame):
        yield _of_frame(source, "the table")
    elif hasattr(source, "to_pandas"):  # Polars and Arrow
        yield _of_frame(source.to_pandas(), "the table")
    elif hasattr(source, "calls") and hasattr(source, "puts"):  # yfinance's option_chain()
        yield from tables([frame for frame in (source.calls, source.puts) if frame is not None], is_header)
    elif isinstance(source, list) and source and all(isinstance(item, dict) for item in source):
        yield _of_frame(pd.DataFrame(source), "the table")
    elif isinstance(source, list | tuple):
        for item in source:
            yield from tables(item, is_header, limit)
    elif isinstance(source, io.IOBase) or (isinstance(source, str) and source == "-"):
        stream: Any = source if isinstance(source, io.IOBase) else sys.stdin.buffer
        with _reading("the input"):
            content = stream.read(limits.FILE_BYTES + 1)
            limits.refuse_over(len(content), limits.FILE_BYTES, "bytes", "the input")
            buffer = io.BytesIO(content.encode() if isinstance(content, str) else content)
            yield from _of_stream(buffer, "the input", is_header, limit)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        with _reading(path.name), path.open("rb") as file:
            limits.refuse_over(path.stat().st_size, limit, "bytes", path.name)
            if file.seekable():
                yield from _of_stream(file, path.name, is_header, limit)
            else:
                yield from tables(file, is_header, limit)
    else:
        raise InputError(f"Cannot read quotes from a {type(source).__name__}. Pass a path, a DataFrame or a list.")
