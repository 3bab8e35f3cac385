"""From a market to a fitted surface: estimate, project, measure."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Literal, get_args

import numpy as np

from volweave.arbitrage.projection import project
from volweave.arbitrage.quoted import find_violations
from volweave.errors import InputError
from volweave.market.observations import Observations
from volweave.market.vols import Market
from volweave.methods.account import write_account
from volweave.methods.estimate import Estimate, Problem
from volweave.methods.fitted import Fitted
from volweave.methods.vetting import in_use, lost_expiries, set_aside, without_arbitrages, without_stale_bounds
from volweave.numerics.arrays import Floats
from volweave.quotes.reasons import Reason
from volweave.spline.band import Band, band_points, band_times
from volweave.spline.model import Predictor, VarianceModel, on_grid
from volweave.spline.variance import VarianceSpline

Method = Literal["mtgp", "paper", "sabr", "gp", "ssvi", "spline", "nn"]
METHODS: tuple[Method, ...] = get_args(Method)
WIDEST_BAND = 3.0  # of ln vol
GRID_TOLERANCE = 8e-4  # of vol


def estimator(method: str) -> Callable[[Problem], Estimate]:
    """Imported on demand, since the comparison methods load much of SciPy."""
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose from: {', '.join(METHODS)}.")
    module = f"{method}.method" if method in ("mtgp", "paper") else f"baselines.{method}"
    return getattr(import_module(f"volweave.methods.{module}"), f"fit_{method}")


def _tabulated_band(estimate: Estimate, quoted: Floats) -> Band:
    expiries = quoted if estimate.expiries is None else estimate.expiries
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


def _with_tolerances(quotes: Observations) -> Observations:
    """Vols with no spread and no arbitrage between them are a clean grid, which is to be matched and not smoothed."""
    if quotes.half_spread.any() or len(find_violations(quotes, tradable=False, calendar_order=False).sold):
        return quotes
    return replace(quotes, low=quotes.vol - GRID_TOLERANCE, high=quotes.vol + GRID_TOLERANCE)


def _repair(market: Market, estimate: Estimate, *, calendar_order: bool) -> tuple[Market, VarianceSpline, Band, bool]:
    raw, band = Predictor(estimate.vol), _tabulated_band(estimate, in_use(market).coverage.expiries)
    market = without_stale_bounds(market, raw, band)
    quotes = _with_tolerances(in_use(market))
    spline, converged = project(raw.variance, band, estimate.clock, quotes, calendar_order=calendar_order)
    return market, spline, _widened(band, raw, spline), converged


def fit_surface(problem: Problem, method: str, *, arbitrage_free: bool, calendar_order: bool) -> Fitted:
    """Only the default method vets its quotes, so that the others are judged on what they were given."""
    market = without_arbitrages(problem.market, calendar_order=calendar_order) if method == "mtgp" else problem.market
    estimate = estimator(method)(replace(problem, market=replace(market, observations=in_use(market))))
    market = set_aside(market, estimate.outliers, Reason.OUTLIER)
    market = set_aside(market, estimate.left_out, Reason.THINNED)
    model: VarianceModel = Predictor(estimate.vol)
    band, unconverged = estimate.relative_sd, list(estimate.unconverged)
    if arbitrage_free:
        market, model, band, converged = _repair(market, estimate, calendar_order=calendar_order)
        unconverged += ["the nearest surface with no arbitrage"] * (not converged)

    quotes = in_use(market).with_vol
    fitted = np.sqrt(model.variance(quotes.k, quotes.expiry) / quotes.expiry)
    moves = fitted - estimate.vol(quotes.k, quotes.expiry)
    projection = {"largest_move": float(np.abs(moves).max()), "rms_move": float(np.sqrt(np.mean(moves**2)))}
    account = {
        "method": method,
        **write_account(market, quotes, fitted, calendar_order=calendar_order),
        "projection": projection if arbitrage_free else None,
        "model": estimate.details,
        "notes": [
            *market.notes,
            *estimate.notes,
            *lost_expiries(market),
            *(f"The search for {what} stopped short." for what in unconverged),
        ],
    }
    return Fitted(
        model=model,
        band=band,
        curves=market.curves,
        early_exercise=market.early_exercise,
        timeline=market.chain.timeline,
        coverage=quotes.coverage,
        calendar_order=calendar_order,
        account=account,
        market=market,
        source=estimate.source,
    )
