"""Greeks. Those by spot and vol are Black's, plus the lattice's for a premium; those by time reprice a day later.

Cash dividends stay fixed as the spot moves, so each forward is proportional to the spot less its dividends.

A derivative by time would not do, as ex-dates, events and weekends make it jump within the day.
"""

import math
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import price_from_pdf
from volweave.market.american import Lattices
from volweave.market.curves import Curves, rolled
from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled, inlined, shared
from volweave.numerics.normal import LOG_SQRT_2PI, cdf_from_pdf
from volweave.numerics.piecewise import Buckets
from volweave.surface.data import SurfaceData
from volweave.surface.overnight import (
    DAYS_OF_VARIANCE,
    GROWTH,
    LATER_LOG_UNIT,
    LOG_UNIT,
    NET_SPOT,
    ONE_DAY,
    POSITION,
    TermTable,
    later_total_vol,
    root_left,
    share_spent,
    stretched,
    terms_at,
    years_left,
)
from volweave.surface.spline import VarianceSpline, jets_at, variances_at

VOL_BUMP = 0.08  # relative; it is of the premium alone, which bends little

Smile = Floats  # rows of w, its two derivatives in k, and the total vol that the surface gives the option a day later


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


DELTA, GAMMA, VEGA, THETA, VANNA, VOLGA, DECAY, PRICE = range(len(Greeks._fields))  # their rows in an array
PRICED = PRICE, THETA, DECAY  # each of these needs a price of its own


@compiled
def read_spline(k: Floats, terms: Floats, knots: Floats, buckets: Buckets, cells: Floats) -> Smile:
    smile, roots, places = np.empty((4, len(k))), np.empty(len(k)), np.empty(len(k))
    for i in range(len(k)):
        roots[i] = root_left(1 / terms[DAYS_OF_VARIANCE, i])
        places[i] = stretched(k[i] + terms[GROWTH, i], roots[i])
    jets_at(k, terms[POSITION], knots, buckets, cells, smile)
    variances_at(places, terms[POSITION], knots, buckets, cells, smile[3])
    for i in range(len(k)):
        smile[3, i] = roots[i] * math.sqrt(smile[3, i])
    return smile


def _read(surface: SurfaceData, k: Floats, years: Floats, terms: Floats) -> Smile:
    if isinstance(surface.variance, VarianceSpline):
        return read_spline(k, terms, *surface.variance.tables[2:])
    later = later_total_vol(surface, k + terms[GROWTH], years, share_spent(surface, years, ONE_DAY))
    return np.array([*surface.variance.jet(k, years)[:3], later])


@inlined
def log_pdf_of_d1(k: float, total_vol: float) -> float:
    return -((total_vol / 2 - k / total_vol) ** 2) / 2 - LOG_SQRT_2PI


@compiled
def _states(k: Floats, years: Floats, terms: Floats, smile: Smile) -> tuple[Floats, Floats, Floats]:
    """k for today and a day later; the total vols of today, theta and decay; and all that must be exponentiated.

    Those are K/F and the discounted forward on both days, and φ(d1) at each vol.
    """
    ks, total_vols, logs = np.empty((2, len(k))), np.empty((3, len(k))), np.empty((7, len(k)))
    for i in range(len(k)):
        ks[0, i] = logs[0, i] = k[i]
        ks[1, i] = logs[1, i] = k[i] + terms[GROWTH, i]
    for i in range(len(k)):
        logs[2, i], logs[3, i] = terms[LOG_UNIT, i], terms[LATER_LOG_UNIT, i]
    for i in range(len(k)):
        total_vols[0, i], total_vols[1, i] = math.sqrt(smile[0, i]), smile[3, i]
        total_vols[2, i] = total_vols[0, i] * root_left(ONE_DAY / years[i])
    for state in range(3):
        for i in range(len(k)):
            logs[4 + state, i] = log_pdf_of_d1(ks[min(state, 1), i], total_vols[state, i])
    return ks, total_vols, logs


@compiled
def _prices(ks: Floats, total_vols: Floats, exps: Floats, sign: Floats, out: Floats) -> None:
    for state, row in enumerate(PRICED):
        day = min(state, 1)
        k, total_vol, ratio, unit, density = ks[day], total_vols[state], exps[day], exps[2 + day], exps[4 + state]
        for i in range(len(sign)):
            out[row, i] = unit[i] * price_from_pdf(k[i], total_vol[i], ratio[i], sign[i], density[i])


