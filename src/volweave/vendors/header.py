"""Which column holds which field."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from volweave.errors import InputError
from volweave.vendors.layouts import QUOTED_FIELDS, SPELLINGS, Layout, normalise

_SIDE_WORDS = {1.0: ("call", "calls", "c", "ce"), -1.0: ("put", "puts", "p", "pe")}
_SIDED_NAMES = {
    f"{side}_{name}": (sign, name) for side, sign in (("call", 1.0), ("put", -1.0)) for name in QUOTED_FIELDS
}


class Side(NamedTuple):
    """Where one quote's fields stand in a row. A row has two sides if it holds a call and a put."""

    sign: float | None
    positions: dict[str, int]


def is_zero_curve(header: Sequence[str]) -> bool:
    return {"days", "rate"} <= set(map(normalise, header)) <= {"date", "days", "rate", "", "unnamed0"}


def is_header(cells: Sequence[str], renames: Mapping[str, str]) -> bool:
    names = {normalise(str(cell)) for cell in cells}
    if names & set(map(normalise, renames)) or is_zero_curve(cells):
        return len(names) > 1
    known = sum(not names.isdisjoint(spellings) for spellings in SPELLINGS.values())
    return not names.isdisjoint(SPELLINGS["strike"]) or (known > 2 and not names.isdisjoint(SPELLINGS["symbol"]))


def _renamed(header: Sequence[str], renames: Mapping[str, str], place: str) -> dict[str, int]:
    names, chosen = [normalise(column) for column in header], {}
    for column, name in renames.items():
        if name not in SPELLINGS and name not in _SIDED_NAMES:
            raise InputError(
                f"columns= maps {column!r} to {name!r}, which is no field. "
                f"Map your column's name to one of: {', '.join(SPELLINGS)}, call_bid, put_bid and so on."
            )
        if normalise(column) not in names:
            raise InputError(f"{place} has no column {column!r}, only {list(header)}. Correct columns=.")
        chosen[name] = header.index(column) if column in header else names.index(normalise(column))
    return chosen


def sides(header: Sequence[str], layout: Layout, renames: Mapping[str, str], place: str) -> list[Side]:
    chosen = _renamed(header, renames, place)
    # pandas numbers repeated names, as in "Bid.1".
    names = ["" if at in chosen.values() else normalise(name.removesuffix(".1")) for at, name in enumerate(header)]
    spellings = SPELLINGS | {name: listed.split() for name, listed in layout.columns.items()}

    def find(wanted: Mapping[str, list[str]], span: range) -> dict[str, int]:
        first = {names[at]: at for at in reversed(span)}
        return {
            name: first[found[0]] for name, listed in wanted.items() if (found := [s for s in listed if s in first])
        }

    everywhere, quoted = range(len(names)), {name: spellings[name] for name in QUOTED_FIELDS}
    shared = find(spellings, everywhere) | {name: at for name, at in chosen.items() if name in SPELLINGS}
    terms = {name: at for name, at in shared.items() if name not in QUOTED_FIELDS}
    if layout.calls_left_of_strike and "strike" in shared:
        left, right = everywhere[: shared["strike"]], everywhere[shared["strike"] :]
        return [Side(1.0, terms | find(quoted, left)), Side(-1.0, terms | find(quoted, right))]
    both = []
    for sign, words in _SIDE_WORDS.items():
        tagged = {
            name: [joined for s in listed for word in words for joined in (word + s, s + word)]
            for name, listed in quoted.items()
        }
        tagged["price"].append(words[0])
        own = find(tagged, everywhere)
        own |= {name: chosen[key] for key, (side, name) in _SIDED_NAMES.items() if key in chosen and side == sign}
        if own.keys() - {"symbol"}:
            both.append(Side(sign, terms | own))
    if (
        both
        and not shared.keys() & {"bid", "ask"}
        and (len(both) == 2 or not shared.keys() & {"kind", "vol", "bid_vol"})
    ):
        return both
    for name, at in shared.items():
        if name not in chosen and names.count(names[at]) > 1:
            raise InputError(
                f"{place} has two columns named {header[at]!r}. Rename them, as in call_bid and put_bid, or drop one."
            )
    return [Side(None, shared)]
