"""Clocks and rows."""

import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: float
    against: str
    theirs: float
    unit: str = "ms"


def milliseconds(work: Callable[[], object], budget: float = 1.5) -> float:
    """The best of the runs that fit in the budget, and of two at least, as the first may load code."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < budget and len(times) < 50):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
