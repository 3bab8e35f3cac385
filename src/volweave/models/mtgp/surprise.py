"""New quotes that are far from an earlier surface: the whole market has turned, or only they have, or one is wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.evidence import whitener
from volweave.numerics.arrays import Floats

FREEDOM = 3  # of the Student-t laws under which the spot's jump and the quotes are judged
FEWEST_TO_OUTVOTE = 2  # other quotes, for one to be blamed alone


class Doubt(NamedTuple):
    """The chances that the earlier surface is wrong everywhere, and that it is so only near the quotes, or they are."""

    everywhere: float
    locally: float
    size: float  # of the error in those cases, in ln vol
    mistaken: tuple[int, ...] = ()  # the row of a quote that is more likely wrong than not

    @property
    def notes(self) -> list[str]:
        if self.everywhere + self.locally < 0.5:
            return []
        return [
            f"The quotes' vols differ by a factor of about {np.exp(self.size):.3g} from what the earlier surface "
            "expects, so the band is wider away from them. If the market has not moved so far, check them, and update "
            "the earlier surface again."
        ]


NO_DOUBT = Doubt(0.0, 0.0, 0.0)


def student(squares: Floats | float, count: int) -> Floats:
    """The log density, but for constants and the determinant."""
    return -(FREEDOM + count) / 2 * np.log1p(squares / FREEDOM)


@dataclass(frozen=True, eq=False)
class Testimony:
    """How far some quotes' ln vols lie from a forecast, and how far they were expected to."""

    misses: Floats
    covariance: Floats

    @cached_property
    def _whiten(self) -> Floats:
        return whitener(self.covariance)

    @property
    def likelihood(self) -> float:
        white = self._whiten @ self.misses
        return float(np.log(self._whiten.diagonal()).sum() + student(white @ white, len(white)))

    @property
    def likelihoods_but_one(self) -> Floats:
        """Without each quote in turn."""
        if (others := len(self.misses) - 1) < FEWEST_TO_OUTVOTE:
            return np.full(len(self.misses), -np.inf)
        white, precisions = self._whiten @ self.misses, np.square(self._whiten).sum(axis=0)
        squares = np.maximum(white @ white - (white @ self._whiten) ** 2 / precisions, 0)
        return np.log(self._whiten.diagonal()).sum() + student(squares, others) - np.log(precisions) / 2
