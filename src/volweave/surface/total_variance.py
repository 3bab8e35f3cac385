"""Total variance as every method's surface gives it, and a method's own unrepaired vols in that form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from volweave.numerics.arrays import Floats, Pointwise
from volweave.surface.spline import Jet

LOWEST_PREDICTION = 1e-4
CHUNK = 2500  # points


def on_grid(function: Pointwise, k: Floats, times: Floats) -> Floats:
    """A row for each time. `k` has a row for each, or one for all."""
    return function(np.resize(k, len(times) * k.shape[-1]), np.repeat(times, k.shape[-1])).reshape(len(times), -1)


def in_chunks(function: Callable[[Floats, Floats], ArrayLike], k: Floats, years: Floats) -> Floats:
    """Bounds the memory of a function that needs a matrix row for each point. It may give several rows of values."""
    starts = range(0, max(len(k), 1), CHUNK)
    return np.concatenate([function(k[at : at + CHUNK], years[at : at + CHUNK]) for at in starts], axis=-1)


class TotalVariance(Protocol):
    def __call__(self, k: Floats, years: Floats) -> Floats: ...

    def jet(self, k: Floats, years: Floats) -> Jet: ...


@dataclass(frozen=True)
class Predictor:
    """A method's own vols, arbitrage and all. Only a vol under 0.01% is raised, so that it can be squared."""

    vol: Pointwise

    def __call__(self, k: Floats, years: Floats) -> Floats:
        return np.maximum(self.vol(k, years), LOWEST_PREDICTION) ** 2 * years

    def jet(self, k: Floats, years: Floats) -> Jet:
        w = self(k, years)
        step = 2e-3 * np.hypot(k, np.sqrt(w))
        up, down, earlier = self(k + step, years), self(k - step, years), years * (1 - 1e-5)
        by_time = (w - self(k, earlier)) / (years - earlier)
        return Jet(w, (up - down) / (2 * step), (up - 2 * w + down) / step**2, by_time)
