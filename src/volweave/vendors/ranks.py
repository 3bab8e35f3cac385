"""How surely a line of names heads a table. Each reader ranks lines by the columns that it needs."""

from collections.abc import Callable, Sequence
from enum import IntEnum


class Rank(IntEnum):
    NONE = 0
    POSSIBLE = 1
    LIKELY = 2
    SURE = 3


type HeaderRank = Callable[[Sequence[str]], int]
