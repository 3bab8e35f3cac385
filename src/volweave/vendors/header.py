"""Which line is the header, and which column holds which field."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from volweave.errors import InputError
from volweave.vendors.layouts import (
    AXES,
    GRID_FIELDS,
    QUOTED_FIELDS,
    SPELLINGS,
    VALUE_FIELDS,
    Layout,
    normalise,
    recognise,
)
from volweave.vendors.pillars import is_number, is_time, read_pillar
from volweave.vendors.ranks import Rank

_SIDE_WORDS = {1.0: ("call", "calls", "c", "ce"), -1.0: ("put", "puts", "p", "pe")}
_SIDED_NAMES = {
    f"{side}_{name}": (sign, name) for side, sign in (("call", 1.0), ("put", -1.0)) for name in QUOTED_FIELDS
}
_SIDE_TAG = re.compile(r"^(?:calls?|puts?|[cp]e?)|(?:calls?|puts?|[cp]e?)$")
_VALUE_NAMES = frozenset(*SPELLINGS[name] for name in VALUE_FIELDS)
_REPEAT_MARK = re.compile(r"(?:\.\d|_duplicated_\d)$")  # pandas and Polars number repeated names
# In "details.strike_price" the last name counts, unless the object is about something other than the live quote.
_NESTED_NAME = re.compile(r"(?!.*(?:underl|stock|index|day|trade|prev|session|greek))[a-z]\w*\.([a-z]\w*)")
_NESTED_FIELDS = ("strike", "expiry", "kind", "bid", "ask", "exercise")
TIME_WORDS = re.compile(r"exp|matur|tenor|term|days|years|^t\b", re.IGNORECASE)
_CORNER_WORDS = re.compile(rf"{TIME_WORDS.pattern}|strike|money|delta|offset|^k\b|^$|^unnamed", re.IGNORECASE)


class Side(NamedTuple):
    """Where one quote's fields stand in a row. A row has two sides if it holds a call and a put."""

    sign: float | None
    positions: dict[str, int]
    is_presumed: bool = False  # the sign comes only from calls being usually on the left


def is_zero_curve(header: Sequence[str]) -> bool:
    return {"days", "rate"} <= set(map(normalise, header)) <= {"date", "days", "rate", "", "unnamed0"}


def _names(header: Sequence[str]) -> list[str]:
    return [normalise(_REPEAT_MARK.sub("", str(name))) for name in header]


def _find(names: Sequence[str], spellings: Mapping[str, Sequence[str]]) -> dict[str, int]:
    first = {name: at for at, name in reversed(list(enumerate(names)))}
    return {
        field: first[found[0]] for field, listed in spellings.items() if (found := [s for s in listed if s in first])
    }


def _find_nested(header: Sequence[str]) -> dict[str, int]:
    inner = [normalise(found[1]) if (found := _NESTED_NAME.fullmatch(str(name))) else "" for name in header]
    return _find(inner, {field: SPELLINGS[field] for field in _NESTED_FIELDS}) if any(inner) else {}


def positions_of(
    header: Sequence[str], renames: Mapping[str, str], spellings: Mapping[str, Sequence[str]] = SPELLINGS
) -> dict[str, int]:
    """The first column of each field."""
    names = _names(header)
    chosen = {field: names.index(name) for column, field in renames.items() if (name := normalise(column)) in names}
    free = ["" if at in chosen.values() else name for at, name in enumerate(names)]
    return _find_nested(header) | _find(free, spellings) | chosen


def has_values(header: Sequence[str], fields: Mapping[str, int]) -> bool:
    """Whether some column is named as a price or a vol."""
    if fields.keys() & {*VALUE_FIELDS, *_SIDED_NAMES}:
        return True
    return any(name in ("call", "put") or _SIDE_TAG.sub("", name, count=1) in _VALUE_NAMES for name in _names(header))


def _grid_rank(cells: Sequence[str]) -> Rank:
    """A matrix's header is a run of distinct labels of one kind, beside a corner cell that is none."""
    labels = [str(cell).strip() for cell in cells]
    pillars, numbers, times = (
        [at for at, label in enumerate(labels) if test(label)] for test in (read_pillar, is_number, is_time)
    )
    across = max(pillars, numbers, times, key=len)
    others = [label for at, label in enumerate(labels) if at not in {*pillars, *numbers, *times}]
    if not across or not others or (numbers and times) or len({labels[at] for at in across}) < min(len(across), 3):
        return Rank.NONE
    if pillars:
        has_corner = any(map(_CORNER_WORDS.search, filter(None, others))) or (others == labels[:1] == [""] and numbers)
        return Rank.LIKELY if len(pillars) > 1 or has_corner else Rank.NONE
    if len(across) > 1 and _CORNER_WORDS.search(others[0]) and (others[0] or (len(across) > 2 and not labels[0])):
        return Rank.LIKELY
    return Rank.POSSIBLE if len(across) > 3 and across == list(range(1, len(labels))) else Rank.NONE


