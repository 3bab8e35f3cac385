"""The place on a smile that has a given delta, under any of the conventions in `formulas.delta`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import log_ndtr, ndtri

from volweave.formulas.black import black
from volweave.formulas.delta import black_delta, log_moneyness_at_delta
from volweave.formulas.strangles import SIGNS
from volweave.numerics.arrays import Bools, Floats, Ints
from volweave.numerics.compiled import compiled
from volweave.numerics.normal import LOG_SQRT_2PI, pdf
from volweave.quotes.quoting import DeltaConvention, in_force
from volweave.surface.data import SurfaceData
from volweave.surface.total_variance import TotalVariance

_STEPS, _TOLERANCE = 100, 1e-9
LARGEST_MONEYNESS = 600.0  # in k; not far beyond it, a strike overflows

# From k, the total vol and its slope there, and the points' positions: a function that falls in k, and how fast.
_Excess = Callable[[Floats, Floats, Floats, Ints], tuple[Floats, Floats]]


@compiled
def _step(rows: Ints, s: Floats, excess: Floats, fall: Floats, k: Floats, low: Floats, high: Floats) -> Ints:
    """Narrow the brackets of these rows and move their k. Returns the rows that need another step."""
    unsettled, count = np.empty_like(rows), 0
    for i, row in enumerate(rows):
        here = k[row]
        low[row], high[row] = here if excess[i] >= 0 else low[row], here if excess[i] <= 0 else high[row]
        longest = s[i] + abs(here)
        step = here + np.minimum(np.maximum(excess[i] / np.maximum(fall[i], 1e-9), -longest), longest)
        if (step < low[row] or step > high[row]) and np.isfinite(high[row] - low[row]):
            step = (low[row] + high[row]) / 2
        k[row] = np.minimum(np.maximum(step, -LARGEST_MONEYNESS), LARGEST_MONEYNESS)
        unsettled[count] = row
        count += abs(excess[i]) > _TOLERANCE and k[row] != here
    return unsettled[:count]


def _solve(variance: TotalVariance, years: Floats, excess_at: _Excess, k: Floats, low: Floats, high: Floats) -> Floats:
    """Newton's method from `k`, which bisects when it leaves its bracket, and gives up at `LARGEST_MONEYNESS`."""
    k, low, high, rows = k.copy(), low.copy(), high.copy(), np.arange(len(k))
    for _ in range(_STEPS):
        here = k[rows]
        jet = variance.jet(here, years[rows])
        s = np.sqrt(jet.w)
        rows = _step(rows, s, *excess_at(here, s, jet.by_k / (2 * s), rows), k, low, high)
        if not len(rows):
            break
    return k


def _where_d_is(variance: TotalVariance, wanted: Floats, years: Floats, half: Floats) -> Floats:
    """Solve `half` s - k/s = `wanted`, which is d1 for 1/2 and d2 for -1/2. With no arbitrage both fall in k.

    NaN where there is no root, as in a wing that is too steep.
    """

    def excess(k: Floats, s: Floats, slope: Floats, rows: Ints) -> tuple[Floats, Floats]:
        return half[rows] * s - k / s - wanted[rows], (1 - (k / s + half[rows] * s) * slope) / s

    s, unbounded = np.sqrt(variance(np.zeros(len(years)), years)), np.full(len(years), np.inf)
    k = _solve(variance, years, excess, s * (half * s - wanted), -unbounded, unbounded)
    return np.where(np.abs(k) < LARGEST_MONEYNESS, k, np.nan)


def moneyness_at_delta(variance: TotalVariance, delta: Floats, years: Floats) -> Floats:
    """At a forward delta that is not premium-adjusted. NaN where no strike has it."""
    return _where_d_is(variance, np.sign(delta) * ndtri(np.abs(delta)), years, np.full(len(years), 0.5))


