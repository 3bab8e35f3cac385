"""The arbitrage-free spline nearest to a model's mean."""

from collections.abc import Iterator

import numpy as np

from volweave.arbitrage.conditions import FORWARD_VARIANCE_FLOOR, LINEAR_ROOM, Conditions, typical_rises
from volweave.arbitrage.proof import prove
from volweave.arbitrage.target import Target, build_cost, build_target
from volweave.arbitrage.wings import with_rising_wings
from volweave.formulas.ssvi import largest_eta, ssvi_variance
from volweave.market.clock import Clock
from volweave.market.observations import Coverage, Observations
from volweave.numerics.arrays import Floats, Pointwise
from volweave.numerics.interior_point import Cost, approach, descend
from volweave.surface.band import Band
from volweave.surface.spline import VarianceSpline

REFINEMENTS = (3, 5, 8, 12)  # samples along each side of a box that the proof fails on
LEAST_RISE = 1e-9  # of the variance so far, so that rounding cannot undo a start's calendar order


def _starts(target: Target, readings: Floats, calendar_order: bool) -> Iterator[Floats]:
    """SSVI with the target's skew, then ever flatter smiles. The last is feasible whatever the target."""
    k, theta = target.basis.abscissae, target.theta[:, None]
    if calendar_order:
        rises = 5 * FORWARD_VARIANCE_FLOOR * typical_rises(target.theta, readings)
        least = np.cumsum(rises + LEAST_RISE * np.maximum.accumulate(target.theta))[:, None]
        theta = np.maximum.accumulate(np.maximum(theta - least, 0)) + least
    middle = len(theta) // 2
    left, right = np.interp(np.sqrt(theta[middle, 0]) * np.array([-1, 1]), k, target.variances[middle])
    rho = float(np.clip(1.2 * (right - left) / (right + left), -0.7, 0.7))
    smile = ssvi_variance(k, theta, rho, 0.7 * largest_eta(rho))
    flat = theta * (1 + 0.01 * np.hypot(1, (k - np.median(k)) / np.ptp(k)))  # both wings rise, wherever the money is
    for share in (0.9, 0.5, 0.15, 0.0):
        yield share * smile + (1 - share) * flat


def _spline(target: Target, clock: Clock, coefficients: Floats) -> VarianceSpline:
    rate = coefficients[-2, np.abs(target.basis.abscissae).argmin()] / clock(target.times)[-2]
    return VarianceSpline(target.basis, target.times, coefficients, float(rate), clock.times, clock.readings)


def _from_outside(
    target: Target, cost: Cost, clock: Clock, conditions: Conditions, calendar_order: bool
) -> VarianceSpline | None:
    """From the target itself, which is seldom far from free of arbitrage."""
    # A wing that fell would make the variance negative far out, where g then means nothing.
    coefficients = with_rising_wings(target.coefficients, 3 * LINEAR_ROOM, calendar_order=calendar_order)
    for density in REFINEMENTS:
        if (reached := approach(cost, conditions, coefficients, conditions.room(coefficients))) is None:
            break
        if (proof := prove(spline := _spline(target, clock, reached))).butterfly_is_clean:
            return spline
        coefficients, conditions = reached, conditions.refined(proof.butterfly_failures, density)
    return None


def _from_inside(
    target: Target, cost: Cost, clock: Clock, conditions: Conditions, path: list[Floats]
) -> tuple[VarianceSpline, bool]:
    """From the last feasible point of a path, which starts at a sure one. So it always ends in a proved spline."""
    for density in (*REFINEMENTS, 0):
        while not conditions(path[-1])[0].min() > 0:
            path.pop()
        further, converged = descend(cost, conditions, path.pop())
        path += further
        if (proof := prove(spline := _spline(target, clock, path[-1]))).butterfly_is_clean:
            return spline, converged
        conditions = conditions.refined(proof.butterfly_failures, max(density, 2))
    splines = (_spline(target, clock, coefficients) for coefficients in reversed(path))
    return next(spline for spline in splines if prove(spline).butterfly_is_clean), False


def nearest(target: Target, cost: Cost, clock: Clock, *, calendar_order: bool) -> tuple[VarianceSpline, bool]:
    """A proved spline, and whether it is the nearest. Where sampled conditions prove too few, more are added."""
    readings = clock(target.times)
    conditions = Conditions.of(target.basis, target.theta, readings, calendar_order=calendar_order)
    if spline := _from_outside(target, cost, clock, conditions, calendar_order):
        return spline, True
    return _from_inside(target, cost, clock, conditions, list(_starts(target, readings, calendar_order))[::-1])


def project(
    variance: Pointwise, band: Band, clock: Clock, quotes: Observations, coverage: Coverage, *, calendar_order: bool
) -> tuple[VarianceSpline, bool]:
    """The spline nearest to a model's mean and the quotes' spreads. Beyond `coverage`, the wings are continued."""
    target = build_target(
        variance, band, clock, coverage, is_exact=not quotes.half_spread.any(), calendar_order=calendar_order
    )
    return nearest(target, build_cost(target, band, quotes), clock, calendar_order=calendar_order)
