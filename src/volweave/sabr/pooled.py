"""One SABR surface for all expiries: the source task of the default model.

With beta = 1 and no time correction, total variance is alpha² T (z / χ(z))², where T is the variance clock and
z = -k xi / (alpha √T). ln alpha, atanh rho and ln xi = ln(nu √T) each have a level, a slope and a bend in log time.
Markets depart from SABR's wings in a typical way, which is part of the source.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.formulas.hagan import smile
from volweave.market.clock import Clock, ClockParts
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Ints, group_median
from volweave.numerics.newton import Quadratic, minimise

# Priors for the level, slope and bend of ln alpha, atanh rho and ln xi. docs/method.md says how they were set.
PRIOR_MEAN = np.array([[0.0, 0, 0], [-0.3, 0, 0], [-0.49, 0, 0]])
PRIOR_SD = np.array([[2.0, 0.05, 0.12], [0.55, 0.08, 0.06], [0.16, 0.09, 0.03]])
CLOSED_DAY_SD, EVENT_SD = 0.65, 1.5  # of the logarithms of the clock's weights
MISFIT_SD, MISFIT_GROWTH = 0.08, 5.3  # of ln vol at the money, and its growth with u²
EFFECTIVE_QUOTES = 60  # misfits are correlated, so more quotes than this add no weight against the prior
MOST_QUOTES = 600
WING_SCALE = 3.9  # standard deviations at which u turns from linear to logarithmic
TIME_FLOOR = 0.015  # years; log time is taken of the clock plus this
RHO_LIMIT = 0.995
KINKS = (0.25, 0.02, 0.02)  # steps in ln vol between expiries that start the clock's stretching, and that continue it
FEWEST_TO_AGREE = 3  # quotes of one expiry


class SourcePoints(NamedTuple):
    log_vol: Floats
    log_level: Floats  # of the at-the-money vol
    u: Floats  # asinh(k / (WING_SCALE vol √τ)), with SABR's vol
    by_parameters: Floats  # of SABR's ln vol, by ln alpha, atanh rho and ln xi
    by_clock: Floats  # by the logarithm of each weight
    reading: Floats  # of the clock
    correction: Floats


def wing_correction(u: Floats, rho: Floats, deviation: Floats) -> Floats:
    """How far markets' ln vol typically lies above SABR's: nothing to second order at the money, and less when the
    total variance is large. It is unchanged under (u, rho) -> (-u, -rho), so it favours no direction of skew."""
    q = np.tanh(u / 0.87)
    return q * q * q * (0.11 * rho + q * (0.71 - 0.25 * rho * rho + 0.56 * q * q)) * np.exp(-2.5 * deviation)


@dataclass(frozen=True, eq=False)
class PooledSabr:
    parts: ClockParts
    span: Floats  # the first and last expiry
    parameters: Floats  # the nine above, then the logarithms of the clock's weights
    decrement: float = 0.0  # of its calibration, where that ended

    @cached_property
    def _diffusion_clock(self) -> Clock:
        return self.parts.without_events()

    @property
    def clock_weights(self) -> Floats:
        return np.exp(self.parameters[9:])

    def log_time(self, years: Floats) -> Floats:
        return np.log(self._diffusion_clock(years) + TIME_FLOOR)

    def time_basis(self, years: Floats) -> Floats:
        """A constant, a line and a natural cubic bend, held flat outside the quoted expiries."""
        first, last = self.log_time(self.span)
        v, half = np.clip(self.log_time(years), first, last) - (first + last) / 2, (last - first) / 2 + 1e-3
        edge = np.abs(v) / half
        return np.column_stack([np.ones(len(v)), v, half**2 * (edge**2 * (1.5 - 0.5 * edge) - 0.35)])

    def at(self, k: Floats, times: Floats, slot: Ints) -> SourcePoints:
        """The source at each `k` and `times[slot]`."""
        return _evaluate(self.parameters, k, slot, _Slots.of(self, times))

    def term_structure(self, years: Floats) -> dict[str, Floats]:
        """Alpha, rho and nu in calendar time."""
        log_alpha, skew, log_xi = self.parameters[:9].reshape(3, 3) @ self.time_basis(years).T
        alpha = np.exp(log_alpha) * np.sqrt(self.parts.clock(self.clock_weights)(years) / years)
        return {"alpha": alpha, "rho": RHO_LIMIT * np.tanh(skew), "nu": np.exp(log_xi) / np.sqrt(years)}


class _Slots(NamedTuple):
    """What the source needs of each time that does not depend on its parameters."""

    years: Floats
    basis: Floats
    trading: Floats
    weighed: Floats

    @classmethod
    def of(cls, source: PooledSabr, years: Floats) -> "_Slots":
        parts = source.parts
        return cls(
            years, source.time_basis(years), np.interp(years, parts.times, parts.trading), parts.weighed_at(years)
        )


def _evaluate(parameters: Floats, k: Floats, slot: Ints, slots: _Slots) -> SourcePoints:
    log_alpha, skew, log_xi = parameters[:9].reshape(3, 3) @ slots.basis.T
    weighed = slots.weighed * np.exp(parameters[9:])
    reading = slots.trading + weighed.sum(axis=1)
    by_time = (np.exp(log_alpha) * np.sqrt(reading), RHO_LIMIT * np.tanh(skew), np.exp(log_xi), slots.years, reading)
    deviation, rho, xi, years, reading = np.array(by_time)[:, slot]
    lift = smile(-k * xi / deviation, rho)
    u = np.arcsinh(k / (WING_SCALE * deviation * lift.value))
    log_level = np.log(deviation / np.sqrt(years))
    by_level = 1 - lift.by_log_z
    by_parameters = np.column_stack([by_level, lift.by_rho * (RHO_LIMIT - rho * rho / RHO_LIMIT), lift.by_log_z])
    log_vol = log_level + np.log(lift.value) + (correction := wing_correction(u, rho, deviation))
    return SourcePoints(
        log_vol, log_level, u, by_parameters, (by_level / (2 * reading))[:, None] * weighed[slot], reading, correction
    )


def _calibrate(quotes: Observations, parts: ClockParts) -> PooledSabr:
    """Iteratively reweighted Gauss-Newton under a Cauchy loss, so that bad quotes cannot steer the source."""
    span = quotes.expiry[[0, -1]]
    quotes = quotes.take(np.linspace(0, len(quotes) - 1, min(len(quotes), MOST_QUOTES)).round().astype(int))
    times, slot = np.unique(quotes.expiry, return_inverse=True)
    log_vol, spread = np.log(quotes.vol), quotes.half_spread / quotes.vol
    centre = np.append(PRIOR_MEAN, np.log(parts.typical))
    centre[0] = np.median(log_vol)
    sd = np.r_[PRIOR_SD.ravel(), [CLOSED_DAY_SD] * parts.has_closed_days, [EVENT_SD] * len(parts.events)]
    source = PooledSabr(parts, span, centre)
    slots, share = _Slots.of(source, times), min(1, EFFECTIVE_QUOTES / len(quotes))
    basis = slots.basis[slot, None, :]

    def variance_at(parameters: Floats) -> Floats:
        u = _evaluate(parameters, quotes.k, slot, slots).u
        return (MISFIT_SD * (1 + MISFIT_GROWTH * u * u)) ** 2 + (0.4 * spread) ** 2

    def model(parameters: Floats) -> Quadratic:
        points, offset = _evaluate(parameters, quotes.k, slot, slots), (parameters - centre) / sd
        jacobian = np.hstack([(points.by_parameters[:, :, None] * basis).reshape(-1, 9), points.by_clock])
        miss = points.log_vol - log_vol
        weight = share / (variance + miss * miss / 9)
        value = 4.5 * share * np.log1p(miss * miss / (9 * variance)).sum() + offset @ offset / 2
        return Quadratic(
            value, (weight * miss) @ jacobian + offset / sd, jacobian.T * weight @ jacobian + np.diag(sd**-2)
        )

    parameters = centre
    for tolerance in (1.0, 5e-3):
        variance = variance_at(parameters)
        parameters, _, decrement = minimise(model, parameters, tolerance=tolerance, steps=15, reach=0.7)
    return replace(source, parameters=parameters, decrement=decrement)


def fit_pooled(quotes: Observations, parts: ClockParts) -> PooledSabr:
    """Where whole expiries agree on a level far from any smooth term structure, the clock is stretched to meet them."""
    source = _calibrate(quotes, parts)
    times, slot, counts = np.unique(quotes.expiry, return_inverse=True, return_counts=True)
    is_judged = counts >= FEWEST_TO_AGREE
    for kink in KINKS:
        miss = np.log(quotes.vol) - source.at(quotes.k, times, slot).log_vol
        if np.ptp(miss) < kink:
            break
        level = group_median(miss, slot, len(times))
        scatter = group_median(np.abs(miss - level[slot]), slot, len(times))
        if not (np.abs(np.diff(level[is_judged])) > kink + scatter[is_judged][1:]).any():
            break
        source = _calibrate(
            quotes, source.parts.stretched(source.clock_weights, times[is_judged], np.exp(2 * level[is_judged]))
        )
    return source
