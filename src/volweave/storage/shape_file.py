"""A saved prior: JSON of the figures that were learned, and of what from. It holds no quote."""

import json
import os
import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.storage.codec import decode, encode
from volweave.storage.envelope import Envelope

VERSION = 1
_REMEDY = "Make one with `volweave learn INPUT -o shape.json`."
_ENVELOPE = Envelope("shape", VERSION, largest=20_000_000, how_to_make=_REMEDY, how_to_mend=_REMEDY)
DIGITS = 5  # significant
DEFAULT = Path(__file__).with_name("default_shape.json")


@dataclass(frozen=True)
class Learned:
    """What a prior was learned from, and its gain on chains that were held out."""

    chains: int
    names: int
    held_out: list[str]  # names, or the days if the names were too few
    miss_before: float | None  # in vol, of a fit to thirty quotes under the prior that learning started from
    miss_after: float | None
    left_out: dict[str, str] = field(default_factory=dict)  # why each chain or file taught nothing; not saved


def _rounded(plain: Any) -> Any:
    return json.loads(json.dumps(plain, allow_nan=False), parse_float=lambda text: float(f"{float(text):.{DIGITS}g}"))


def _changes(plain: Any, by_hand: Any) -> Any:
    """Only what differs from the figures set by hand, so that those have one home, which is the code."""
    if not isinstance(by_hand, dict):
        return plain
    return {name: _changes(part, by_hand.get(name)) for name, part in plain.items() if part != by_hand.get(name)}


def _with_changes(by_hand: Any, changes: Any) -> Any:
    if not isinstance(by_hand, dict):
        return changes
    return by_hand | {name: _with_changes(by_hand.get(name), part) for name, part in dict(changes).items()}


def _figures(shape: ShapePrior) -> Any:
    return _rounded(_changes(encode(shape), encode(ShapePrior())))


def _shape(figures: Any) -> ShapePrior:
    return decode(ShapePrior, _with_changes(encode(ShapePrior()), figures))


def rounded(shape: ShapePrior) -> ShapePrior:
    """As it would be once saved and loaded."""
    return _shape(_figures(shape))


def _checksum(plain: object) -> int:
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())


def dumps(shape: ShapePrior, learned: Learned | None) -> str:
    """A line for each part of the prior."""
    prior, account = _figures(shape), learned and _rounded(encode(replace(learned, left_out={})))
    head = json.dumps({"format": _ENVELOPE.format, "version": VERSION, "crc32": _checksum(prior), "learned": account})
    parts = ",\n".join(f"{json.dumps(name)}:{json.dumps(part, separators=(',', ':'))}" for name, part in prior.items())
    return f'{head[:-1]}, "prior": {{\n{parts}\n}}}}\n'


def is_shape_file(path: Path) -> bool:
    return _ENVELOPE.matches(path)


def load(path: str | os.PathLike[str]) -> tuple[ShapePrior, Learned | None]:
    with _ENVELOPE.opened(path) as document:
        if _checksum(document["prior"]) != document["crc32"]:
            raise ValueError("its checksum does not match")
        return _shape(document["prior"]), decode(Learned | None, document["learned"])


@cache
def default_shape() -> ShapePrior:
    return load(DEFAULT)[0]
