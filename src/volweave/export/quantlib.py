"""A surface as a QuantLib process.

QuantLib counts whole days from its reference date, where we count to the minute. So each of its dates stands for the
moment that a bare date means to us: that day's last settlement, or its close. Forwards, discount factors and total
variances are those of that moment, which makes prices agree; vols are rescaled to QuantLib's count of time.
"""

from dataclasses import dataclass

import numpy as np
import QuantLib as ql

from volweave.errors import InputError
from volweave.market.clock import DAILY_DETAIL
from volweave.numerics.arrays import Floats
from volweave.surface.data import SurfaceData
from volweave.surface.delta import moneyness_at_delta
from volweave.surface.local_vol import mean_local_vol, slope_changes
from volweave.surface.moved import atm_variance
from volweave.surface.total_variance import on_grid

DAY_COUNT = ql.Actual365Fixed()
SHORTEST_REACH, LONGEST_REACH = 3.0, 70.0  # years; otherwise the tables reach twice the last expiry
BLACK_STRIKE_STEP, LOCAL_STRIKE_STEP = 0.008, 0.025  # in asinh(ln(K/S) / core)
CAP_ZONE = (3.4, 4.0)  # in total vols of the 10-delta option on that side
CAPS = ((0.15, 0.25, 0.35, 0.6), (3.4, 2.85, 2.4, 1.8))  # that option's vol, and the cap as a multiple of it
CEILING_ZONE = (3.0, 3.3)  # of |d1|, so beyond a tenth of a delta
CEILING, CEILING_YEARS = 2.5, 0.25  # of local vol there; at earlier times it is higher, as 1 / √τ
OUTER_ZONE, OUTER_CEILING = (4.0, 4.5), 3.0  # beyond which no price feels it; in vols at the money
RAMP = 0.45  # of a day, or of a shorter period, on either side of a jump in local vol


def _reference_date(surface: SurfaceData) -> ql.Date:
    as_of = surface.timeline.as_of
    return ql.Settings.instance().evaluationDate if as_of is None else ql.Date.from_date(as_of.astype("M8[D]").item())


@dataclass(frozen=True, eq=False)
class _Dates:
    """QuantLib's days since the reference date, against our years."""

    daily_years: Floats

    @classmethod
    def of(cls, surface: SurfaceData, reach: float) -> _Dates:
        days, as_of = np.arange(1, int(reach * 365) + 4), surface.timeline.as_of
        years = days / 365 if as_of is None else surface.timeline.years((as_of.astype("M8[D]") + days).tolist())
        return cls(np.append(0.0, years))

    def years(self, days: Floats) -> Floats:
        return np.interp(days, np.arange(len(self.daily_years)), self.daily_years)

    def days(self, years: Floats) -> Floats:
        return np.interp(years, self.daily_years, np.arange(len(self.daily_years))).round(5)

    @property
    def uneven_days(self) -> Floats:
        """The dates between two days of different lengths, as around a morning settlement."""
        return np.flatnonzero(np.abs(np.diff(self.daily_years, 2)) > 1e-9).astype(float) + 1


def _breaks(surface: SurfaceData, reach: float) -> Floats:
    """The times at which some slope changes."""
    times = np.unique(np.append(slope_changes(surface), reach).round(9))
    return times[(times > 0) & (times <= reach)]


def _days(break_days: Floats) -> Floats:
    """The days around each break, and others close enough for variance to be linear between them at a fixed strike."""
    steady = np.exp(np.arange(0, np.log(break_days.max()), 0.012))
    days = np.unique(np.r_[np.floor(break_days), np.ceil(break_days), steady.round()])
    return days[days > 0]


def _strikes(surface: SurfaceData, reach: float, step: float) -> Floats:
    narrowest, widest = np.sqrt(surface.variance(np.zeros(2), np.array([1 / 365, reach])))
    drift = np.log(surface.curves.forward(np.array([reach]))[0] / surface.curves.spot)
    core = max(3 * narrowest, widest / 300)
    end = np.arcsinh(min(abs(drift) + max(8 * widest, 5), 30) / core)
    return surface.curves.spot * np.exp(core * np.sinh(np.arange(-end, end + step, step)))


