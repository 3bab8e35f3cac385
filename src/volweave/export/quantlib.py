"""A surface as a QuantLib process. QuantLib's time t is our t years; its dates are whole days from the reference."""

import numpy as np
import QuantLib as ql

from volweave.errors import InputError
from volweave.methods.fitted import Fitted
from volweave.numerics.arrays import Floats
from volweave.spline.closed_forms import local_vol
from volweave.spline.model import on_grid
from volweave.spline.variance import VarianceSpline

DAY_COUNT = ql.Actual365Fixed()
SHORTEST_REACH, LONGEST_REACH = 3.0, 70.0  # years; otherwise the tables reach twice the last expiry
BLACK_STRIKE_STEP, LOCAL_STRIKE_STEP = 0.008, 0.025  # in asinh(ln(K/S) / core)
EDGE = 1e-7  # years on either side of a jump in local vol


def _reference_date(fitted: Fitted) -> ql.Date:
    as_of = fitted.timeline.as_of
    return ql.Settings.instance().evaluationDate if as_of is None else ql.Date.from_date(as_of.astype("M8[D]").item())


def _breaks(fitted: Fitted, reach: float) -> Floats:
    """The times at which some slope changes."""
    model = fitted.model
    times = np.r_[model.times, model.clock_times] if isinstance(model, VarianceSpline) else fitted.coverage.expiries
    times = np.unique(np.r_[times, fitted.curves.times, reach].round(9))
    return times[(times > 0) & (times <= reach)]


def _days(breaks: Floats) -> Floats:
    """The days around each break, and others close enough for variance to be linear between them at a fixed strike."""
    steady = np.exp(np.arange(0, np.log(breaks[-1] * 365), 0.012))
    days = np.unique(np.r_[np.floor(breaks * 365 + 1e-6), np.ceil(breaks * 365 - 1e-6), steady.round()])
    return days[days > 0]


def _strikes(fitted: Fitted, reach: float, step: float) -> Floats:
    narrowest, widest = np.sqrt(fitted.model.variance(np.zeros(2), np.array([1 / 365, reach])))
    drift = np.log(fitted.curves.forward(np.array([reach]))[0] / fitted.curves.spot)
    core = max(3 * narrowest, widest / 300)
    end = np.arcsinh(min(abs(drift) + max(8 * widest, 5), 30) / core)
    return fitted.curves.spot * np.exp(core * np.sinh(np.arange(-end, end + step, step)))


def _curve(today: ql.Date, days: Floats, discounts: Floats) -> ql.YieldTermStructureHandle:
    curve = ql.DiscountCurve([today + int(day) for day in (0, *days)], [1.0, *discounts.tolist()], DAY_COUNT)
    curve.enableExtrapolation()
    return ql.YieldTermStructureHandle(curve)


def _black_vols(fitted: Fitted, today: ql.Date, days: Floats) -> ql.BlackVolTermStructureHandle:
    strikes, years = _strikes(fitted, days[-1] / 365, BLACK_STRIKE_STEP), days / 365
    vols = on_grid(fitted.vol, np.log(strikes / fitted.curves.forward(years)[:, None]), years)
    dates, flat = [today + int(day) for day in days], ql.BlackVarianceSurface.ConstantExtrapolation
    surface = ql.BlackVarianceSurface(today, ql.NullCalendar(), dates, strikes.tolist(), ql.Matrix(vols.T.tolist()), DAY_COUNT, flat, flat)
    surface.enableExtrapolation()
    return ql.BlackVolTermStructureHandle(surface)


def _local_vols(fitted: Fitted, today: ql.Date, breaks: Floats) -> ql.LocalVolTermStructureHandle:
    steady = np.exp(np.arange(np.log(breaks[0] / 30), np.log(breaks[-1]), 0.06))
    times = np.unique(np.r_[breaks - EDGE, breaks + EDGE, steady].clip(EDGE).round(9))
    strikes = _strikes(fitted, breaks[-1], LOCAL_STRIKE_STEP)
    k = np.log(strikes / fitted.curves.forward(times)[:, None])
    vols = on_grid(lambda k, years: local_vol(fitted.model, k, years), k, times)
    if not np.isfinite(vols).all():
        raise InputError(
            "This surface has no local vol, as it has arbitrage or its expiries are on different futures. "
            "Fit it with arbitrage_free=True and calendar_order=True."
        )
    surface = ql.FixedLocalVolSurface(today, times.tolist(), strikes.tolist(), ql.Matrix(vols.T.tolist()), DAY_COUNT)
    surface.enableExtrapolation()
    return ql.LocalVolTermStructureHandle(surface)


def to_process(fitted: Fitted) -> ql.GeneralizedBlackScholesProcess:
    today, curves = _reference_date(fitted), fitted.curves
    breaks = _breaks(fitted, float(np.clip(2 * fitted.coverage.expiries[-1], SHORTEST_REACH, LONGEST_REACH)))
    days = _days(breaks)
    discounts = curves.discount(days / 365)
    return ql.GeneralizedBlackScholesProcess(
        ql.QuoteHandle(ql.SimpleQuote(curves.spot)),
        _curve(today, days, discounts * curves.forward(days / 365) / curves.spot),
        _curve(today, days, discounts),
        _black_vols(fitted, today, days),
        _local_vols(fitted, today, breaks),
    )
