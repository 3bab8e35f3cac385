"""Nested JSON into flat records. Each record inherits the plain values of the objects around it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from volweave.vendors import limits
from volweave.vendors.ranks import HeaderRank, Rank

NUMBER_KEY = "numeric key"  # the column for keys such as "215.0", which may be strikes
_SIDE_KEY = re.compile(r"(?i:calls?|puts?|ce|pe)|(?:call|put)[A-Z_].*")
_NUMBER = re.compile(r"\d{1,7}(\.\d+)?")
_TERMS_KEYS = ("contract", "details", "instrument")  # objects that say which option the values beside them quote


class Found(NamedTuple):
    """The records at one place in a document."""

    frame: pd.DataFrame
    captions: list[tuple[int, str]]  # the position at which each path of keys starts, and the path


class _Run(NamedTuple):
    path: tuple[str, ...]
    context: dict[str, Any]
    records: list[dict[str, Any]]


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def _holds_data(key: str) -> bool:
    """Whether a key is a kind, an expiry or a strike, rather than a name."""
    return bool(_SIDE_KEY.fullmatch(key) or re.search(r"^\d|\d\d", key))


def _flat(node: dict[str, Any], joint: str) -> dict[str, Any]:
    """An object's plain values, and those of the objects directly inside it under joined names."""
    flat = {key: value for key, value in node.items() if not _is_nested(value)}
    for key, inner in node.items():
        if isinstance(inner, dict) and not _holds_data(key):
            prefix = "" if joint == "/" and key in _TERMS_KEYS else key + joint
            flat = {f"{prefix}{name}": value for name, value in inner.items() if not _is_nested(value)} | flat
    return flat


def _as_columns(node: dict[str, Any], rank: HeaderRank) -> list[dict[str, Any]]:
    """The records of an object that has an entry for each column, or none."""
    columns = {key: value for key, value in node.items() if _is_nested(value)}
    cells = (cell for value in columns.values() for cell in (value.values() if isinstance(value, dict) else value))
    if len(columns) < 2 or any(map(_is_nested, cells)) or rank(list(columns)) < Rank.LIKELY:
        return []
    shapes = {tuple(value) if isinstance(value, dict) else len(value) for value in columns.values()}
    return pd.DataFrame(columns).to_dict("records") if len(shapes) == 1 else []


def _name_lists(node: dict[str, Any]) -> dict[int, list[str]]:
    """Lists of text in or just inside an object, by length. One may name the cells of rows that are bare lists."""
    inner = [*item.values() for item in node.values() if isinstance(item, dict)]
    lists = (value for value in (*node.values(), *inner) if isinstance(value, list) and value)
    return {len(names): names for names in lists if all(isinstance(n, str) and not n[:1].isdigit() for n in names)}


class _Walk:
    def __init__(self, name: str, rank: HeaderRank) -> None:
        self.name, self._rank, self._ranks = name, rank, dict[tuple[str, ...], int]()

    def rank(self, names: Sequence[str]) -> int:
        if (key := tuple(names)) not in self._ranks:
            self._ranks[key] = self._rank(key)
        return self._ranks[key]

    def runs(self, node: Any, around: _Run, names: dict[int, list[str]], depth: int = 0) -> Iterator[_Run]:
        limits.refuse_over(
            depth, limits.NESTING, "levels of nesting", self.name, "Give only the part that holds the quotes"
        )
        if isinstance(node, dict):
            yield from self._of_object({str(key): value for key, value in node.items()}, around, names, depth)
        elif all(isinstance(item, dict) and not {dict, list} & set(map(type, item.values())) for item in node):
            yield around._replace(records=node)
        elif all(isinstance(item, list) and len(item) in names for item in node):
            yield around._replace(records=[dict(zip(names[len(row)], row, strict=True)) for row in node])
        else:
            for item in filter(_is_nested, node):
                yield from self.runs(item, around, names, depth + 1)

    def _of_object(self, node: dict[str, Any], around: _Run, names: dict[int, list[str]], depth: int) -> Iterator[_Run]:
        if records := _as_columns(node, self.rank):
            plain = {key: value for key, value in node.items() if not _is_nested(value)}
            yield _Run(around.path, around.context | plain, records)
            return
        record, inside = _flat(node, "."), list[_Run]()
        nested = {key: value for key, value in node.items() if _is_nested(value) and value}
        if self.rank(list(record)) < Rank.SURE or any(map(_SIDE_KEY.fullmatch, nested)):
            context, names = around.context | _flat(node, "/"), names | _name_lists(node)
            for key, value in nested.items():
                if _holds_data(key) or isinstance(value, list) or any(map(_is_nested, value.values())):
                    numbered = {NUMBER_KEY: key} if _NUMBER.fullmatch(key) else {}
                    inside += self.runs(value, _Run((*around.path, key), context | numbered, []), names, depth + 1)
        quoted = [run for run in inside if run.records and self.rank([*run.context, *run.records[0]])]
        yield from quoted or inside or [around._replace(records=[record])]


def _joined(runs: list[_Run]) -> Found:
    """A value from around a record is used only under a name that no record has, as a bid there is the stock's."""
    frame = pd.DataFrame([*run.records for run in runs])
    counts = [len(run.records) for run in runs]
    around = pd.DataFrame([run.context for run in runs], index=range(len(runs)))
    around = around.drop(columns=frame.columns, errors="ignore").take(around.index.repeat(counts))
    starts = pd.Series([0, *counts[:-1]]).cumsum()
    captions = [(int(start), " / ".join(run.path)) for start, run in zip(starts, runs, strict=True)]
    return Found(pd.concat([frame, around.reset_index(drop=True)], axis="columns"), captions)


def find_records(document: Any, name: str, rank: HeaderRank) -> tuple[list[Found], list[str]]:
    """The records at each place in a document, and notes on places that only repeat an earlier one."""
    places: dict[tuple[str, ...], list[_Run]] = {}
    for run in _Walk(name, rank).runs(document, _Run((), {}, []), {}):
        if run.records:
            places.setdefault(tuple(key for key in run.path if not _holds_data(key)), []).append(run)
    found, notes, seen = [], [], set[str]()
    for place, runs in places.items():
        joined = _joined(runs)
        if len(places) > 1 and rank([str(label) for label in joined.frame.columns]):
            texts = {repr((run.path[-1:], record)) for run in runs for record in run.records}
            if texts <= seen:
                notes.append(f"{name}: the records under {'.'.join(place)} repeat earlier ones, and are read once.")
                continue
            seen |= texts
        found.append(joined)
    return found, notes
