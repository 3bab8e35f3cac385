"""The steps that carry x = S / F under the surface's local vol, as tables.

Over one step the local variance v(k) is frozen, and y = ∫ dk / √v turns the diffusion into one of unit vol. With f for
x as a function of y, and z standard normal, a step is

    x' = f(u + z),    where u solves  E f(u + z) = x.

That keeps x a martingale, and has the skew that Euler's step lacks. What error is left in the distribution of x' is
known from a quadrature, so each outcome is then moved to the same quantile of the surface's own distribution.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from volweave.numerics.arrays import Floats, runs
from volweave.numerics.normal import pdf
from volweave.surface.moved import atm_variance, kinks
from volweave.surface.spline import VarianceSpline, durrleman

STEPS = 32  # in which the variance at the money grows e-fold
EARLY_SHARE = 0.1  # of the first date's variance, before which steps stop getting shorter
POINTS = 90  # of a step's tables, for each width of the step in a total vol
FEWEST_POINTS, MOST_POINTS = 1024, 16384
WIDEST_CELL = 0.4  # in y, which a wing with little local vol stretches, so that it would take most of the points
SAME_TIME = 1e-5  # years; a node this near a date gets no step of its own
DEPTH = 6.5  # of d1 and d2, beyond which no path goes
LONGEST_HALF_SPAN = 200.0  # in k, of a step's tables
LEAST_VARIANCE = 1e-12  # of a step, over the variance so far
LEAST_LOCAL = 0.003  # of the mean local variance; where there is none, y would stretch without bound
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_REACHES = np.geomspace(1, 1e4, 80)  # total vols at the money


class Step(NamedTuple):
    """Both tables are of an outcome u + z, evenly spaced from zero."""

    end: float  # years
    starts: Floats  # u, by the outcome of the step before
    spacing: float
    k: Floats  # ln x', by this step's outcome


def step_times(variance: VarianceSpline, dates: Floats) -> Floats:
    """From zero, through the dates and the spline's nodes. Steps follow variance, so an event gets many."""
    knots = np.union1d(kinks(variance, 0.0), dates)
    knots = knots[knots <= dates[-1]]
    theta = np.maximum.accumulate(atm_variance(variance, knots))
    early = EARLY_SHARE * np.interp(dates[0], knots, theta)
    nodes = variance.times[variance.times < dates[-1]]
    is_apart = np.abs(np.subtract.outer(nodes, dates)).min(axis=1) > SAME_TIME
    edges = np.union1d(np.append(0.0, nodes[is_apart]), dates)
    growth = np.log1p(np.interp(edges, knots, theta) / early)
    splits = np.ceil(STEPS * np.diff(growth)).clip(1).astype(np.intp)
    gap, part = runs(splits)
    between = np.interp(gap + part / splits[gap], np.arange(len(edges)), growth)[part > 0]
    return np.union1d(edges, np.interp(early * np.expm1(between), theta, knots))


def _span(variance: VarianceSpline, start: float, end: float) -> Floats:
    """The k that hold all but a negligible part of the distribution and of its mean."""
    before, after = atm_variance(variance, np.array([start, end]))
    reaches, ends = np.minimum(_REACHES * np.sqrt(after), LONGEST_HALF_SPAN), []
    for side in (-1, 1):
        total_vol = np.sqrt(variance(side * reaches, np.full(len(reaches), end)))
        ends.append(reaches[np.argmax((reaches / total_vol - total_vol / 2 > DEPTH) | (reaches == reaches[-1]))])
    points = np.clip(POINTS * np.sqrt(after / max(after - before, LEAST_VARIANCE * after)), FEWEST_POINTS, MOST_POINTS)
    lowest, highest = np.arcsinh(np.array(ends) / np.sqrt(after))
    return np.sqrt(after) * np.sinh(np.linspace(-lowest, highest, int(points)))


def _unit_vol_scale(k: Floats, before: Floats, after: Floats) -> Floats:
    """y at each k, from the jets at a step's ends. Variance is linear between nodes, so their mean is the middle's."""
    rise, g = np.maximum(after[0] - before[0], 0), np.maximum(durrleman(k, *(before + after) / 2), LEAST_VARIANCE)
    total_vol = np.sqrt(after[0])
    weights = pdf(k / total_vol + total_vol / 2) / total_vol * np.gradient(k)
    least = max(LEAST_LOCAL * (weights @ rise) / (weights @ g), LEAST_VARIANCE * after[0].min())
    slope = 1 / np.sqrt(np.maximum(rise / g, least))
    return np.append(0.0, np.cumsum(np.diff(k) * (slope[:-1] + slope[1:]) / 2))


def _scores(tail: Floats, side: Floats) -> Floats:
    """Normal quantiles, from the probability beyond each point on its own side, which keeps its digits."""
    return np.maximum.accumulate(-side * ndtri(tail.clip(1e-300, 1 - 1e-16)))


def _wanted_scores(k: Floats, w: Floats, by_k: Floats) -> Floats:
    """Of the surface's distribution."""
    s = np.sqrt(w)
    d = k / s + s / 2
    side = np.copysign(1.0, d)
    return _scores(ndtr(-side * d) - side * pdf(d) * by_k / (2 * s), side)


def _after_shock(y: Floats, starts: Floats, scores: Floats) -> Floats:
    """The scores of u + z at each y, given those of u at `starts`."""
    # On average a chord lies off its curve by a twelfth of the second difference, which would add up over the steps.
    sharpened = scores - np.pad(np.diff(scores, 2), 1) / 12
    shifted = np.interp(y + _NODES[:, None], starts, sharpened)
    side = np.copysign(1.0, shifted[len(_NODES) // 2])
    return _scores(_WEIGHTS @ ndtr(-side * shifted), side)


def steps(variance: VarianceSpline, dates: Floats) -> Iterator[Step]:
    last_k, scores = np.zeros(2), None
    for start, end in pairwise(step_times(variance, dates)):
        k = _span(variance, start, end)
        before, after = (np.array(variance.jet(k, np.full(len(k), time))[:3]) for time in (start, end))
        y = _unit_vol_scale(k, before, after)
        even = np.linspace(0, y[-1], int(np.clip(y[-1] / WIDEST_CELL, len(k), MOST_POINTS)))
        # The mean of a step is close to its start in y, so that is where it is inverted.
        means = np.interp(np.log(_WEIGHTS @ np.exp(np.interp(even + _NODES[:, None], y, k))), k, y)
        starts = np.interp(np.interp(last_k, k, y), means, even)
        scores = even - starts[0] if scores is None else _after_shock(even, starts, scores)
        last_k = np.interp(scores, _wanted_scores(k, *after[:2]), k)
        yield Step(end, starts, even[1], last_k)
