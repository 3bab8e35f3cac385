"""The prior on how the market departs from its sources, as a field over u and the variance clock.

Sizes are in ln vol. docs/method.md says how they were set.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.gp.kernels import Brownian, Constant, Matern, White
from volweave.gp.separable import Term
from volweave.numerics.arrays import Floats
from volweave.numerics.bsplines import Basis
from volweave.sabr.pooled import EVENT_SD, PooledSabr
from volweave.spline.model import Pointwise

SPACING, FINE_SPACING = 0.11, 0.075  # of the knots in u; the finer is for quotes with no spread
LEAST_REACH, MOST_REACH = 1.2, 3.0  # in u; the least is about six standard deviations
QUARTER = np.log(0.22)  # the log time at which sizes are stated

# The design's columns after the B-splines in u.
MOVE, PARAMETERS, ADDED_VARIANCE, WINGS, CLOCK = slice(0, 4), slice(1, 4), slice(4, 5), slice(5, 8), slice(8, None)


class Points(NamedTuple):
    level: Floats  # ln of SABR's at-the-money vol
    sources: Floats  # a row of ln vol for each, less the level
    design: Floats


class Earlier(NamedTuple):
    log_vol: Pointwise  # of an earlier surface, rolled to today
    staleness: float  # the variance of its drift since, over one night's


@dataclass(frozen=True, eq=False)
class Field:
    source: PooledSabr
    earlier: Earlier | None
    basis: Basis

    @classmethod
    def covering(cls, source: PooledSabr, earlier: Earlier | None, u: Floats, *, is_exact: bool) -> "Field":
        step = FINE_SPACING if is_exact else SPACING
        below, above = np.ceil(np.clip([0.1 - u.min(), 0.1 + u.max()], LEAST_REACH, MOST_REACH) / step)
        return cls(source, earlier, Basis(step * np.arange(-below, above + 1)))

    def columns(self, among_extras: slice) -> slice:
        size = self.basis.size
        return slice(size + among_extras.start, among_extras.stop and size + among_extras.stop)

    def points(self, k: Floats, times: Floats, slot: np.ndarray) -> Points:
        """At each `k` and `times[slot]`."""
        at = self.source.at(k, times, slot)
        design = self.basis.design(np.clip(at.u, *self.basis.knots[[0, -1]]), CLOCK.start + at.by_clock.shape[1])
        extras, sources, wing = design[:, self.basis.size :], [at.log_vol], np.square(np.square(np.tanh(at.u)))
        extras[:, PARAMETERS] = at.by_parameters
        extras[:, ADDED_VARIANCE.start] = at.by_parameters[:, 0] * np.exp(at.log_level - at.log_vol) / at.reading
        extras[:, WINGS] = np.column_stack([wing * (at.u < 0), wing * (at.u > 0), at.correction])
        extras[:, CLOCK] = at.by_clock
        if self.earlier is not None:
            sources.append(self.earlier.log_vol(k, times[slot]))
            # A day's move is mostly one factor, which lifts low vols and short expiries the most.
            shortness = (QUARTER - self.source.log_time(times))[slot]
            extras[:, MOVE.start] = np.exp(1.5 * (self.source.parameters[0] - sources[1]) + 0.45 * shortness)
        return Points(at.log_level, np.array(sources) - at.log_level, design)

    def _across(self, sd: float, length: float, growth: float) -> Floats:
        """Coefficients whose spline follows a Matérn 5/2 process in u that grows in the wings."""
        u = self.basis.abscissae
        amplitude = sd * (1 + growth * u * u)
        return np.outer(amplitude, amplitude) * Matern(2.5, length)(u, u)

    @cached_property
    def terms(self) -> dict[str, Term]:
        """At their typical sizes, which each chain's quotes then revise."""
        source, parts, splines = self.source, self.source.parts, slice(0, self.basis.size)
        v, clock = source.log_time, parts.clock(source.clock_weights)

        def fading(years: Floats) -> Floats:
            return np.exp(0.4 * (QUARTER - v(years)))

        def independent(*sd: float) -> Floats:
            return np.diag(np.square(sd))

        clock_sd = [0.3] * parts.has_closed_days + [EVENT_SD] * len(parts.events)
        terms = {
            "misfit": Term(splines, self._across(0.09, 0.58, 0.2), Matern(2.5, 2.9), v),
            "detail": Term(splines, self._across(0.013, 0.37, 0.48), Matern(1.5, 0.65), v, fading),
            "expiry": Term(splines, self._across(0.0016, 0.18, 0.27), White(), np.asarray),
            # Forward variance is rough, as unlisted events add to it at random.
            "events": Term(self.columns(ADDED_VARIANCE), independent(0.0032), Brownian(), clock),
            "wings": Term(self.columns(WINGS), independent(0.085, 0.085, 0.25), Constant(), v),
        }
        if clock_sd:
            terms["clock"] = Term(self.columns(CLOCK), independent(*clock_sd), Constant(), v)
        if self.earlier is not None:
            move = Term(self.columns(MOVE), independent(0.45, 0.036, 0.013, 0.003), Matern(1.5, 35.0), v)
            drift = Term(splines, self._across(0.016, 0.18, 0.2), Matern(1.5, 0.3), v)
            terms |= {"move": move.scaled(self.earlier.staleness), "drift": drift.scaled(self.earlier.staleness)}
        return terms
