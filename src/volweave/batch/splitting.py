"""Input files into pieces on disk, one for each name and time, so that no panel is ever held whole."""

import math
import pickle
import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from volweave.errors import InputError
from volweave.storage.atomic import WriteError, writing
from volweave.vendors import limits
from volweave.vendors.conventions import exercise_style, valuation_time
from volweave.vendors.options import ReadOptions
from volweave.vendors.reader import stream_records
from volweave.vendors.records import Records, join
from volweave.vendors.snapshots import SAME_SNAPSHOT, by_day, by_stamp, by_time, by_underlying, stamp_of, underlying_of
from volweave.vendors.tables import Table

UNDATED = "undated"
SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".ndjson", ".xls", ".xlsx", ".parquet", ".gz", ".zip"}


class Piece(NamedTuple):
    name: str
    day: str
    venue: str
    is_american: bool  # as stated or presumed
    first: int  # stamps, in milliseconds
    last: int
    rows: int
    file: str
    offset: int
    named_after: str  # the input file, if it gave the name


class Split(NamedTuple):
    pieces: list[Piece]
    curve_files: list[Path]  # inputs that hold zero curves
    failures: list[tuple[Path, str]]

    def by_day(self) -> dict[tuple[str, str], list[Piece]]:
        """In the order of name and day."""
        days = defaultdict(list)
        for piece in self.pieces:
            days[piece.name, piece.day].append(piece)
        return dict(sorted(days.items()))


def options_for(records: Records, options: ReadOptions) -> ReadOptions:
    """In a batch, a name or a time given as an option fills only a gap."""
    return {
        **options,
        "as_of": options.get("as_of") if np.isnat(stamp_of(records)) else None,
        "underlying": None if underlying_of(records) else options.get("underlying"),
    }


def explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Allow it more, or use fewer workers."
    return str(error) if isinstance(error, InputError) else f"Unexpected {type(error).__name__}: {error}"


def _stem(path: Path) -> str:
    return _stem(path.with_suffix("")) if path.suffix.lower() in SUFFIXES else path.name


def _append(records: Records, spool: Path) -> int:
    """Returns their offset."""
    with writing(spool.parent), spool.open("ab") as file:
        offset = file.tell()
        pickle.dump(records, file)
    return offset


def _pieces(path: Path, options: ReadOptions, curves: list[Table], spool: Path) -> Iterator[Piece]:
    unnamed = (options.get("underlying") or _stem(path)).upper()
    for part in stream_records(path, {**options, "as_of": None}, curves, limit=math.inf):
        for named in by_underlying(replace(part, index=None)):
            for piece in (*by_stamp(day) for day in by_day(named)):
                name = underlying_of(named)
                as_of = valuation_time(piece, name, options_for(piece, options), [])
                day, stamps = UNDATED if as_of is None else str(as_of.astype("M8[D]")), piece["as_of"].view("i8")
                yield Piece(
                    name or unnamed,
                    day,
                    piece.venue_name,
                    bool(exercise_style(piece, name, options, []).american.any()),
                    int(stamps.min()),
                    int(stamps.max()),
                    len(piece),
                    str(spool),
                    _append(piece, spool),
                    "" if name or options.get("underlying") else str(path),
                )


def split(paths: list[Path], options: ReadOptions, folder: Path) -> Split:
    """A file that fails part of the way gives no pieces, so that no chain is fitted from a part of its quotes."""
    found, spool = Split([], [], []), folder / secrets.token_hex(8)
    for path in paths:
        curves: list[Table] = []
        try:
            pieces = list(_pieces(path, options, curves, spool))
            if not (pieces or curves):
                raise InputError(f"{path.name} has no rows of quotes. Check that the download or export finished.")
        except WriteError:
            raise
        except Exception as error:  # one bad file must not stop the rest
            found.failures.append((path, explain(error)))
        else:
            found.pieces.extend(pieces)
            if curves:
                found.curve_files.append(path)
    return found


def _load(pieces: list[Piece]) -> Records:
    parts = []
    for piece in pieces:
        with Path(piece.file).open("rb") as file:  # written by this run, in a folder only its user can write
            file.seek(piece.offset)
            parts.append(pickle.load(file))
    return join(parts)


def snapshots(day: list[Piece]) -> Iterator[Records]:
    """Each snapshot of one name's day. A large day is read a stamp at a time."""
    if len(files := sorted({piece.named_after for piece in day})) > 1:
        raise InputError(
            f"{files[-1]} names no underlying, and its file name matches other quotes of that day. "
            "Add an underlying column, or rename it."
        )
    if sum(piece.rows for piece in day) <= limits.QUOTES:
        return by_time(_load(day))
    groups: list[list[Piece]] = []
    for piece in sorted(day, key=lambda piece: piece.first):
        if not groups or np.timedelta64(piece.first - groups[-1][-1].last, "ms") > SAME_SNAPSHOT:
            groups.append([])
        groups[-1].append(piece)
    limits.refuse_over(
        max(sum(piece.rows for piece in group) for group in groups), limits.QUOTES, "quotes in one chain", day[0].name
    )
    return map(_load, groups)