@compiled
def _by_spot_and_vol(
    k: Floats, years: Floats, sign: Floats, smile: Smile, total_vol: Floats, density: Floats, unit: Floats,
    spot: Floats, moves: float, out: Floats,
) -> None:  # fmt: skip
    for i in range(len(k)):
        s, root, per_s, per_spot = total_vol[i], math.sqrt(years[i]), 1 / total_vol[i], 1 / spot[i]
        d1, skew = s / 2 - k[i] * per_s, smile[1, i] * per_s / 2
        d2, vega, shares = d1 - s, unit[i] * density[i] * root, sign[i] * cdf_from_pdf(sign[i] * d1, density[i])
        bend = 1 + moves * ((d1 + d2) * skew + moves * ((d1 * d2 - 1) * skew * skew + smile[2, i] / 2))
        out[DELTA, i] = unit[i] * per_spot * (shares - moves * density[i] * skew)
        out[GAMMA, i] = unit[i] * per_spot**2 * density[i] * bend * per_s
        out[VEGA, i] = vega
        out[VANNA, i] = -vega * per_spot * per_s * d2 * (1 + moves * d1 * skew)
        out[VOLGA, i] = vega * d1 * d2 * root * per_s


@compiled
def _by_time(out: Floats) -> None:
    """Turn the later prices into their changes."""
    for row in (THETA, DECAY):
        for i in range(out.shape[1]):
            out[row, i] = (out[row, i] - out[PRICE, i]) / ONE_DAY


@shared
def european(k: Floats, years: Floats, sign: Floats, terms: Floats, smile: Smile, moves: float) -> Floats:
    """A row for each field of `Greeks`. `moves` is one less the stickiness ratio.

    The exponentials are taken between the compiled loops, as NumPy vectorises them and Numba does not.
    """
    (ks, total_vols, exps), out = _states(k, years, terms, smile), np.empty((8, len(k)))
    np.exp(exps, exps)
    _by_spot_and_vol(k, years, sign, smile, total_vols[0], exps[4], exps[2], terms[NET_SPOT], moves, out)
    _prices(ks, total_vols, exps, sign, out)
    _by_time(out)
    return out


def _add_premiums(
    curves: Curves, k: Floats, years: Floats, sign: Floats, smile: Smile, spot: Floats, moves: float, out: Floats
) -> None:
    """Turn the European price and its Greeks by spot and vol into the American's. Below, x is ln F and s total vol."""
    lattices, ratio, s, root = Lattices(curves, years), np.exp(k), np.sqrt(smile[0]), np.sqrt(years)
    down, here, up = lattices.with_vol_bumps(ratio, s, sign, VOL_BUMP)
    step, unit = VOL_BUMP * s, curves.discounted_forward(years)
    by_s, by_ss = (up.value - down.value) / (2 * step), (up.value - 2 * here.value + down.value) / step**2
    by_xs, skew = (up.slope - down.slope) / (2 * step), smile[1] / (2 * s)
    s_by_x, s_by_xx = -moves * skew, moves**2 * (smile[2] / 2 - skew**2) / s
    by_x = here.slope + by_s * s_by_x
    by_xx = here.curvature + 2 * by_xs * s_by_x + by_ss * s_by_x**2 + by_s * s_by_xx
    out[DELTA] += unit * by_x / spot
    out[GAMMA] += unit * (by_xx - by_x) / spot**2
    out[VEGA] += unit * by_s * root
    out[VANNA] += unit * (by_xs + by_ss * s_by_x) * root / spot
    out[VOLGA] += unit * by_ss * years
    out[PRICE] = np.maximum(out[PRICE] + unit * here.value, unit * lattices.floor(ratio, sign))

    # The lattice exercises up to a node too early. The true boundary is where delta reaches that of the payoff.
    payoff_delta = curves.forward(years) / spot if curves.on_futures else np.exp(-curves.spot_gap)
    is_exercised = (here.depth > 0) | ((here.depth == 0) & (sign * out[DELTA] >= payoff_delta))
    out[DELTA] = np.where(is_exercised, sign * payoff_delta, out[DELTA])
    out[np.ix_([GAMMA, VEGA, VANNA, VOLGA], is_exercised)] = 0.0
    out[VEGA] = np.maximum(out[VEGA], 0)


def greeks(
    surface: SurfaceData, table: TermTable, k: Floats, years: Floats, sign: Floats,
    *, stickiness: float, is_american: bool,
) -> Floats:  # fmt: skip
    """A row for each field of `Greeks`."""
    curves, terms = surface.curves, terms_at(years, *table)
    smile = _read(surface, k, years, terms)
    out = european(k, years, sign, terms, smile, 1 - stickiness)
    if is_american:
        _add_premiums(curves, k, years, sign, smile, terms[NET_SPOT], 1 - stickiness, out)
        tomorrow = Lattices(rolled(curves, ONE_DAY, curves.implied_spot), years_left(years, ONE_DAY))
        _, total_vols, logs = _states(k, years, terms, smile)
        for row, total_vol in zip((THETA, DECAY), total_vols[1:], strict=True):
            out[row] = np.exp(logs[3]) * tomorrow.price(np.exp(logs[1]), total_vol, sign)
        _by_time(out)
    return out