def _at_adjusted_delta(variance: TotalVariance, delta: Floats, years: Floats) -> Floats:
    """Solve k + ln Φ(±d2) = ln |delta|. NaN if no call has so large a delta.

    A put's root lies between ln |delta| and ln(1 + |delta|). A call's delta rises to a peak and then falls; the market
    means the root past the peak, which lies below the unadjusted one.
    """
    sign, log_size, is_call = np.sign(delta), np.log(np.abs(delta)), delta > 0

    def excess(k: Floats, s: Floats, slope: Floats, rows: Ints) -> tuple[Floats, Floats]:
        x = -sign[rows] * (k / s + s / 2)
        log_chance = log_ndtr(x)
        fall = np.exp(-x * x / 2 - LOG_SQRT_2PI - log_chance) * (1 + (s / 2 - k / s) * slope) / s - sign[rows]
        is_before_peak = is_call[rows] & (fall <= 0)
        return np.where(is_before_peak, 1.0, sign[rows] * (k + log_chance - log_size[rows])), fall

    high = np.log1p(np.abs(delta))
    high[is_call] = np.fmin(moneyness_at_delta(variance, delta[is_call], years[is_call]), LARGEST_MONEYNESS)
    k = _solve(variance, years, excess, high, log_size, high)
    found = black_delta(k, np.sqrt(variance(k, years)), sign, is_adjusted=True)
    return np.where(np.isclose(found, delta, rtol=1e3 * _TOLERANCE, atol=0), k, np.nan)


class _InForce(NamedTuple):
    """A surface's conventions at each of some expiries."""

    discount: Floats  # that multiplies a forward delta
    is_adjusted: Bools
    is_delta_neutral: Bools  # or else ATM is the forward


def _foreign_discount(surface: SurfaceData, years: Floats) -> Floats:
    """Log-linear through those that placed the quotes, at a steady rate after them. Failing those, the curves'."""
    known = [(one.expiry, one.foreign_discount) for one in surface.quoting.delta_conventions if one.foreign_discount]
    if not known:
        return surface.curves.discounted_forward(years) / surface.curves.spot
    times, discounts = np.transpose([(0.0, 1.0), *known])
    return np.exp(np.interp(years, times, np.log(discounts)) * np.maximum(years / times[-1], 1))


def _conventions_at(surface: SurfaceData, years: Floats) -> _InForce:
    listed = surface.quoting.delta_conventions or (DeltaConvention(),)
    flags = np.array([(one.delta_type == "spot", one.premium_adjusted, one.atm == "dns") for one in listed])
    is_spot, is_adjusted, is_delta_neutral = flags[in_force(np.array([one.expiry for one in listed]), years)].T
    return _InForce(np.where(is_spot, _foreign_discount(surface, years), 1.0), is_adjusted, is_delta_neutral)


def moneyness_as_quoted(surface: SurfaceData, delta: Floats, years: Floats) -> Floats:
    """At a delta in the surface's own convention. NaN where no strike has it."""
    if not surface.quoting.delta_conventions:
        return moneyness_at_delta(surface.variance, delta, years)
    said, k = _conventions_at(surface, years), np.full(len(years), np.nan)
    delta = delta / said.discount
    is_reached = (np.abs(delta) < 1) | (said.is_adjusted & (delta < 0))  # an adjusted put's delta has no bound
    for solver, is_its_kind in ((moneyness_at_delta, ~said.is_adjusted), (_at_adjusted_delta, said.is_adjusted)):
        if (rows := is_reached & is_its_kind).any():
            k[rows] = solver(surface.variance, delta[rows], years[rows])
    return k


def moneyness_at_vol(surface: SurfaceData, delta: Floats, years: Floats, vol: Floats) -> Floats:
    """At a delta in the surface's own convention, but under a stated vol."""
    said = _conventions_at(surface, years)
    return log_moneyness_at_delta(delta, vol * np.sqrt(years), discount=said.discount, is_adjusted=said.is_adjusted)


def at_the_money(surface: SurfaceData, years: Floats) -> Floats:
    """The k that the surface's convention calls ATM: the forward, or the strike of the straddle with no delta."""
    said, k = _conventions_at(surface, years), np.zeros(len(years))
    if (rows := said.is_delta_neutral).any():
        k[rows] = _where_d_is(surface.variance, k[rows], years[rows], np.where(said.is_adjusted[rows], -0.5, 0.5))
    return k


def market_strangle_vol(surface: SurfaceData, delta: float, years: Floats, guess: Floats) -> Floats:
    """The one vol at which a strangle of this delta, struck and priced at that vol, costs what the smile says."""
    said, s = _conventions_at(surface, years), guess * np.sqrt(years)
    for _ in range(_STEPS):
        k = log_moneyness_at_delta(SIGNS * delta, s, discount=said.discount, is_adjusted=said.is_adjusted)
        on_smile = np.sqrt(surface.variance(np.nan_to_num(k).ravel(), np.tile(years, 2))).reshape(k.shape)
        step = (black(k, on_smile, SIGNS) - black(k, s, SIGNS)).sum(axis=0) / pdf(s / 2 - k / s).sum(axis=0)
        s = s + step
        if not (np.abs(step) > _TOLERANCE * s).any():
            break
    return s / np.sqrt(years)