def header_rank(cells: Sequence[str], renames: Mapping[str, str]) -> Rank:
    names, fields = set(_names(cells)), positions_of(cells, renames)
    if len(names) < 2:
        return Rank.NONE
    if names & set(map(normalise, renames)) or is_zero_curve(cells) or recognise(cells).signature:
        return Rank.SURE
    is_valued = has_values(cells, fields)
    if is_valued and "strike" in fields:
        return Rank.SURE
    known = len(fields.keys() - {"label", *AXES, *GRID_FIELDS})
    if ("symbol" in fields and known > 2) or (is_valued and fields.keys() & AXES) or "normal_vol" in fields:
        return Rank.LIKELY
    is_possible = (
        "strike" in fields or (is_valued and fields.keys() & {"label", "symbol"}) or {"bid", "ask"} <= fields.keys()
    )
    return max(_grid_rank(cells), Rank.POSSIBLE if is_possible else Rank.NONE)


def _renamed(header: Sequence[str], renames: Mapping[str, str], place: str) -> dict[str, int]:
    names, chosen = [normalise(column) for column in header], {}
    for column, name in renames.items():
        if name not in SPELLINGS and name not in _SIDED_NAMES:
            raise InputError(
                f"columns= maps {column!r} to {name!r}, which is no field. "
                f"Map your column's name to one of: {', '.join(SPELLINGS)}, call_bid, put_bid, rr25 and so on."
            )
        if normalise(column) not in names:
            raise InputError(f"{place} has no column {column!r}, only {list(header)}. Correct columns=.")
        chosen[name] = header.index(column) if column in header else names.index(normalise(column))
    return chosen


def _tagged_sides(names: list[str], spellings: Mapping[str, list[str]], chosen: Mapping[str, int]) -> list[Side]:
    """Of columns such as call_bid and P_ASK."""
    found = []
    for sign, words in _SIDE_WORDS.items():
        present = [word for word in words if any(name.startswith(word) or name.endswith(word) for name in names)]
        tagged = {
            name: [joined for s in spellings[name] for word in present for joined in (word + s, s + word)]
            for name in QUOTED_FIELDS
        }
        tagged["price"].append(words[0])
        own = _find(names, tagged)
        own |= {name: chosen[key] for key, (side, name) in _SIDED_NAMES.items() if key in chosen and side == sign}
        if own.keys() & VALUE_FIELDS:
            found.append(Side(sign, own))
    return found


def _repeated_sides(names: list[str], shared: Mapping[str, int]) -> list[Side]:
    """Of a call and a put under the same names. The first half of each name's columns is the left side's."""
    places = {field: [at for at, name in enumerate(names) if name == names[first]] for field, first in shared.items()}
    twice = {field: found for field, found in places.items() if len(found) > 1}
    if not twice.keys() & VALUE_FIELDS or (shared.keys() & {"bid", "ask", "kind"}) - twice.keys():
        return []
    once = {field: at for field, at in shared.items() if field not in twice and field not in VALUE_FIELDS}
    symbols = {sign: _find(names, {"symbol": [words[1]]}) for sign, words in _SIDE_WORDS.items()}  # Cboe's "Calls"
    are_puts_left = all(symbols.values()) and symbols[-1.0]["symbol"] < symbols[1.0]["symbol"]
    found = []
    for half, sign in enumerate((-1.0, 1.0) if are_puts_left else (1.0, -1.0)):
        own = {field: columns[half * (len(columns) // 2)] for field, columns in twice.items()} | symbols[sign]
        found.append(Side(None if "kind" in own else sign, once | own, "kind" not in own))
    return found


def repeated_name(place: str, column: str) -> InputError:
    return InputError(
        f"{place} has two columns named {column!r}. Rename them, as in call_bid and put_bid, or drop one."
    )


def sides(header: Sequence[str], layout: Layout, renames: Mapping[str, str], place: str) -> list[Side]:
    chosen, written = _renamed(header, renames, place), _names(header)
    names = ["" if at in chosen.values() else name for at, name in enumerate(written)]
    spellings = SPELLINGS | {name: listed.split() for name, listed in layout.columns.items()}
    shared = _find_nested(header) | _find(names, spellings) | {n: at for n, at in chosen.items() if n in SPELLINGS}
    if "strike" in shared:
        shared = {name: at for name, at in shared.items() if name not in (*AXES, *GRID_FIELDS)}
    terms = {name: at for name, at in shared.items() if name not in QUOTED_FIELDS}
    if not shared.keys() & {"bid", "ask"}:
        both = _tagged_sides(names, spellings, chosen)
        if both and (len(both) == 2 or not shared.keys() & {"kind", "vol", "bid_vol"}):
            return [side._replace(positions=terms | side.positions) for side in both]
    if both := _repeated_sides(written, shared):
        return both
    for name, at in shared.items():
        if name not in chosen and name != "label" and names.count(names[at]) > 1:
            raise repeated_name(place, header[at])
    return [Side(None, shared)]
