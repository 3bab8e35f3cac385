"""An earlier surface, or a related name's, as a source for today."""

import numpy as np

from volweave.market.observations import Observations
from volweave.methods.estimate import EarlierSurface
from volweave.methods.mtgp.field import Earlier
from volweave.numerics.arrays import Floats

SAME_EXPIRY = 0.6 / 365
FLATTENING = 0.06  # a smile widens by a little more than its level rises


def rolled_forward(earlier: EarlierSurface, quotes: Observations) -> Earlier:
    """Each expiry keeps its date and loses the variance spent since; its smile keeps its shape in deviations
    from the forward; and the whole is moved to today's level."""
    variance, age = earlier.model.variance, earlier.age
    spent = variance(np.zeros(1), np.full(1, age))[0] if age > 0 else 0.0

    def log_vol(k: Floats, years: Floats, shift: float) -> Floats:
        then, width = years + age, shift + FLATTENING * np.tanh(shift / 0.2)
        left = np.maximum(1 - spent / variance(np.zeros(len(k)), then), 0.2 * years / then)
        return 0.5 * np.log(variance(k / np.sqrt(left) / np.exp(width), then) * left / years) + shift

    shift = 0.0
    for _ in range(4):
        shift += float(np.median(np.log(quotes.vol) - log_vol(quotes.k, quotes.expiry, shift)))
    return Earlier(lambda k, years: log_vol(k, years, shift), float(np.clip(252 * age, 1, 60)) ** 0.7)


def with_earlier_expiries(earlier: EarlierSurface, quoted: Floats) -> Floats:
    """Today's quoted expiries, and those of the earlier surface that are still to come."""
    carried = earlier.expiries[earlier.expiries > earlier.age + SAME_EXPIRY] - earlier.age
    return np.union1d(quoted, carried[np.abs(np.subtract.outer(carried, quoted)).min(axis=1) > SAME_EXPIRY])
