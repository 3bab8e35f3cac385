"""How a market quotes its options: what a delta means, and how far the underlying is displaced from zero.

A displacement is added to every strike, forward and spot as the quotes are read, and taken off each one that is shown.
All that lies between sees an ordinary positive underlying.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from volweave.numerics.arrays import Floats, Ints

TENOR_SLACK = 0.02  # relative; a 2Y option may expire a few days short of two years


@dataclass(frozen=True)
class DeltaConvention:
    """What deltas and "at the money" mean from one expiry on."""

    expiry: float = 0.0  # years
    delta_type: str = "forward"  # or "spot"
    premium_adjusted: bool = False
    atm: str | None = None  # "dns" or "forward"; None if unstated, which counts as the forward
    strangle: str | None = None  # "market" or "smile"; None if none was quoted
    foreign_discount: float | None = None  # a spot delta over a forward delta, where the quotes fixed it


def in_force(starts: Floats, years: Floats) -> Ints:
    """Which of these rising times each expiry has last reached, or falls just short of. The first holds before all."""
    edges = np.maximum(starts[1:] * (1 - TENOR_SLACK), (starts[:-1] + starts[1:]) / 2)
    return np.searchsorted(edges, years, side="right")


@dataclass(frozen=True)
class Quoting:
    delta_conventions: tuple[DeltaConvention, ...] = ()  # in order of expiry; none means plain forward deltas
    displacement: float = 0.0  # the option `shift`
    in_normal_vols: bool = False
    in_coin: bool = False  # the premiums were

    @property
    def is_rate_like(self) -> bool:
        """Whether the underlying may come near zero, as no stock with dividends and earnings does."""
        return self.in_normal_vols or self.displacement > 0

    def undisplaced(self, level: ArrayLike) -> Floats:
        """In the user's units. The sum's rounding error is dropped, so that a strike comes back as it was written."""
        level = np.asarray(level, float)
        if not self.displacement:
            return level[()]
        is_near = level < 100 * self.displacement
        rounded = np.round(
            np.where(is_near, level, 0) - self.displacement, 13 - math.ceil(math.log10(self.displacement))
        )
        return np.where(is_near, rounded + 0.0, level - self.displacement)[()]  # adding zero turns -0.0 into 0.0
