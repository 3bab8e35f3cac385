"""An earlier surface, or a related name's, as a source for today."""

from dataclasses import dataclass, replace

import numpy as np

from volweave.market.observations import Observations
from volweave.models.mtgp.shape_prior import MovePrior
from volweave.numerics.arrays import Floats
from volweave.surface.spline import VarianceSpline

SAME_EXPIRY = 0.6 / 365
LEAST_LEFT = 0.2  # of an expiry's variance, against the share of its life that is left
OLDEST = 60  # trading days, after which a surface drifts no further


@dataclass(frozen=True, eq=False)
class EarlierSurface:
    variance: VarianceSpline
    expiries: Floats
    age: float  # years


@dataclass(frozen=True, eq=False)
class EarlierSource:
    """Each expiry keeps its date and loses the variance spent since. Its smile keeps its shape in total vols from the
    forward, and the whole is moved to today's level."""

    name: str
    prior: MovePrior
    variance: VarianceSpline
    age: float  # years
    shift: float = 0.0  # of ln vol

    @classmethod
    def levelled(cls, name: str, prior: MovePrior, earlier: EarlierSurface, quotes: Observations) -> "EarlierSource":
        source = cls(name, prior, earlier.variance, earlier.age)
        for _ in range(4):
            miss = np.log(quotes.vol) - source.log_vol(quotes.k, quotes.expiry)
            source = replace(source, shift=source.shift + float(np.median(miss)))
        return source

    @property
    def staleness(self) -> float:
        """The variance of its move since, over one night's."""
        return float(np.clip(252 * self.age, 1, OLDEST)) ** self.prior.ageing

    def log_vol(self, k: Floats, years: Floats) -> Floats:
        spent = self.variance(np.zeros(1), np.full(1, self.age))[0] if self.age > 0 else 0.0
        then = years + self.age
        left = np.maximum(1 - spent / self.variance(np.zeros(len(k)), then), LEAST_LEFT * years / then)
        width = self.shift + self.prior.flattening * np.tanh(self.shift / self.prior.flattening_width)
        return 0.5 * np.log(self.variance(k / np.sqrt(left) / np.exp(width), then) * left / years) + self.shift


def with_earlier_expiries(earlier: EarlierSurface, quoted: Floats) -> Floats:
    """Today's quoted expiries, and those of the earlier surface that are still to come."""
    carried = earlier.expiries[earlier.expiries > earlier.age + SAME_EXPIRY] - earlier.age
    return np.union1d(quoted, carried[np.abs(np.subtract.outer(carried, quoted)).min(axis=1) > SAME_EXPIRY])
