"""From a market to a fitted surface: estimate, project, measure."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Literal, get_args

import numpy as np

from volweave.arbitrage.projection import project
from volweave.arbitrage.quoted import find_violations, irreconcilable, misplaced_expiries
from volweave.errors import InputError
from volweave.market.observations import Observations
from volweave.market.vols import Market
from volweave.methods.account import write_account
from volweave.methods.estimate import Estimate, Problem
from volweave.methods.fitted import Fitted
from volweave.numerics.arrays import Floats, Ints
from volweave.quotes.reasons import Reason, is_used
from volweave.spline.band import Band, band_points, band_times
from volweave.spline.model import Predictor, VarianceModel, on_grid
from volweave.spline.variance import VarianceSpline

Method = Literal["mtgp", "paper", "sabr", "gp", "ssvi", "spline", "nn"]
METHODS: tuple[Method, ...] = get_args(Method)
WIDEST_BAND = 3.0
GRID_TOLERANCE = 8e-4
STALE_BOUND_DEVIATIONS, STALE_BOUND_MISS = 4.5, 0.05  # a one-sided quote broken by both is an outlier


def estimator(method: str) -> Callable[[Problem], Estimate]:
    """Imported on demand, since the comparison methods load much of SciPy."""
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose from: {', '.join(METHODS)}.")
    module = f"{method}.method" if method in ("mtgp", "paper") else f"baselines.{method}"
    return getattr(import_module(f"volweave.methods.{module}"), f"fit_{method}")


def _stale_bounds(quotes: Observations, estimate: Estimate, band: Band) -> Ints:
    bounds = quotes.take(np.isnan(quotes.vol) & np.isin(quotes.expiry, band.expiries))
    if not len(bounds):
        return bounds.rows
    vol = Predictor(estimate.vol).variance(bounds.k, bounds.expiry) ** 0.5 / bounds.expiry**0.5
    miss = np.fmax(np.log(vol / bounds.high), np.log(bounds.low / vol))
    return bounds.rows[miss > STALE_BOUND_MISS + STALE_BOUND_DEVIATIONS * band(bounds.k, bounds.expiry)]


def _tabulated_band(estimate: Estimate, expiries: Floats) -> Band:
    deviations = np.sqrt(Predictor(estimate.vol).variance(np.zeros(len(expiries)), expiries))
    table = on_grid(estimate.relative_sd, band_points(deviations), band_times(expiries))
    return Band(expiries, deviations, table.clip(1e-6, WIDEST_BAND))


def _widened(band: Band, raw: Predictor, spline: VarianceSpline) -> Band:
    """Where the projection had to move the mean, the surface is that much less sure. Three digits are kept."""
    k, times = band_points(band.deviations), band_times(band.expiries)
    moved = np.log(on_grid(spline.variance, k, times) / on_grid(raw.variance, k, times)) / 2
    table = np.hypot(band.table, moved.clip(-0.3, 0.3))
    unit = 10.0 ** (2 - np.floor(np.log10(table)))
    return replace(band, table=np.round(table * unit) / unit)


def _set_aside(market: Market, rows: Ints, reason: Reason) -> Market:
    """The observations stay as they were quoted; only the reasons change."""
    reasons = market.quotes.reason.copy()
    reasons[rows] = reason
    return replace(market, quotes=replace(market.quotes, reason=reasons))


def _in_use(market: Market) -> Observations:
    return market.observations.take(is_used(market.quotes.reason[market.observations.rows]))


def _with_tolerances(quotes: Observations) -> Observations:
    """Vols with no spread and no arbitrage between them are a clean grid, which is to be matched and not smoothed."""
    if quotes.half_spread.any() or len(find_violations(quotes, tradable=False, calendar_order=False).sold):
        return quotes
    return replace(quotes, low=quotes.vol - GRID_TOLERANCE, high=quotes.vol + GRID_TOLERANCE)


def fit_surface(problem: Problem, method: str, *, arbitrage_free: bool, calendar_order: bool) -> Fitted:
    market = problem.market
    if method == "mtgp":
        market = _set_aside(market, irreconcilable(market.observations), Reason.ARBITRAGE)
    if method == "mtgp" and calendar_order:
        market = _set_aside(market, misplaced_expiries(_in_use(market)), Reason.ARBITRAGE)
    estimate = estimator(method)(replace(problem, market=replace(market, observations=_in_use(market))))
    market = _set_aside(_set_aside(market, estimate.outliers, Reason.OUTLIER), estimate.left_out, Reason.THINNED)
    raw, band, projection = Predictor(estimate.vol), estimate.relative_sd, None
    model: VarianceModel = raw
    if arbitrage_free:
        table = _tabulated_band(
            estimate, _in_use(market).coverage.expiries if estimate.expiries is None else estimate.expiries
        )
        market = _set_aside(market, _stale_bounds(_in_use(market), estimate, table), Reason.OUTLIER)
        model = project(
            raw.variance, table, estimate.clock, _with_tolerances(_in_use(market)), calendar_order=calendar_order
        )
        band = _widened(table, raw, model)

    quotes = _in_use(market).with_vol
    fitted = np.sqrt(model.variance(quotes.k, quotes.expiry) / quotes.expiry)
    if arbitrage_free:
        moves = fitted - estimate.vol(quotes.k, quotes.expiry)
        projection = {"largest_move": float(np.abs(moves).max()), "rms_move": float(np.sqrt(np.mean(moves**2)))}
    lost = ", ".join(
        map(market.chain.timeline.label, np.setdiff1d(market.observations.coverage.expiries, quotes.expiry))
    )
    account = {
        "method": method,
        **write_account(market, quotes, fitted, calendar_order=calendar_order),
        "projection": projection,
        "model": estimate.details,
        "notes": [*market.notes, *estimate.notes, *[f"Every quote is set aside at {lost}."] * bool(lost)],
    }
    around = (market.curves, market.early_exercise, market.chain.timeline, quotes.coverage)
    return Fitted(model, band, *around, calendar_order, account, market, estimate.source)
