"""One query at a time, without the cost of arrays. Each answer is one compiled call to the formulas that arrays use."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from volweave.formulas.black import price_from_pdf
from volweave.market.curves import HORIZON
from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled
from volweave.numerics.normal import LOG_SQRT_2PI
from volweave.numerics.piecewise import Buckets, Piecewise, interpolate
from volweave.surface.band import Band, std_at
from volweave.surface.data import SurfaceData
from volweave.surface.greeks import EXPIRED, ONE_DAY, by_spot_and_vol, forgone_growth, share_spent
from volweave.surface.moved import FARTHEST
from volweave.surface.spline import jet_at

Tables = tuple[Any, ...]
INSTANT = 1e-12  # years, over which a step is taken


@compiled
def _at(years: float, table: Floats, buckets: Buckets) -> float:
    return interpolate(years, table, buckets)[0]


@compiled
def _jet(k: float, years: float, spline: Tables) -> tuple[float, float, float, float]:
    return jet_at(k, _at(years, spline[0], spline[1]), spline[2], spline[3], spline[4])


@compiled
def _density(k: float, total_vol: float) -> float:
    return math.exp(-((total_vol / 2 - k / total_vol) ** 2) / 2 - LOG_SQRT_2PI)


@compiled
def _black(k: float, total_vol: float, sign: float) -> float:
    return price_from_pdf(k, total_vol, math.exp(k), sign, _density(k, total_vol))


@compiled
def _vol(
    forwards: Floats, forward_buckets: Buckets, positions: Floats, position_buckets: Buckets,
    knots: Floats, buckets: Buckets, cells: Floats, x: float, is_strike: bool, years: float,
) -> float:  # fmt: skip
    """Its tables come one by one, which is a little faster to call."""
    k = x - is_strike * _at(years, forwards, forward_buckets)
    return math.sqrt(_jet(k, years, (positions, position_buckets, knots, buckets, cells))[0] / years)


@compiled
def _vol_std(curves: Tables, spline: Tables, band: Tables, x: float, is_strike: bool, years: float) -> float:
    k = x - is_strike * _at(years, curves[0], curves[1])
    std = std_at(k, years, _at(years, band[0], band[1]), band[2], band[3], band[4])
    return math.sqrt(_jet(k, years, spline)[0] / years) * std


@compiled
def _place(curves: Tables, x: float, is_strike: bool, years: float) -> tuple[float, float]:
    """k, and the discounted forward."""
    log_forward = _at(years, curves[0], curves[1])
    return x - is_strike * log_forward, math.exp(log_forward + _at(years, curves[2], curves[3]))


@compiled
def _price(curves: Tables, spline: Tables, x: float, is_strike: bool, years: float, sign: float) -> float:
    k, unit = _place(curves, x, is_strike, years)
    return unit * _black(k, math.sqrt(_jet(k, years, spline)[0]), sign)


@compiled
def _greeks(
    curves: Tables, spline: Tables, day: Tables, x: float, is_strike: bool, years: float, sign: float, moves: float
) -> tuple[float, ...]:
    elasticities, buckets, spot, growth, log_discount, spent, is_shared = day
    k, unit = _place(curves, x, is_strike, years)
    w, by_k, by_kk, _ = _jet(k, years, spline)
    elasticity, price = _at(years, elasticities, buckets), unit * _black(k, math.sqrt(w), sign)
    delta, gamma, vega, vanna, volga = by_spot_and_vol(
        k, years, sign, w, by_k, by_kk, _density(k, math.sqrt(w)), unit, spot / elasticity, moves
    )
    growth = forgone_growth(growth, elasticity / _at(ONE_DAY, elasticities, buckets))
    later_k, later_unit = k + growth, unit * math.exp(-growth - log_discount)
    left = max(1 - spent / (_jet(0.0, years, spline)[0] if is_shared else years), EXPIRED)
    later_w = left * _jet(min(max(later_k / math.sqrt(left), -FARTHEST), FARTHEST), years, spline)[0]
    theta = (later_unit * _black(later_k, math.sqrt(later_w), sign) - price) / ONE_DAY
    decay = (later_unit * _black(later_k, math.sqrt(w * (1 - ONE_DAY / years)), sign) - price) / ONE_DAY
    return delta, gamma, vega, theta, vanna, volga, decay, price


class Points:
    """Each function takes ln K or else k, which of them it is, and years. The surface must be a spline."""

    def __init__(self, surface: SurfaceData) -> None:
        self._surface = surface
        self._spline: Tables = surface.spline.tables
        self._curves = *surface.curves.log_forward_at.tables, *surface.curves.log_discount_at.tables
        self.vol = partial(_vol, *(self._curves[:2] + self._spline))
        self.price = partial(_price, self._curves, self._spline)

    @cached_property
    def vol_std(self) -> partial[float]:
        assert isinstance(self._surface.band, Band)
        return partial(_vol_std, self._curves, self._spline, self._surface.band.tables)

    @cached_property
    def greeks(self) -> partial[tuple[float, ...]]:
        """Of a European option with over a day to run."""
        surface, curves, day = self._surface, self._surface.curves, np.array([ONE_DAY])
        times = np.union1d([0, HORIZON], np.add.outer(curves.dividend_times, (-INSTANT, 0)))
        growth = float(np.interp(ONE_DAY, curves.times, curves.log_growth)) * (not curves.on_futures)
        whole = surface.variance(0 * day, 2 * day) if surface.calendar_order else 2 * day
        spent = float((share_spent(surface, 2 * day, ONE_DAY) * whole)[0])
        tables = *Piecewise(times, curves.elasticity(times)).tables, curves.spot, growth
        tomorrow = *tables, float(curves.log_discount_at(day)[0]), spent, surface.calendar_order
        return partial(_greeks, self._curves, self._spline, tomorrow)
