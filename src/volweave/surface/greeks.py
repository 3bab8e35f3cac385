"""European Greeks. Those by spot and vol are closed forms; those by time reprice the option a day later.

A day later the spot is where it was, and the expiry, ex-dates and events keep their dates. Each expiry has spent the
variance that the surface gives the coming day, and its smile keeps its shape in total vols:

    w'(k) = λ w(k / √λ),    λ = 1 - (variance spent) / w(0).

A derivative by time would not do, as ex-dates, events and weekends make it jump within the day.
"""

import math
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import black
from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled
from volweave.numerics.normal import cdf_from_pdf, pdf
from volweave.surface.data import SurfaceData
from volweave.surface.moved import FARTHEST, atm_variance

ONE_DAY = 1 / 365
EXPIRED = 1e-24  # the share of its variance left to an option that has expired, as Black's formula needs some


class Greeks(NamedTuple):
    """Sensitivities of the discounted price, per unit of spot, of decimal vol and of a year."""

    delta: Floats
    gamma: Floats
    vega: Floats
    theta: Floats  # 365 times the change over the next day, as the surface spends that day's variance
    vanna: Floats
    volga: Floats
    decay: Floats  # the same at a fixed implied vol, as in Black-Scholes


@compiled
def _by_spot_and_vol(
    k: Floats, years: Floats, sign: Floats, w: Floats, by_k: Floats, by_kk: Floats,
    density: Floats, value: Floats, spot: float, moves: float, out: Floats,
) -> None:  # fmt: skip
    """`value` is the discounted forward; `moves` is 1 if the smile moves with the spot and 0 if it stays."""
    for i in range(len(k)):
        s, root = math.sqrt(w[i]), math.sqrt(years[i])
        d1, skew, side = s / 2 - k[i] / s, by_k[i] / (2 * s), sign[i]
        d2, vega = d1 - s, value[i] * density[i] * root
        shares = side * cdf_from_pdf(side * d1, density[i])
        bend = moves * ((1 + d1 * skew) * (1 + d2 * skew) - skew * skew + by_kk[i] / 2 - 1) + 1
        out[0, i] = value[i] / spot * (shares - moves * density[i] * skew)
        out[1, i] = value[i] / (spot * spot) * density[i] * bend / s
        out[2, i] = vega
        out[4, i] = -vega / (spot * s) * d2 * (1 + moves * d1 * skew)
        out[5, i] = vega * d1 * d2 * root / s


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


def greeks(surface: SurfaceData, k: Floats, years: Floats, sign: Floats, *, smile_moves: bool) -> Floats:
    """A row for each field of `Greeks`."""
    curves, jet, out = surface.curves, surface.variance.jet(k, years), np.empty((len(Greeks._fields), len(k)))
    total_vol, unit = np.sqrt(jet.w), curves.discounted_forward(years)
    density = pdf(total_vol / 2 - k / total_vol)
    _by_spot_and_vol(k, years, sign, *jet[:3], density, unit, curves.spot, float(smile_moves), out)

    elapsed = np.minimum(years, ONE_DAY)
    # The forward forgoes a day's growth, as the spot stays put. A future does not grow.
    growth = np.interp(elapsed, curves.times, curves.log_growth) * (not curves.on_futures)
    price, later_k = black(k, total_vol, sign), k + growth
    later_unit = np.exp(-growth - curves.log_discount_at(elapsed))
    root_left = np.sqrt(np.maximum(1 - share_spent(surface, years, ONE_DAY), EXPIRED))
    on_the_surface = root_left * np.sqrt(surface.variance((later_k / root_left).clip(-FARTHEST, FARTHEST), years))
    at_fixed_vol = total_vol * np.sqrt(np.maximum(1 - ONE_DAY / years, EXPIRED))
    for row, later_total_vol in ((3, on_the_surface), (6, at_fixed_vol)):
        out[row] = unit * (later_unit * black(later_k, later_total_vol, sign) - price) / ONE_DAY
    return out
