"""Greeks. Those by spot and vol are Black's, plus the lattice's for a premium; those by time reprice a day later.

Cash dividends stay fixed as the spot moves, so each forward is proportional to the spot less its dividends.

A day later the spot is where it was, and the expiry, ex-dates and events keep their dates. Each expiry has spent the
variance that the surface gives the coming day, and its smile keeps its shape in total vols:

    w'(k) = λ w(k / √λ),    λ = 1 - (variance spent) / w(0).

A derivative by time would not do, as ex-dates, events and weekends make it jump within the day.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from volweave.formulas.black import black
from volweave.market.american import Lattices
from volweave.market.curves import Curves, from_now, rolled
from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled, inlined, shared
from volweave.numerics.normal import cdf_from_pdf, pdf
from volweave.surface.data import SurfaceData
from volweave.surface.moved import FARTHEST, atm_variance
from volweave.surface.spline import Jet

ONE_DAY = 1 / 365
EXPIRED = 1e-24  # the share of its variance left to an option that has expired, as Black's formula needs some
VOL_BUMP = 0.08  # relative; it is of the premium alone, which bends little


class Greeks(NamedTuple):
    """Sensitivities of the discounted price, per unit of spot, of decimal vol and of a year."""

    delta: Floats
    gamma: Floats
    vega: Floats
    theta: Floats  # 365 times the change over the next day, as the surface spends that day's variance
    vanna: Floats
    volga: Floats
    decay: Floats  # the same at a fixed implied vol, as in Black-Scholes
    price: Floats


@inlined
def by_spot_and_vol(
    k: float, years: float, sign: float, w: float, by_k: float, by_kk: float,
    density: float, value: float, spot: float, moves: float,
) -> tuple[float, float, float, float, float]:  # fmt: skip
    """Delta, gamma, vega, vanna and volga.

    `value` is the discounted forward, `spot` is net of dividends, and `moves` is one less the stickiness ratio.
    """
    s, root = math.sqrt(w), math.sqrt(years)
    d1, skew = s / 2 - k / s, by_k / (2 * s)
    d2, vega, shares = d1 - s, value * density * root, sign * cdf_from_pdf(sign * d1, density)
    bend = 1 + moves * ((d1 + d2) * skew + moves * ((d1 * d2 - 1) * skew * skew + by_kk / 2))
    delta, gamma = value / spot * (shares - moves * density * skew), value / spot**2 * density * bend / s
    return delta, gamma, vega, -vega / (spot * s) * d2 * (1 + moves * d1 * skew), vega * d1 * d2 * root / s


@compiled
def _all_by_spot_and_vol(
    k: Floats, years: Floats, sign: Floats, w: Floats, by_k: Floats, by_kk: Floats,
    density: Floats, value: Floats, spot: Floats, moves: float, out: Floats,
) -> None:  # fmt: skip
    for i in range(len(k)):
        out[0, i], out[1, i], out[2, i], out[4, i], out[5, i] = by_spot_and_vol(
            k[i], years[i], sign[i], w[i], by_k[i], by_kk[i], density[i], value[i], spot[i], moves
        )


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


def later_total_vol(surface: SurfaceData, k: Floats, years: Floats, spent: Floats) -> Floats:
    """Of the expiries that are `years` away today, once they have spent these shares of their variance."""
    root_left = np.sqrt(np.maximum(1 - spent, EXPIRED))
    return root_left * np.sqrt(surface.variance((k / root_left).clip(-FARTHEST, FARTHEST), years))


@shared
def forgone_growth(growth: Any, elasticity: Any) -> Any:
    """What ln F loses as the spot stays put and misses this growth, given F's elasticity to the later spot."""
    return -np.log1p(np.expm1(-growth) * elasticity)


def _add_premiums(
    curves: Curves, k: Floats, years: Floats, sign: Floats, jet: Jet, spot: Floats, moves: float, out: Floats
) -> None:
    """Turn the European price and its Greeks by spot and vol into the American's. Below, x is ln F and s total vol."""
    lattices, ratio, s, root = Lattices(curves, years), np.exp(k), np.sqrt(jet.w), np.sqrt(years)
    down, here, up = lattices.with_vol_bumps(ratio, s, sign, VOL_BUMP)
    step, unit = VOL_BUMP * s, curves.discounted_forward(years)
    by_s, by_ss = (up.value - down.value) / (2 * step), (up.value - 2 * here.value + down.value) / step**2
    by_xs, skew = (up.slope - down.slope) / (2 * step), jet.by_k / (2 * s)
    s_by_x, s_by_xx = -moves * skew, moves**2 * (jet.by_kk / 2 - skew**2) / s
    by_x = here.slope + by_s * s_by_x
    by_xx = here.curvature + 2 * by_xs * s_by_x + by_ss * s_by_x**2 + by_s * s_by_xx
    out[0] += unit * by_x / spot
    out[1] += unit * (by_xx - by_x) / spot**2
    out[2] += unit * by_s * root
    out[4] += unit * (by_xs + by_ss * s_by_x) * root / spot
    out[5] += unit * by_ss * years
    out[7] = np.maximum(out[7] + unit * here.value, unit * lattices.floor(ratio, sign))

    # The lattice exercises up to a node too early. The true boundary is where delta reaches that of the payoff.
    payoff_delta = curves.forward(years) / spot if curves.on_futures else np.exp(-curves.spot_gap)
    is_exercised = (here.depth > 0) | ((here.depth == 0) & (sign * out[0] >= payoff_delta))
    out[0] = np.where(is_exercised, sign * payoff_delta, out[0])
    out[np.ix_([1, 2, 4, 5], is_exercised)] = 0.0
    out[2] = np.maximum(out[2], 0)


def greeks(
    surface: SurfaceData, k: Floats, years: Floats, sign: Floats, *, stickiness: float, is_american: bool
) -> Floats:
    """A row for each field of `Greeks`."""
    curves, jet, out = surface.curves, surface.variance.jet(k, years), np.empty((len(Greeks._fields), len(k)))
    total_vol, unit = np.sqrt(jet.w), curves.discounted_forward(years)
    elasticity = curves.elasticity(years) if len(curves.dividends) else np.ones(len(k))
    density, spot = pdf(total_vol / 2 - k / total_vol), curves.spot / elasticity
    _all_by_spot_and_vol(k, years, sign, *jet[:3], density, unit, spot, 1 - stickiness, out)
    out[7] = unit * black(k, total_vol, sign)

    elapsed = np.minimum(years, ONE_DAY) if years.min(initial=1) < ONE_DAY else np.array([ONE_DAY])
    growth = np.interp(elapsed, curves.times, curves.log_growth) * (not curves.on_futures)
    growth = forgone_growth(growth, elasticity / curves.elasticity(elapsed)) if len(curves.dividends) else growth
    later_k, later_unit = k + growth, unit * np.exp(-growth - curves.log_discount_at(elapsed))
    on_the_surface = later_total_vol(surface, later_k, years, share_spent(surface, years, ONE_DAY))
    at_fixed_vol = total_vol * np.sqrt(np.maximum(1 - ONE_DAY / years, EXPIRED))
    later_value = partial(black, later_k)
    if is_american:
        _add_premiums(curves, k, years, sign, jet, spot, 1 - stickiness, out)
        tomorrow = rolled(curves, ONE_DAY, curves.implied_spot)
        later_value = partial(Lattices(tomorrow, years_left(years, ONE_DAY)).price, np.exp(later_k))
    for row, later in ((3, on_the_surface), (6, at_fixed_vol)):
        out[row] = (later_unit * later_value(later, sign) - out[7]) / ONE_DAY
    return out
