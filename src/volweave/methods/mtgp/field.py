"""The prior on how the market departs from its sources, as a field over u and the variance clock."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.gp.kernels import Brownian, Constant, Matern, White
from volweave.gp.separable import Term
from volweave.numerics.arrays import Floats
from volweave.numerics.bsplines import Basis
from volweave.sabr.pooled import EVENT_SD, PooledSabr, SourcePoints

SPACING, FINE_SPACING = 0.12, 0.08  # of the knots in u; the finer is for quotes with no spread
LEAST_REACH = 1.3  # in u, which is about six standard deviations
WING_SD = 0.095
# Without an earlier surface, and with one, since which the parameters have moved.
PARAMETER_SD = ((0.063, 0.043, 0.041), (0.063, 0.06, 0.05))
PARAMETER_LENGTH = (6.8, 3.5)
CLOSED_DAY_SD = 0.3


@dataclass(frozen=True, eq=False)
class Field:
    """The design's columns: B-splines in u, SABR's three derivatives, added variance, each wing, the clock's weights."""

    source: PooledSabr
    basis: Basis
    has_prior: bool

    @classmethod
    def covering(cls, source: PooledSabr, u: Floats, *, is_exact: bool, has_prior: bool) -> "Field":
        step = FINE_SPACING if is_exact else SPACING
        low, high = np.clip([u.min() - 0.1, u.max() + 0.1], (-3, LEAST_REACH), (-LEAST_REACH, 3)) / step
        return cls(source, Basis(step * np.arange(np.floor(low), np.ceil(high) + 1)), has_prior)

    @property
    def clock_columns(self) -> slice:
        return slice(self.basis.size + 6, None)

    def design(self, points: SourcePoints) -> Floats:
        size, u = self.basis.size, points.u
        design = self.basis.design(np.clip(u, *self.basis.knots[[0, -1]]), 6 + points.by_clock.shape[1])
        design[:, size : size + 3] = points.by_parameters
        design[:, size + 3] = points.by_parameters[:, 0] * np.exp(points.log_level - points.log_vol) / points.reading
        wing = np.square(np.square(np.tanh(u)))
        design[:, size + 4], design[:, size + 5] = wing * (u < 0), wing * (u > 0)
        design[:, self.clock_columns] = points.by_clock
        return design

    def _across(self, sd: float, length: float, growth: float) -> Floats:
        """Coefficients whose spline follows a Matérn 5/2 process that grows in the wings."""
        u = self.basis.abscissae
        amplitude = sd * (1 + growth * u * u)
        return np.outer(amplitude, amplitude) * Matern(2.5, length)(u, u)

    @cached_property
    def terms(self) -> dict[str, Term]:
        """At their typical sizes, which each chain's quotes then revise."""
        size, source, parts = self.basis.size, self.source, self.source.parts
        splines, v, clock = slice(0, size), source.log_time, parts.clock(source.clock_weights)
        fixed = [WING_SD] * 2 + [CLOSED_DAY_SD] * parts.has_closed_days + [EVENT_SD] * len(parts.events)
        return {
            "misfit": Term(splines, self._across(0.087, 0.62, 0.23), Matern(2.5, 2.8), v),
            "detail": Term(splines, self._across(0.01, 0.37, 0.55), Matern(1.5, 0.63), v, lambda t: np.exp(-(v(t) + 1.5) / 3)),
            "expiry": Term(splines, self._across(0.0018, 0.2, 0.27), White(), np.asarray),
            # The source was fitted to the same quotes, so its parameters are still uncertain.
            "parameters": Term(slice(size, size + 3), np.diag(PARAMETER_SD[self.has_prior]) ** 2, Matern(1.5, PARAMETER_LENGTH[self.has_prior]), v),
            # Forward variance is rough: unlisted events add to it at random.
            "events": Term(slice(size + 3, size + 4), np.array([[0.003**2]]), Brownian(), clock),
            "fixed": Term(slice(size + 4, None), np.diag(fixed) ** 2, Constant(), v),
        }