def _curve(today: ql.Date, days: Floats, discounts: Floats) -> ql.YieldTermStructureHandle:
    curve = ql.DiscountCurve([today + int(day) for day in (0, *days)], [1.0, *discounts.tolist()], DAY_COUNT)
    curve.enableExtrapolation()
    return ql.YieldTermStructureHandle(curve)


def _black_vols(surface: SurfaceData, today: ql.Date, days: Floats, years: Floats) -> ql.BlackVolTermStructureHandle:
    strikes = _strikes(surface, years[-1], BLACK_STRIKE_STEP)
    vols = on_grid(surface.vol, np.log(strikes / surface.curves.forward(years)[:, None]), years)
    vols = vols * np.sqrt(years * 365 / days)[:, None]
    dates, flat = [today + int(day) for day in days], ql.BlackVarianceSurface.ConstantExtrapolation
    table = ql.BlackVarianceSurface(
        today, ql.NullCalendar(), dates, strikes.tolist(), ql.Matrix(vols.T.tolist()), DAY_COUNT, flat, flat
    )
    table.enableExtrapolation()
    return ql.BlackVolTermStructureHandle(table)


def _capped(surface: SurfaceData, vols: Floats, k: Floats, times: Floats, rescaling: Floats) -> Floats:
    """Cap the local vols that lie at the edge of QuantLib's meshes, and beyond.

    A mesh ends 5.6 total vols out with no boundary condition, which lets a put gain σ² S / 2 a year there. With an
    index's local vol in that wing, a 10-delta put comes out wrong by whole vol points.
    """
    wings = on_grid(
        lambda delta, years: moneyness_at_delta(surface.variance, delta, years), np.array([-0.1, 0.1]), times
    )
    put_vol, call_vol = on_grid(surface.vol, wings, times).T[:, :, None]
    wing_vol = np.where(k < 0, put_vol, call_vol)
    share = np.interp(np.abs(k) / (wing_vol * np.sqrt(times[:, None])), CAP_ZONE, (0, 1))
    return vols + share * (np.minimum(vols, np.interp(wing_vol, *CAPS) * wing_vol * rescaling[:, None]) - vols)


def _under_ceiling(surface: SurfaceData, vols: Floats, k: Floats, times: Floats) -> Floats:
    """The farthest wing's local vol makes those meshes unstable: at their edge after a crash, and at a near barrier."""
    total_vols = np.sqrt(on_grid(surface.variance, k, times))
    depth = np.abs(k / total_vols - total_vols / 2)
    for zone, ceiling in (
        (CEILING_ZONE, CEILING * np.sqrt(np.maximum(CEILING_YEARS / times, 1))),
        (OUTER_ZONE, OUTER_CEILING * surface.vol(0 * times, times)),
    ):
        vols = vols + np.interp(depth, zone, (0, 1)) * (np.minimum(vols, ceiling[:, None]) - vols)
    return vols


def _periods(surface: SurfaceData, dates: _Dates, break_days: Floats) -> tuple[Floats, Floats]:
    """The edges of the periods over which forward variance is averaged, in QuantLib's time and in our years.

    They are whole days, but for an expiry that no date stands for, such as today's. Its smile may differ from the
    next, so it gets an edge too, placed so that variance at the money still accrues evenly through the day.
    """
    uneven = dates.uneven_days[dates.uneven_days < DAILY_DETAIL]  # later, a few hours matter little
    days = np.unique(np.r_[0, np.ceil(break_days), uneven])
    years, expiries = np.maximum(dates.years(days), 1e-12), surface.coverage.expiries
    between = expiries[(dates.days(expiries) % 1 > 0) & (expiries < DAILY_DETAIL / 365)]
    placed = np.interp(atm_variance(surface.variance, between), atm_variance(surface.variance, years), days)
    days, first = np.unique(np.r_[days, placed].round(5), return_index=True)
    return days / 365, np.r_[years, between][first]


