"""What the comparison methods share: limits for dense algebra, scaled inputs, and a stand-in for a band."""

from dataclasses import dataclass

import numpy as np

from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Ints, Pointwise

MOST_QUOTES = 700  # for the methods whose cost is cubic in them
OUT_OF_STEPS = 1  # the status of L-BFGS-B; its other failure is a line search lost in rounding, at the minimum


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


@dataclass(frozen=True)
class Standardiser:
    mean: float
    std: float

    @classmethod
    def of(cls, sample: Floats, least_share: float = 0.0) -> Standardiser:
        """`least_share` of the mean is the smallest standard deviation that is believed."""
        least = least_share * sample.mean() if least_share else max(1e-3 * np.abs(sample).max(), 1e-6)
        return cls(sample.mean(), max(sample.std(), least))

    def __call__(self, x: Floats) -> Floats:
        return (x - self.mean) / self.std

    def restore(self, z: Floats) -> Floats:
        return self.mean + self.std * z


@dataclass(frozen=True)
class SmileScaling:
    """Inputs k / √τ and ln τ, in which smiles of all expiries look alike, and the vol, all standardised."""

    across: Standardiser
    along: Standardiser
    vol: Standardiser

    @classmethod
    def of(cls, quotes: Observations) -> SmileScaling:
        across, along = quotes.k / np.sqrt(quotes.expiry), np.log(quotes.expiry)
        return cls(Standardiser.of(across), Standardiser.of(along), Standardiser.of(quotes.vol, least_share=0.02))

    def inputs(self, k: Floats, years: Floats) -> tuple[Floats, Floats]:
        return self.across(k / np.sqrt(years)), self.along(np.log(years))


@dataclass(frozen=True)
class ResidualBand:
    """For a method with no posterior: its typical miss on the quotes, or their typical noise if that is more."""

    log_vol_std: float

    @classmethod
    def of(cls, vol: Pointwise, quotes: Observations) -> ResidualBand:
        miss = np.sqrt(np.mean((vol(quotes.k, quotes.expiry) / quotes.vol - 1) ** 2))
        return cls(max(miss, 0.3 * np.median(quotes.half_spread / quotes.vol), 1e-4))

    def __call__(self, k: Floats, years: Floats) -> Floats:
        return np.full(len(k), self.log_vol_std)
