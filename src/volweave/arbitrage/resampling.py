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
from volweave.numerics.arrays import Floats
from volweave.numerics.bsplines import Basis
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import Pointwise, on_grid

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


def _with_finer_knots(formula: Pointwise, frame: Frame, tolerance: float) -> Frame:
    for _ in range(KNOT_ROUNDS):
        spline, middles = sampled(formula, frame), (frame.knots[:-1] + frame.knots[1:]) / 2
        narrowest = NARROWEST_CELL * np.sqrt(spline.coefficients.min(axis=1).max())
        is_split = _misses(formula, spline, middles, frame.times).max(axis=0) > tolerance
        is_split &= np.diff(frame.knots) > 2 * narrowest
        if not 0 < is_split.sum() <= MOST_KNOTS - len(frame.knots):
            break
        frame = replace(frame, knots=np.union1d(frame.knots, middles[is_split]))
    return frame


def _with_more_nodes(formula: Pointwise, frame: Frame, tolerance: float) -> Frame:
    """Each round splits every period at its worst miss, among its middle and the clock's knots."""
    for _ in range(NODE_ROUNDS):
        edges = np.append(0.0, frame.times)
        times = np.union1d(np.append(frame.clock.times, FIRST_NODE), (edges[:-1] + edges[1:]) / 2)
        times = times[(times >= FIRST_NODE) & (times < edges[-1])]
        period = np.searchsorted(edges, times) - 1
        is_apart = np.minimum(times - edges[period], edges[period + 1] - times) > NEAREST_NODES
        times, period = times[is_apart], period[is_apart]
        if not len(times):
            break
        k = np.outer(np.sqrt(formula(0 * times, times)), PROBES)
        misses = _misses(formula, sampled(formula, frame), k, times).max(axis=1)
        order = np.lexsort((-misses, period))
        worst = order[np.diff(period[order], prepend=-1) > 0]
        added = times[worst[misses[worst] > tolerance]]
        if not 0 < len(added) <= MOST_NODES - len(frame.times):
            break
        frame = replace(frame, times=np.union1d(frame.times, added))
    return frame


def _refined(formula: Pointwise, frame: Frame, tolerance: float) -> Frame:
    """Knots come first, or their misses would be taken for a lack of nodes."""
    frame = _with_finer_knots(formula, frame, tolerance)
    return _with_finer_knots(formula, _with_more_nodes(formula, frame, tolerance), tolerance)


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


def resample(formula: Pointwise, frame: Frame, tolerance: float) -> Resampled:
    """`tolerance` is in vol. The frame gains knots and nodes until the formula is matched that closely."""
    spline = _in_order(sampled(formula, _refined(formula, frame, tolerance)), frame.calendar_order)
    proof = prove(spline)
    if proof.butterfly_is_clean and (proof.calendar_is_ordered or not frame.calendar_order):
        return Resampled(spline, is_repaired=False)

    def std(k: Floats, years: Floats) -> Floats:
        return REPAIR_STD * (1 + k * k / (REPAIR_WIDTH**2 * formula(0 * k, years)))

    coarser = _refined(formula, frame, max(tolerance, REPAIR_TOLERANCE))
    return Resampled(repaired(formula, coarser, std, Observations.none()), is_repaired=True)
