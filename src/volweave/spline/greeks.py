"""European Greeks. Those by spot and vol are closed forms; those by time reprice the option a day later.

A day later the spot is where it was, and the expiry, ex-dates and events keep their dates. Each expiry has spent the
variance that the surface gives the coming day, and its smile keeps its shape in standard deviations:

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
from volweave.spline.model import VarianceModel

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


class NextDay(NamedTuple):
    """What passes in the next day of each option's life, or in the rest of it if that is shorter."""

    log_growth: Floats  # of the forward, which a fixed spot forgoes
    log_discount: Floats
    variance_share: Floats  # of the option's total variance at the money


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


def variance_share(model: VarianceModel, elapsed: float, years: Floats, front: float | None) -> Floats:
    """The share of each expiry's variance at the money that is spent once `elapsed` has passed.

    Expiries on different futures share no variance. Each then spends its own at the pace of the `front` expiry.
    """
    spent = model.variance(np.zeros(1), np.full(1, elapsed))
    if front is None:
        share = spent / model.variance(np.zeros(len(years)), years)
    else:
        front = max(front, elapsed)
        share = spent / model.variance(np.zeros(1), np.full(1, front)) * front / years
    return np.where(years > elapsed, np.minimum(share, 1), 1)


def greeks(
    model: VarianceModel, k: Floats, years: Floats, sign: Floats, spot: float, discounted_forward: Floats,
    day: NextDay, *, smile_moves: bool,
) -> Floats:  # fmt: skip
    """A row for each field of `Greeks`."""
    jet, out = model.jet(k, years), np.empty((len(Greeks._fields), len(k)))
    total_vol = np.sqrt(jet.w)
    density = pdf(total_vol / 2 - k / total_vol)
    _by_spot_and_vol(k, years, sign, *jet[:3], density, discounted_forward, spot, float(smile_moves), out)

    price, later_k = black(k, total_vol, sign), k + day.log_growth
    later_unit = np.exp(-day.log_growth - day.log_discount)
    root_left = np.sqrt(np.maximum(1 - day.variance_share, EXPIRED))
    on_the_surface = root_left * np.sqrt(model.variance(later_k / root_left, years))
    at_fixed_vol = total_vol * np.sqrt(np.maximum(1 - ONE_DAY / years, EXPIRED))
    for row, later_total_vol in ((3, on_the_surface), (6, at_fixed_vol)):
        out[row] = discounted_forward * (later_unit * black(later_k, later_total_vol, sign) - price) / ONE_DAY
    return out
