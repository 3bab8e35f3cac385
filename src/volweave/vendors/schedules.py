"""Conventions of delta as options state them: one for all expiries, or a mapping from the expiry where each starts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.quoting import TENOR_SLACK, DeltaConvention, in_force
from volweave.quotes.timeline import Timeline
from volweave.vendors.options import ReadOptions
from volweave.vendors.rates import years_of

_OF_QUERIES = ("delta_type", "premium_adjusted", "atm")  # the kind of strangle matters only to the quotes


def _schedule(name: str, options: ReadOptions, timeline: Timeline) -> tuple[Floats, Labels]:
    given = options.get(name)
    entries = given.items() if isinstance(given, Mapping) else [(0.0, given)]
    by_start = {years_of(name, when, timeline): value for when, value in entries}
    return np.array(sorted(by_start)), np.array([by_start[start] for start in sorted(by_start)], object)


def scheduled(name: str, options: ReadOptions, timeline: Timeline, years: Floats) -> Labels:
    """The value of a given option at each of these expiries."""
    starts, values = _schedule(name, options, timeline)
    return values[in_force(starts, years)]


def with_options(
    quoted: Sequence[DeltaConvention], options: ReadOptions, timeline: Timeline
) -> tuple[DeltaConvention, ...]:
    """The conventions of the expiries quoted by delta, if any, and of each other expiry where an option changes one."""
    names, found = [name for name in _OF_QUERIES if options.get(name) is not None], list(quoted)
    starts = {*_schedule(name, options, timeline)[0].tolist() for name in names}
    for start in sorted(starts):
        if quoted and (start < quoted[0].expiry or any(abs(start - q.expiry) <= TENOR_SLACK * start for q in quoted)):
            continue
        said: dict[str, Any] = {name: scheduled(name, options, timeline, np.array([start]))[0] for name in names}
        if "premium_adjusted" in said:
            said["premium_adjusted"] = bool(said["premium_adjusted"])
        before = next((one for one in reversed(quoted) if one.expiry < start), DeltaConvention())
        found.append(replace(before, expiry=start, foreign_discount=None, **said))
    return tuple(sorted(found, key=lambda one: one.expiry))
