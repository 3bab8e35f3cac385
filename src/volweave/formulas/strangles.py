"""An FX smile from its at-the-money vol, risk reversals and strangles.

A smile strangle b and a risk reversal r put the call and the put of one delta at the vols atm + b ± r/2. A market
strangle m is a trade: both legs are struck and priced at the one vol atm + m, and the smile must give the same sum.
That fixes b only once the smile is known between its points, so ln vol is taken to be a natural cubic spline in k.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.interpolate import CubicSpline
lazy from scipy.optimize import root

from volweave.formulas.black import black
from volweave.formulas.delta import log_moneyness_at_delta
from volweave.numerics.arrays import Bools, Floats

PRICE_TOLERANCE = 1e-8  # relative


class BrokerQuotes(NamedTuple):
    """One expiry, in total vols. The arrays have an entry for each quoted delta."""

    atm_k: float
    atm: float
    delta: Floats
    risk_reversal: Floats
    strangle: Floats
    is_market: Bools  # or else a smile strangle
    discount: float  # as in `log_moneyness_at_delta`
    is_adjusted: bool


class Legs(NamedTuple):
    """Puts in the first row and calls in the second, with a column for each delta."""

    k: Floats
    total_vol: Floats


SIGNS = np.array([[-1.0], [1.0]])


def _legs(quotes: BrokerQuotes, total_vol: Floats) -> Legs:
    total_vol = np.where(total_vol > 0, total_vol, np.nan) * np.ones((2, 1))
    k = log_moneyness_at_delta(
        SIGNS * quotes.delta, total_vol, discount=quotes.discount, is_adjusted=quotes.is_adjusted
    )
    return Legs(k, total_vol)


def _smile_legs(quotes: BrokerQuotes, strangle: Floats) -> Legs:
    return _legs(quotes, quotes.atm + strangle + SIGNS * quotes.risk_reversal / 2)


def _interpolate(quotes: BrokerQuotes, legs: Legs, k: Floats) -> Floats:
    """Straight beyond the outer points."""
    knots, total_vols = np.append(legs.k, quotes.atm_k), np.append(legs.total_vol, quotes.atm)
    order = np.argsort(knots)
    if not (np.diff(knots[order]) > 0).all():
        return np.full(k.shape, np.nan)
    spline = CubicSpline(knots[order], np.log(total_vols[order]), bc_type="natural")
    inside = np.clip(k, knots.min(), knots.max())
    return np.exp(np.clip(spline(inside) + spline(inside, 1) * (k - inside), -20, 3))


def broker_smile(quotes: BrokerQuotes) -> tuple[Legs, Legs]:
    """The smile at each quoted delta, and at the strikes of each market strangle. NaN if no smile has these quotes."""
    market = quotes.is_market
    traded = Legs(*(values[:, market] for values in _legs(quotes, quotes.atm + quotes.strangle)))
    if not market.any():
        return _smile_legs(quotes, quotes.strangle), traded
    price = black(*traded, SIGNS).sum(axis=0)

    def smile(unknown: Floats) -> tuple[Legs, Legs]:
        strangle = quotes.strangle.copy()
        strangle[market] += unknown * quotes.atm
        legs = _smile_legs(quotes, strangle)
        return legs, Legs(traded.k, _interpolate(quotes, legs, traded.k))

    def miss(unknown: Floats) -> Floats:
        return np.nan_to_num(black(*smile(unknown)[1], SIGNS).sum(axis=0) / price - 1, nan=-1.0)

    found = root(miss, np.zeros(market.sum()), options={"factor": 0.1})
    return smile(np.where(np.abs(found.fun) < PRICE_TOLERANCE, found.x, np.nan))
