"""Clocks and rows."""

import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

TURNS, TURN_SECONDS = 4, 0.5

type Work = Callable[[], object]


class Row(NamedTuple):
    work: str
    ours: float
    against: str
    theirs: float
    unit: str = "ms"


def _best_in_a_turn(work: Work) -> float:
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def side_by_side(name: str, ours: Work, against: str, theirs: Work) -> Row:
    """The best time of each. They take turns, so that a machine whose speed drifts slows both alike."""
    turns = [(_best_in_a_turn(ours), _best_in_a_turn(theirs)) for _ in range(TURNS)]
    our_best, their_best = (1e3 * min(times) for times in zip(*turns, strict=True))
    return Row(name, our_best, against, their_best)


def per_call(row: Row, calls: int, unit: str = "ms") -> Row:
    """Of a row whose two sides each made this many calls."""
    scale = {"ms": 1, "µs": 1e3}[unit] / calls
    return Row(row.work, scale * row.ours, row.against, scale * row.theirs, unit)


def megabytes(work: Work) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
