"""What the passing of time does to a surface, for theta, what-ifs and the attribution of profits.

A day later the spot is where it was, and the expiry, ex-dates and events keep their dates. Each expiry has spent the
variance that the surface gives the coming day, and its smile keeps its shape in total vols:

    w'(k) = λ w(k / √λ),    λ = 1 - (variance spent) / w(0).
"""

from typing import Any, NamedTuple

import numpy as np

from volweave.market.curves import from_now
from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled, shared
from volweave.numerics.piecewise import Buckets, Piecewise, locate
from volweave.surface.data import SurfaceData
from volweave.surface.moved import LONGEST_STRETCH, atm_variance
from volweave.surface.spline import VarianceSpline

ONE_DAY = 1 / 365
EXPIRED = 1e-24  # the share of its variance left to an option that has expired, as Black's formula needs some
INSTANT = 1e-12  # years, over which a step is taken

# The rows of an array of terms, which are all that the Greeks need to know of an expiry.
LOG_UNIT = 0  # ln of the discounted forward
LATER_LOG_UNIT = 1  # the same a day later
GROWTH = 2  # what ln F loses as the spot stays put for that day
NET_SPOT = 3  # the spot less its dividends
DAYS_OF_VARIANCE = 4  # one over the share that the day spends; it and the next are for a spline only
POSITION = 5  # among the spline's nodes


def share_spent(surface: SurfaceData, years: Floats, elapsed: float) -> Floats:
    """Of each expiry's variance at the money, in the first `elapsed` years.

    Expiries on different futures share no variance, so each spends its own at the pace of the first.
    """
    spent, later = atm_variance(surface.variance, np.array([elapsed])), np.maximum(years, elapsed)
    if surface.calendar_order:
        share = spent / atm_variance(surface.variance, later)
    else:
        front = max(surface.coverage.expiries[0], elapsed)
        share = spent / atm_variance(surface.variance, np.array([front])) * front / later
    return np.where(years > elapsed, share, 1)


def years_left(years: Floats, elapsed: float) -> Floats:
    """An option that has expired keeps an instant, in which it is worth its payoff."""
    return np.maximum(from_now(years, elapsed), EXPIRED)


@shared
def root_left(spent: Any) -> Any:
    """√λ."""
    return np.sqrt(np.maximum(1 - spent, EXPIRED))


@shared
def stretched(k: Any, root: Any) -> Any:
    """Where to read today's smile for the later one at k."""
    return np.minimum(np.maximum(k / root, -LONGEST_STRETCH), LONGEST_STRETCH)


def later_total_vol(surface: SurfaceData, k: Floats, years: Floats, spent: Floats) -> Floats:
    """Of the expiries that are `years` away today, once they have spent these shares of their variance."""
    root = root_left(spent)
    return root * np.sqrt(surface.variance(stretched(k, root), years))


class TermTable(NamedTuple):
    """Every term is linear between the same times, so one search of them serves all."""

    times: Floats  # the table and the buckets of a `Piecewise`
    buckets: Buckets
    values: Floats  # a row for each term
    slopes: Floats


def term_table(surface: SurfaceData) -> TermTable:
    curves, spline = surface.curves, surface.variance if isinstance(surface.variance, VarianceSpline) else None
    steps = [ONE_DAY, ONE_DAY + INSTANT, *curves.dividend_times, *(curves.dividend_times - INSTANT).clip(0)]
    years = np.unique(np.concatenate([curves.times, steps, *([spline.clock_times, spline.times] if spline else [])]))
    elapsed, elasticity = np.minimum(years, ONE_DAY), curves.elasticity(years)
    growth = np.interp(elapsed, curves.times, curves.log_growth) * (not curves.on_futures)
    terms = np.zeros((POSITION + 1, len(years)))
    terms[GROWTH] = -np.log1p(np.expm1(-growth) * elasticity / curves.elasticity(elapsed))
    terms[LOG_UNIT] = curves.log_forward_at(years) + curves.log_discount_at(years)
    terms[LATER_LOG_UNIT] = terms[LOG_UNIT] - terms[GROWTH] - curves.log_discount_at(elapsed)
    terms[NET_SPOT] = curves.spot / elasticity
    if spline:
        terms[DAYS_OF_VARIANCE] = 1 / np.maximum(share_spent(surface, years, ONE_DAY), EXPIRED)
        terms[POSITION] = spline.position(years)
    lines = [Piecewise(years, term) for term in terms]
    values, slopes = (np.array([line.table[:, column] for line in lines]) for column in (1, 2))
    return TermTable(*lines[0].tables, values, slopes)


@compiled
def terms_at(years: Floats, times: Floats, buckets: Buckets, values: Floats, slopes: Floats) -> Floats:
    """Short loops run several times faster than one that does it all."""
    rows, past, terms = np.empty(len(years), np.uint32), np.empty(len(years)), np.empty((len(values), len(years)))
    for i in range(len(years)):
        rows[i] = locate(years[i], times, buckets)
        past[i] = years[i] - times[rows[i], 0]
    for term in range(len(values)):
        for i in range(len(years)):
            terms[term, i] = values[term, rows[i]] + slopes[term, rows[i]] * past[i]
    return terms
