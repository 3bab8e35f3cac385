"""A formula for total variance as a proved spline: the formula itself if it has no arbitrage, or else the nearest."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volweave.arbitrage.projection import nearest
from volweave.arbitrage.proof import prove
from volweave.arbitrage.target import Target, build_cost
from volweave.arbitrage.wings import with_rising_wings
from volweave.market.clock import Clock
from volweave.market.observations import Observations
from volweave.numerics.arrays import Floats, Pointwise
from volweave.numerics.bsplines import Basis
from volweave.numerics.interior_point import NEIGHBOURS
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import on_grid

KNOT_ROUNDS, NODE_ROUNDS = 4, 7
MOST_KNOTS, MOST_NODES = 240, 400
REACH = 4.5  # total vols from the money, within which the formula is matched
PROBES = np.array([-3.0, -2, -1, 0, 1, 2])  # total vols from the money
NARROWEST_CELL = 5e-4  # of the largest total vol; narrower ones would drown w'' in rounding
FIRST_NODE, NEAREST_NODES = 1 / 365, 0.2 / 365  # years
ROUNDING = 1e-13  # relative
REPAIR_TOLERANCE = 2e-4  # of vol; a finer frame would make the search slow
REPAIR_STD, REPAIR_WIDTH = 1e-3, 1.5  # of ln vol at the money, and the total vols at which that has doubled


@dataclass(frozen=True, eq=False)
class Frame:
    """What a spline is built on."""

    knots: Floats
    times: Floats  # of the nodes
    clock: Clock
    calendar_order: bool


class Resampled(NamedTuple):
    spline: VarianceSpline
    is_repaired: bool


def sampled(formula: Pointwise, frame: Frame) -> VarianceSpline:
    """The spline through the formula, which may not be free of arbitrage."""
    basis, clock = Basis(frame.knots), frame.clock
    coefficients = basis.interpolate(on_grid(formula, basis.abscissae, frame.times))
    ends = np.array([frame.times[-1], min(2 * frame.times[-1], clock.times[-1])])
    rate = np.diff(formula(np.zeros(2), ends))[0] / np.diff(clock(ends))[0]
    return VarianceSpline(basis, frame.times, coefficients, max(float(rate), 0.0), clock.times, clock.readings)


def _misses(formula: Pointwise, spline: VarianceSpline, k: Floats, times: Floats) -> Floats:
    """In vol, with a row for each time. Nothing counts beyond REACH."""
    wanted, got = (np.sqrt(np.maximum(on_grid(variance, k, times), 0)) for variance in (formula, spline))
    return np.abs(got - wanted) / np.sqrt(times)[:, None] * (np.abs(k) < REACH * wanted)


def _with_finer_knots(formula: Pointwise, spline: VarianceSpline, like: Frame, tolerance: float) -> VarianceSpline:
    for _ in range(KNOT_ROUNDS):
        knots = spline.basis.knots
        middles = (knots[:-1] + knots[1:]) / 2
        narrowest = NARROWEST_CELL * np.sqrt(spline.coefficients.min(axis=1).max())
        is_split = _misses(formula, spline, middles, spline.times).max(axis=0) > tolerance
        is_split &= np.diff(knots) > 2 * narrowest
        if not 0 < is_split.sum() <= MOST_KNOTS - len(knots):
            break
        spline = sampled(formula, replace(like, knots=np.union1d(knots, middles[is_split]), times=spline.times))
    return spline


def _with_more_nodes(formula: Pointwise, spline: VarianceSpline, like: Frame, tolerance: float) -> VarianceSpline:
    """Each round splits every period at its worst miss, among its middle and the clock's knots."""
    for _ in range(NODE_ROUNDS):
        edges = np.append(0.0, spline.times)
        times = np.union1d(np.append(like.clock.times, FIRST_NODE), (edges[:-1] + edges[1:]) / 2)
        times = times[(times >= FIRST_NODE) & (times < edges[-1])]
        period = np.searchsorted(edges, times) - 1
        is_apart = np.minimum(times - edges[period], edges[period + 1] - times) > NEAREST_NODES
        times, period = times[is_apart], period[is_apart]
        if not len(times):
            break
        k = np.outer(np.sqrt(formula(0 * times, times)), PROBES)
        misses = _misses(formula, spline, k, times).max(axis=1)
        order = np.lexsort((-misses, period))
        worst = order[np.diff(period[order], prepend=-1) > 0]
        added = times[worst[misses[worst] > tolerance]]
        if not 0 < len(added) <= MOST_NODES - len(spline.times):
            break
        spline = sampled(formula, replace(like, knots=spline.basis.knots, times=np.union1d(spline.times, added)))
    return spline


