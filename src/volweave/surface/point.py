"""One query at a time, without the cost of arrays. Each answer is one compiled call to the formulas that arrays use."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from volweave.formulas.black import price_from_pdf
from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled
from volweave.numerics.piecewise import Buckets, interpolate
from volweave.surface.band import Band, std_at
from volweave.surface.data import SurfaceData
from volweave.surface.greeks import european, log_pdf_of_d1, read_spline
from volweave.surface.overnight import term_table, terms_at
from volweave.surface.spline import jet_at

type Tables = tuple[Any, ...]


@compiled
def _at(years: float, table: Floats, buckets: Buckets) -> float:
    return interpolate(years, table, buckets)[0]


@compiled
def _jet(k: float, years: float, spline: Tables) -> tuple[float, float, float, float]:
    return jet_at(k, _at(years, spline[0], spline[1]), spline[2], spline[3], spline[4])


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
def _price(curves: Tables, spline: Tables, x: float, is_strike: bool, years: float, sign: float) -> float:
    log_forward = _at(years, curves[0], curves[1])
    k, unit = x - is_strike * log_forward, math.exp(log_forward + _at(years, curves[2], curves[3]))
    total_vol = math.sqrt(_jet(k, years, spline)[0])
    return unit * price_from_pdf(k, total_vol, math.exp(k), sign, math.exp(log_pdf_of_d1(k, total_vol)))


@compiled
def _greeks(
    curves: Tables, spline: Tables, table: Tables, x: float, is_strike: bool, years: float, sign: float, moves: float
) -> tuple[float, ...]:
    k, expiry = np.full(1, x - is_strike * _at(years, curves[0], curves[1])), np.full(1, years)
    terms = terms_at(expiry, *table)
    out = european(k, expiry, np.full(1, sign), terms, read_spline(k, terms, *spline[2:]), moves)[:, 0]
    return out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7]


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
        """Of a European option."""
        return partial(_greeks, self._curves, self._spline, tuple(term_table(self._surface)))
