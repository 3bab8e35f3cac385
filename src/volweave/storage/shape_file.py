"""A saved prior: JSON of the figures that were learned, and of what from. It holds no quote."""

import json
import os
import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from volweave.errors import InputError
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.storage.codec import decode, encode

FORMAT, VERSION = "volweave.shape", 1
LARGEST_FILE = 20_000_000  # bytes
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
    """So that a figure set by hand has one home, which is the code."""
    if not isinstance(by_hand, dict):
        return plain
    return {name: _changes(part, by_hand.get(name)) for name, part in plain.items() if part != by_hand.get(name)}


def _changed(by_hand: Any, changes: Any) -> Any:
    if not isinstance(by_hand, dict):
        return changes
    return by_hand | {name: _changed(by_hand.get(name), part) for name, part in dict(changes).items()}


def _figures(shape: ShapePrior) -> Any:
    return _rounded(_changes(encode(shape), encode(ShapePrior())))


def _shape(figures: Any) -> ShapePrior:
    return decode(ShapePrior, _changed(encode(ShapePrior()), figures))


def rounded(shape: ShapePrior) -> ShapePrior:
    """As it would be once saved and loaded."""
    return _shape(_figures(shape))


def _checksum(plain: object) -> int:
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())


def dumps(shape: ShapePrior, learned: Learned | None) -> str:
    """A line for each part of the prior."""
    prior, account = _figures(shape), learned and _rounded(encode(replace(learned, left_out={})))
    head = json.dumps({"format": FORMAT, "version": VERSION, "crc32": _checksum(prior), "learned": account})
    parts = ",\n".join(f"{json.dumps(name)}:{json.dumps(part, separators=(',', ':'))}" for name, part in prior.items())
    return f'{head[:-1]}, "prior": {{\n{parts}\n}}}}\n'


def is_shape_file(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(200)


def load(path: str | os.PathLike[str]) -> tuple[ShapePrior, Learned | None]:
    file, remedy = Path(path).expanduser(), "Make one with `volweave learn INPUT -o shape.json`."
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it has over {LARGEST_FILE:,} bytes")
        document = json.loads(file.read_text(encoding="utf-8-sig"))
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError(f"{file.name} is not a volweave shape. {remedy}")
        if document["version"] > VERSION:
            raise InputError(
                f"{file.name} has format version {document['version']}, newer than {VERSION}. Upgrade volweave."
            )
        if _checksum(document["prior"]) != document["crc32"]:
            raise ValueError("its checksum does not match")
        return _shape(document["prior"]), decode(Learned | None, document["learned"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{file.name} is damaged, or is no saved shape: {cause}. {remedy}") from error


@cache
def default_shape() -> ShapePrior:
    return load(DEFAULT)[0]
