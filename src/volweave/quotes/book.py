"""Positions in options on one underlying."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Bools, Floats, Ints

BLOCK = 8192  # positions that are worked on at once, which bounds the memory


@dataclass(frozen=True, eq=False)
class Book:
    index: pd.Index
    strike: Floats  # in the user's units
    years: Floats  # from the valuation time of the surface that it was read for
    sign: Floats
    american: Bools
    quantity: Floats  # in units of the underlying
    notes: tuple[str, ...]

    def blocks(self) -> Iterator[tuple[Ints, bool]]:
        """Rows of one style of exercise, and whether that is American. Neighbours share an expiry, and its lattice."""
        order = np.argsort(self.years, kind="stable")
        for is_american in (False, True):
            rows = order[self.american[order] == is_american]
            for start in range(0, len(rows), BLOCK):
                yield rows[start : start + BLOCK], is_american
