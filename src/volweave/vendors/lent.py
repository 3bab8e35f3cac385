"""What an earlier surface lends to quotes that cannot be read without a forward, such as vols by delta.

It is only for the reading. The chain does not state it, so the fit doubts it as much as the time since calls for.
"""

from collections.abc import Callable
from typing import NamedTuple

from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline


class Lent(NamedTuple):
    """In the user's units, with an entry for each quote."""

    spot: float
    carry: Callable[[], tuple[Floats, Floats]]  # worked out on first use, as most tables have no need of it

    @property
    def forward(self) -> Floats:
        return self.carry()[0]

    @property
    def discount(self) -> Floats:
        return self.carry()[1]


type Lender = Callable[[Timeline, Floats, float | None], Lent | None]  # from a chain's timeline, expiries and spot
