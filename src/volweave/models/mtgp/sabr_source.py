"""One SABR surface for all expiries: the source task of the default model.

With beta = 1 and no time correction, total variance is alpha² T (z / χ(z))², where T is the variance clock and
z = -k xi / (alpha √T). ln alpha, atanh rho and ln xi = ln(nu √T) each have a level, a slope and a bend in log time.
Markets depart from SABR's wings in a typical way, which is part of the source.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from volweave.formulas.hagan import smile
from volweave.market.clock import Clock, ClockParts
from volweave.market.observations import Observations
from volweave.models.mtgp.shape_prior import SabrPrior
from volweave.numerics.arrays import Floats, Ints, group_median, slots_of
from volweave.numerics.compiled import compiled
from volweave.numerics.memo import remembered
from volweave.numerics.newton import Quadratic, minimise

MOST_QUOTES = 600
SMILE_PARAMETERS = 9  # a level, a slope and a bend of each of three
RHO_LIMIT = 0.995
KINKS = (0.25, 0.02, 0.02)  # steps in ln vol between expiries that start the levelling, and that continue it
FEWEST_TO_AGREE = 3  # quotes of one expiry
MIDDLING_VOL = 0.35


def vol_trait(log_vol: float) -> float:
    """How volatile a market is, from -1 to 1, so that nothing learned is extrapolated far."""
    return float(np.tanh(log_vol - np.log(MIDDLING_VOL)))


class SourcePoints(NamedTuple):
    log_vol: Floats
    log_level: Floats  # of the at-the-money vol
    u: Floats  # asinh(k / (wing_scale vol √τ)), with SABR's vol
    typical_wings: Floats  # their part of `log_vol`
    by_variance: Floats  # of ln vol, by variance added to the clock, but for a constant
    by_parameters: Floats  # [point, parameter] of the smile's part of it


class _Slots(NamedTuple):
    """What the source needs of each time that does not depend on its parameters."""

    years: Floats
    basis: Floats
    trading: Floats
    weighed: Floats
    level: Floats


@compiled
def _points(
    parameters: Floats, wing_scale: float, wings: Floats, k: Floats, slot: Ints,
    years: Floats, basis: Floats, trading: Floats, weighed: Floats, level: Floats, out: Floats, jacobian: Floats,
) -> None:  # fmt: skip
    """The typical wings add nothing to second order at the money, and favour neither sign of rho."""
    width, cubic, quartic, quartic_by_skew, sextic, fading = wings
    sabr, added, last = np.zeros(3), np.zeros(weighed.shape[1]), -1
    reading = total_vol = log_level = rho = xi = faded = 0.0
    for i in range(len(k)):
        j = slot[i]
        if j != last:
            for p in range(3):
                sabr[p] = parameters[3 * p] + parameters[3 * p + 1] * basis[j, 1] + parameters[3 * p + 2] * basis[j, 2]
            reading, last = trading[j], j
            for p in range(len(added)):
                added[p] = weighed[j, p] * math.exp(parameters[SMILE_PARAMETERS + p])
                reading += added[p]
            total_vol = math.exp(sabr[0]) * math.sqrt(level[j] * reading)
            rho, xi = RHO_LIMIT * math.tanh(sabr[1]), math.exp(sabr[2])
            log_level, faded = math.log(total_vol / math.sqrt(years[j])), math.exp(-fading * total_vol)
        lift, by_log_z, by_rho = smile(-k[i] * xi / total_vol, rho)
        depth = abs(k[i]) / (wing_scale * total_vol * lift)
        # These are asinh and tanh, which C's own take four times as long over.
        u = math.copysign(math.log(depth + math.sqrt(depth * depth + 1)), k[i])
        q = 1 - 2 / (math.exp(2 * u / width) + 1)
        wing = faded * q * q * q * (cubic * rho + q * (quartic + quartic_by_skew * rho * rho + sextic * q * q))
        by_level, departure = 1 - by_log_z, math.log(lift) + wing
        out[0, i], out[1, i], out[2, i], out[3, i] = log_level + departure, log_level, u, wing
        out[4, i] = by_level * math.exp(-departure) / reading
        for p in range(3):
            jacobian[i, p], jacobian[i, 6 + p] = by_level * basis[j, p], by_log_z * basis[j, p]
            jacobian[i, 3 + p] = by_rho * (RHO_LIMIT - rho * rho / RHO_LIMIT) * basis[j, p]
        for p in range(len(added)):
            jacobian[i, SMILE_PARAMETERS + p] = by_level * added[p] / (2 * reading)


def _evaluate(prior: SabrPrior, parameters: Floats, k: Floats, slot: Ints, slots: _Slots) -> SourcePoints:
    out, jacobian, typical = np.empty((5, len(k))), np.empty((len(k), len(parameters))), prior.wings
    wings = typical.width, typical.cubic, typical.quartic, typical.quartic_by_skew, typical.sextic, typical.fading
    _points(parameters, prior.wing_scale, np.array(wings), np.array(k), slot.astype(np.intp), *slots, out, jacobian)
    return SourcePoints._make((*out, jacobian))


@dataclass(frozen=True, eq=False)
class SabrSource:
    prior: SabrPrior
    parts: ClockParts
    span: Floats  # the first and last expiry
    parameters: Floats  # a level, slope and bend of each of SABR's three, then the logarithms of the clock's weights
    levelled: Floats  # expiries whose level no smooth term structure meets
    levels: Floats  # the factor on the variance at each
    decrement: float = 0.0  # of its calibration, where that ended

    def __post_init__(self) -> None:
        if self.parameters.shape != (SMILE_PARAMETERS + len(self.parts.weighed),):  # as a compiled loop reads them
            raise ValueError("SABR's parameters have the wrong shape")

    @cached_property
    def _diffusion_clock(self) -> Clock:
        return self.parts.without_events()

    @property
    def clock_weights(self) -> Floats:
        return np.exp(self.parameters[SMILE_PARAMETERS:])

    @cached_property
    def clock(self) -> Clock:
        return self.parts.clock(self.clock_weights)

    def log_time(self, years: Floats) -> Floats:
        return np.log(self._diffusion_clock(years) + self.prior.time_floor)

    def level(self, years: Floats) -> Floats:
        """The factor on the variance, which is such that variance stays linear between the levelled expiries."""
        if not len(self.levels):
            return np.ones(len(years))
        readings, wanted = (
            self._diffusion_clock(times) for times in (self.levelled, years.clip(*self.levelled[[0, -1]]))
        )
        return np.interp(wanted, readings, self.levels * readings) / wanted

    def _time_basis(self, years: Floats) -> Floats:
        """A constant, a line and a natural cubic bend, held flat outside the quoted expiries."""
        first, last = self.log_time(self.span)
        v, half = np.clip(self.log_time(years), first, last) - (first + last) / 2, (last - first) / 2 + 1e-3
        edge = np.abs(v) / half
        return np.column_stack([np.ones(len(v)), v, half**2 * (edge**2 * (1.5 - 0.5 * edge) - 0.35)])

    @remembered
    def slots(self, years: Floats) -> _Slots:
        trading, weighed = np.interp(years, self.parts.times, self.parts.trading), self.parts.weighed_at(years)
        return _Slots(np.array(years), self._time_basis(years), trading, weighed.copy(), self.level(years))

    def at(self, k: Floats, times: Floats, slot: Ints) -> SourcePoints:
        """The source at each `k` and `times[slot]`."""
        return _evaluate(self.prior, self.parameters, k, slot, self.slots(times))

    def vol(self, k: Floats, years: Floats) -> Floats:
        return np.exp(self.at(k, *slots_of(years)).log_vol)

    def smile_parameters(self, years: Floats) -> Floats:
        """Rows for ln alpha, atanh rho and ln xi."""
        return self.parameters[:SMILE_PARAMETERS].reshape(3, 3) @ self.slots(years).basis.T

    def term_structure(self, years: Floats) -> dict[str, Floats]:
        """Alpha, rho and nu in calendar time."""
        log_alpha, skew, log_xi = self.smile_parameters(years)
        alpha = np.exp(log_alpha) * np.sqrt(self.level(years) * self.clock(years) / years)
        return {"alpha": alpha, "rho": RHO_LIMIT * np.tanh(skew), "nu": np.exp(log_xi) / np.sqrt(years)}


def _calibrate(
    quotes: Observations, parts: ClockParts, prior: SabrPrior, levelled: Floats, levels: Floats
) -> SabrSource:
    """Iteratively reweighted Gauss-Newton under a Cauchy loss, so that bad quotes cannot steer the source."""
    span = quotes.expiry[[0, -1]]
    quotes = quotes.take(np.linspace(0, len(quotes) - 1, min(len(quotes), MOST_QUOTES)).round().astype(int))
    times, slot = slots_of(quotes.expiry)
    log_vol, spread = np.log(quotes.vol), quotes.half_spread / quotes.vol
    trends = prior.log_alpha, prior.skew, prior.log_xi
    trait = vol_trait(np.median(log_vol))
    means = [(trend.mean + trend.by_vol * trait, trend.slope, 0) for trend in trends]
    centre = np.append(means, np.log(parts.typical))
    clock_stds = [prior.closed_day_std] * parts.has_closed_days + parts.event_stds.tolist()
    std = np.append([(trend.level_std, trend.slope_std, trend.bend_std) for trend in trends], clock_stds)
    source = SabrSource(prior, parts, span, centre, levelled, levels)
    slots, share = source.slots(times), min(1, prior.effective_quotes / len(quotes))
    centre[0] += np.median(log_vol - np.log(slots.level[slot]) / 2)

    def variance_at(parameters: Floats) -> Floats:
        u = _evaluate(prior, parameters, quotes.k, slot, slots).u
        return (prior.misfit_std * (1 + prior.misfit_growth * u * u)) ** 2 + (prior.spread_noise * spread) ** 2

    def model(parameters: Floats) -> Quadratic:
        points, offset = _evaluate(prior, parameters, quotes.k, slot, slots), (parameters - centre) / std
        jacobian, miss = points.by_parameters, points.log_vol - log_vol
        weight = share / (variance + miss * miss / 9)
        value = 4.5 * share * np.log1p(miss * miss / (9 * variance)).sum() + offset @ offset / 2
        return Quadratic(
            value, (weight * miss) @ jacobian + offset / std, jacobian.T * weight @ jacobian + np.diag(std**-2)
        )

    parameters = centre
    for tolerance in (1.0, 5e-3):
        variance = variance_at(parameters)
        parameters, _, decrement = minimise(model, parameters, tolerance=tolerance, steps=15, reach=0.7)
    return replace(source, parameters=parameters, decrement=decrement)


def fit_sabr_source(quotes: Observations, parts: ClockParts, prior: SabrPrior) -> SabrSource:
    """Where whole expiries agree on a level far from any smooth term structure, the source takes those levels."""
    source = _calibrate(quotes, parts, prior, np.empty(0), np.empty(0))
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
        levels = (source.level(times) * np.exp(2 * level))[is_judged]
        source = _calibrate(quotes, parts, prior, times[is_judged], levels)
    return source
