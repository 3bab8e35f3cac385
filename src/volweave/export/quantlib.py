"""A surface as a QuantLib process. QuantLib's time t is our t years; its dates are whole days from the reference."""

import numpy as np
import QuantLib as ql

from volweave.errors import InputError
from volweave.numerics.arrays import Floats
from volweave.surface.data import SurfaceData
from volweave.surface.delta import moneyness_at_delta
from volweave.surface.local_vol import mean_local_vol
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import on_grid

DAY_COUNT = ql.Actual365Fixed()
SHORTEST_REACH, LONGEST_REACH = 3.0, 70.0  # years; otherwise the tables reach twice the last expiry
BLACK_STRIKE_STEP, LOCAL_STRIKE_STEP = 0.008, 0.025  # in asinh(ln(K/S) / core)
CAP_ZONE = (3.4, 4.0)  # in deviations of the 10-delta option on that side
CAPS = ((0.15, 0.25, 0.35, 0.6), (3.4, 2.85, 2.4, 1.8))  # that option's vol, and the cap as a multiple of it
RAMP = 0.45 / 365  # years on either side of a jump in local vol


def _reference_date(surface: SurfaceData) -> ql.Date:
    as_of = surface.timeline.as_of
    return ql.Settings.instance().evaluationDate if as_of is None else ql.Date.from_date(as_of.astype("M8[D]").item())


def _breaks(surface: SurfaceData, reach: float) -> Floats:
    """The times at which some slope changes."""
    model = surface.variance
    times = np.r_[model.times, model.clock_times] if isinstance(model, VarianceSpline) else surface.coverage.expiries
    times = np.unique(np.r_[times, surface.curves.times, reach].round(9))
    return times[(times > 0) & (times <= reach)]


def _days(breaks: Floats) -> Floats:
    """The days around each break, and others close enough for variance to be linear between them at a fixed strike."""
    steady = np.exp(np.arange(0, np.log(breaks[-1] * 365), 0.012))
    days = np.unique(np.r_[np.floor(breaks * 365 + 1e-6), np.ceil(breaks * 365 - 1e-6), steady.round()])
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


def _black_vols(surface: SurfaceData, today: ql.Date, days: Floats) -> ql.BlackVolTermStructureHandle:
    strikes, years = _strikes(surface, days[-1] / 365, BLACK_STRIKE_STEP), days / 365
    vols = on_grid(surface.vol, np.log(strikes / surface.curves.forward(years)[:, None]), years)
    dates, flat = [today + int(day) for day in days], ql.BlackVarianceSurface.ConstantExtrapolation
    table = ql.BlackVarianceSurface(
        today, ql.NullCalendar(), dates, strikes.tolist(), ql.Matrix(vols.T.tolist()), DAY_COUNT, flat, flat
    )
    table.enableExtrapolation()
    return ql.BlackVolTermStructureHandle(table)


def _capped(surface: SurfaceData, vols: Floats, k: Floats, times: Floats) -> Floats:
    """Cap the local vols that lie at the edge of QuantLib's meshes, and beyond.

    A mesh ends 5.6 deviations out with no boundary condition, which lets a put gain σ² S / 2 a year there. With an
    index's local vol in that wing, a 10-delta put comes out wrong by whole vol points.
    """
    wings = on_grid(
        lambda delta, years: moneyness_at_delta(surface.variance, delta, years), np.array([-0.1, 0.1]), times
    )
    put_vol, call_vol = on_grid(surface.vol, wings, times).T[:, :, None]
    wing_vol = np.where(k < 0, put_vol, call_vol)
    share = np.interp(np.abs(k) / (wing_vol * np.sqrt(times[:, None])), CAP_ZONE, (0, 1))
    return vols + share * (np.minimum(vols, np.interp(wing_vol, *CAPS) * wing_vol) - vols)


def _local_vols(
    surface: SurfaceData, today: ql.Date, breaks: Floats, cap_wings: bool
) -> ql.LocalVolTermStructureHandle:
    """Forward variance is averaged over whole days and its jumps are ramped, since an engine samples it once a step."""
    edges = np.unique(np.append(0, np.ceil(breaks * 365 - 1e-6))) / 365
    steady = np.exp(np.arange(np.log(1e-4), np.log(edges[-1]), 0.06))
    ramps = edges[1:-1] + np.outer(np.linspace(-1, 1, 5), np.minimum(RAMP, edges[1:-1] / 50))
    times = np.unique(np.r_[ramps.ravel(), steady, edges[-1]].round(9))
    strikes = _strikes(surface, edges[-1], LOCAL_STRIKE_STEP)
    k = np.log(strikes / surface.curves.forward(times)[:, None])
    inner = np.arange(len(edges) - 2)
    period = np.interp(times, np.r_[0, ramps[[0, -1]].T.ravel()], np.r_[0, np.c_[inner, inner + 1].ravel()])
    before, after = (
        mean_local_vol(surface.variance, k, times, np.maximum(edges[side], 1e-12), edges[side + 1]) ** 2
        for side in (np.floor(period).astype(int), np.ceil(period).astype(int))
    )
    vols = np.sqrt(before + (period % 1)[:, None] * (after - before))
    if not np.isfinite(vols).all():
        raise InputError(
            "This surface has no local vol, as it has arbitrage or its expiries are on different futures. "
            "Fit it with arbitrage_free=True and calendar_order=True."
        )
    vols = _capped(surface, vols, k, times) if cap_wings else vols
    table = ql.FixedLocalVolSurface(today, times.tolist(), strikes.tolist(), ql.Matrix(vols.T.tolist()), DAY_COUNT)
    table.enableExtrapolation()
    return ql.LocalVolTermStructureHandle(table)


def to_process(surface: SurfaceData, *, cap_wings: bool) -> ql.GeneralizedBlackScholesProcess:
    today, curves = _reference_date(surface), surface.curves
    breaks = _breaks(surface, float(np.clip(2 * surface.coverage.expiries[-1], SHORTEST_REACH, LONGEST_REACH)))
    days = _days(breaks)
    discounts = curves.discount(days / 365)
    return ql.GeneralizedBlackScholesProcess(
        ql.QuoteHandle(ql.SimpleQuote(curves.spot)),
        _curve(today, days, discounts * curves.forward(days / 365) / curves.spot),
        _curve(today, days, discounts),
        _black_vols(surface, today, days),
        _local_vols(surface, today, breaks, cap_wings),
    )
