"""The quotes in the model's terms, as both learning and conditioning need them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.market.observations import Observations
from volweave.models.mtgp.field import Field, Points
from volweave.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class TrainingSet:
    field: Field
    quotes: Observations
    times: Floats  # the quoted expiries, and any others that the posterior is wanted at

    @cached_property
    def slot(self) -> Ints:
        return np.searchsorted(self.times, self.quotes.expiry)

    @cached_property
    def points(self) -> Points:
        return self.field.points(self.quotes.k, self.times, self.slot)

    @cached_property
    def targets(self) -> Floats:
        """ln vol less the at-the-money level."""
        return np.log(self.quotes.vol) - self.points.level

    @cached_property
    def spread(self) -> Floats:
        """The half-spread in ln vol."""
        return self.quotes.half_spread / self.quotes.vol

    @cached_property
    def slack(self) -> Floats:
        """The miss in ln vol that never makes a quote an outlier."""
        noise = self.field.shape.noise
        return np.log1p(self.spread) + (noise.least_miss if self.spread.any() else noise.least_bare_miss)