def _evenly_accrued(surface: SurfaceData, times: Floats, edges: Floats, edge_years: Floats) -> Floats:
    """When our surface has the variance that QuantLib's has at these times, and so the same shape of smile."""
    years = np.union1d(edge_years, _breaks(surface, edge_years[-1]))
    accrued = np.interp(times, edges, atm_variance(surface.variance, edge_years))
    return np.interp(accrued, atm_variance(surface.variance, years), years)


def _local_vols(
    surface: SurfaceData, today: ql.Date, dates: _Dates, break_days: Floats, cap_wings: bool | None
) -> ql.LocalVolTermStructureHandle:
    """Forward variance is averaged over whole days and its jumps are ramped, since an engine samples it once a step."""
    edges, edge_years = _periods(surface, dates, break_days)
    spans, steady = np.diff(edges), np.exp(np.arange(np.log(1e-4), np.log(edges[-1]), 0.06))
    widths = np.minimum(RAMP * np.minimum(np.minimum(spans[:-1], spans[1:]), 1 / 365), edges[1:-1] / 50)
    ramps = edges[1:-1] + np.outer(np.linspace(-1, 1, 5), widths)
    times = np.unique(np.r_[ramps.ravel(), steady, edges[-1]].round(9))
    strikes = _strikes(surface, edges[-1], LOCAL_STRIKE_STEP)
    years, smile_years = dates.years(times * 365), _evenly_accrued(surface, times, edges, edge_years)
    pace = (np.diff(edge_years) / spans)[:, None]  # our years to one of QuantLib's
    k = np.log(strikes / surface.curves.forward(years)[:, None])
    inner = np.arange(len(edges) - 2)
    period = np.interp(times, np.r_[0, ramps[[0, -1]].T.ravel()], np.r_[0, np.c_[inner, inner + 1].ravel()])
    before, after = (
        mean_local_vol(surface.variance, k, smile_years, edge_years[side], edge_years[side + 1]) ** 2 * pace[side]
        for side in (np.floor(period).astype(int), np.ceil(period).astype(int))
    )
    vols = np.sqrt(before + (period % 1)[:, None] * (after - before))
    if not np.isfinite(vols).all():
        raise InputError(
            "This surface has no local vol, as it has arbitrage or its expiries are on different futures. "
            "Fit it with arbitrage_free=True and calendar_order=True."
        )
    if cap_wings:
        vols = _capped(surface, vols, k, years, np.sqrt(years / times))
    elif cap_wings is None:
        vols = _under_ceiling(surface, vols, k, years)
    table = ql.FixedLocalVolSurface(today, times.tolist(), strikes.tolist(), ql.Matrix(vols.T.tolist()), DAY_COUNT)
    table.enableExtrapolation()
    return ql.LocalVolTermStructureHandle(table)


def to_process(surface: SurfaceData, *, cap_wings: bool | None) -> ql.GeneralizedBlackScholesProcess:
    if amount := surface.quoting.displacement:
        raise InputError(
            f"This surface has shift={amount:g}, and QuantLib's Black-Scholes process has no shift. "
            "Take prices from surface.price, or give surface.normal_vol to QuantLib's Bachelier engines."
        )
    today, curves = _reference_date(surface), surface.curves
    reach = float(np.clip(2 * surface.coverage.expiries[-1], SHORTEST_REACH, LONGEST_REACH))
    dates = _Dates.of(surface, reach)
    break_days = dates.days(_breaks(surface, reach))
    days = _days(np.append(break_days, dates.uneven_days))
    years = dates.years(days)
    discounts = curves.discount(years)
    return ql.GeneralizedBlackScholesProcess(
        ql.QuoteHandle(ql.SimpleQuote(curves.spot)),
        _curve(today, days, discounts * curves.forward(years) / curves.spot),
        _curve(today, days, discounts),
        _black_vols(surface, today, days, years),
        _local_vols(surface, today, dates, break_days, cap_wings),
    )