def _refined(formula: Pointwise, frame: Frame, tolerance: float) -> VarianceSpline:
    """Knots come first, or their misses would be taken for a lack of nodes."""
    first = _with_finer_knots(formula, sampled(formula, frame), frame, tolerance)
    second = _with_more_nodes(formula, first, frame, tolerance)
    spline = first if second is first else _with_finer_knots(formula, second, frame, tolerance)
    return _in_order(spline, frame.calendar_order)


def _in_order(spline: VarianceSpline, calendar_order: bool) -> VarianceSpline:
    """Interpolation can undo the order of coefficients that were nearly equal, as they are in the far wings."""
    coefficients = np.maximum.accumulate(spline.coefficients) if calendar_order else spline.coefficients
    coefficients = with_rising_wings(coefficients, ROUNDING, calendar_order=calendar_order)
    return replace(spline, coefficients=coefficients)


def repaired(formula: Pointwise, frame: Frame, std: Pointwise, quotes: Observations) -> VarianceSpline:
    """The proved spline nearest to the formula in these standard deviations, and inside these quotes' spreads."""
    basis = Basis(frame.knots)
    variances = on_grid(formula, basis.abscissae, frame.times)
    target = Target(basis, frame.times, formula(0 * frame.times, frame.times), variances, basis.interpolate(variances))
    cost = build_cost(target, std, quotes)
    spline, _ = nearest(target, cost, frame.clock, calendar_order=frame.calendar_order)
    return replace(spline, tail_rate=sampled(formula, frame).tail_rate)


def _is_proved(spline: VarianceSpline, frame: Frame) -> bool:
    proof = prove(spline)
    return proof.butterfly_is_clean and (proof.calendar_is_ordered or not frame.calendar_order)


def _mended(formula: Pointwise, spline: VarianceSpline, frame: Frame) -> VarianceSpline:
    """A small move breaks only a few neighbouring nodes, and repairing those alone is tried first."""

    def std(k: Floats, years: Floats) -> Floats:
        return REPAIR_STD * (1 + k * k / (REPAIR_WIDTH**2 * formula(0 * k, years)))

    def repaired_at(times: Floats) -> VarianceSpline:
        return repaired(formula, replace(frame, knots=spline.basis.knots, times=times), std, Observations.none())

    (broken,) = np.nonzero(prove(spline).butterfly_failures.any(axis=1))
    if len(broken) and 2 * np.ptp(broken) < len(spline.times):
        near = slice(max(broken[0] - NEIGHBOURS, 0), broken[-1] + 2 + NEIGHBOURS)
        coefficients = spline.coefficients.copy()
        coefficients[near] = repaired_at(spline.times[near]).coefficients
        if _is_proved(patched := _in_order(replace(spline, coefficients=coefficients), frame.calendar_order), frame):
            return patched
    return repaired_at(spline.times)


def resample(formula: Pointwise, frame: Frame, tolerance: float) -> Resampled:
    """`tolerance` is in vol. The frame gains knots and nodes until the formula is matched that closely."""
    if _is_proved(spline := _refined(formula, frame, tolerance), frame):
        return Resampled(spline, is_repaired=False)
    if tolerance < REPAIR_TOLERANCE:
        spline = _refined(formula, frame, REPAIR_TOLERANCE)
    return Resampled(_mended(formula, spline, frame), is_repaired=True)
