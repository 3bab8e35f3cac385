"""What the comparison methods share: limits for dense algebra, scaled inputs, and a stand-in for a band."""

from collections.abc import Callable

import numpy as np

from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Ints
from volweave.spline.model import LOWEST_PREDICTION, Pointwise

MOST_QUOTES = 700  # for the methods whose cost is cubic in them
OUT_OF_STEPS = 1  # the status of L-BFGS-B; its other failure is a line search lost in rounding, at the minimum
_CHUNK = 1024


def evenly(quotes: Observations, most: int) -> np.ndarray:
    """A mask of at most about this many quotes, spread over the expiries and, within each, over the strikes."""
    if len(quotes) <= most:
        return np.ones(len(quotes), bool)
    _, starts, counts = np.unique(quotes.expiry, return_index=True, return_counts=True)
    quota = max((each for each in range(1, most + 1) if np.minimum(counts, each).sum() <= most), default=1)
    kept = np.zeros(len(quotes), bool)
    for start, count in zip(starts, counts, strict=True):
        places = np.linspace(0, count - 1, quota).round().astype(int) if quota > 1 else count // 2
        kept[start + places] = True
    return kept


def within_limit(quotes: Observations) -> tuple[Observations, Ints]:
    """The quotes to fit, and the rows of the rest."""
    kept = evenly(quotes, MOST_QUOTES)
    return quotes.take(kept), quotes.rows[~kept]


def standardiser(sample: Floats) -> Callable[[Floats], Floats]:
    mean, sd = sample.mean(), max(sample.std(), 1e-3 * np.abs(sample).max(), 1e-6)
    return lambda x: (x - mean) / sd


def smile_inputs(quotes: Observations) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
    """k / √τ and ln τ, in which smiles of all expiries look alike."""
    across, along = standardiser(quotes.k / np.sqrt(quotes.expiry)), standardiser(np.log(quotes.expiry))
    return lambda k, years: (across(k / np.sqrt(years)), along(np.log(years)))


def in_chunks(function: Pointwise) -> Pointwise:
    """Bounds the memory of a function that needs a matrix row for each point."""
    return lambda k, years: np.concatenate(
        [function(k[at : at + _CHUNK], years[at : at + _CHUNK]) for at in range(0, max(len(k), 1), _CHUNK)]
    )


def relative_to(vol: Pointwise, sd: Pointwise) -> Pointwise:
    return lambda k, years: sd(k, years) / np.maximum(vol(k, years), LOWEST_PREDICTION)


def residual_band(vol: Pointwise, quotes: Observations) -> Pointwise:
    """For a method with no posterior: its typical miss on the quotes, or their typical noise if that is more."""
    miss = np.sqrt(np.mean((vol(quotes.k, quotes.expiry) / quotes.vol - 1) ** 2))
    size = max(miss, 0.3 * np.median(quotes.half_spread / quotes.vol), 1e-4)
    return lambda k, years: np.full(len(k), size)
