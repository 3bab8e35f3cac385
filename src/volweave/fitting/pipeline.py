"""From a market to a fitted surface: vet, estimate, project, measure."""

from dataclasses import replace

from volweave.arbitrage.projection import project
from volweave.arbitrage.quoted import find_violations
from volweave.errors import InputError
from volweave.fitting import inference
from volweave.fitting.covariance import model_bands, with_projection
from volweave.fitting.diagnostics import diagnose
from volweave.fitting.result import Fit
from volweave.fitting.vetting import lost_expiries, without_arbitrages, without_stale_bounds
from volweave.market.market import Market, under_carry
from volweave.market.observations import Observations
from volweave.models.estimate import Estimate, Problem
from volweave.models.methods import estimator
from volweave.quotes.ledger import Reason
from volweave.surface.band import Band
from volweave.surface.data import SurfaceData
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import Predictor, TotalVariance

GRID_TOLERANCE = 5e-5  # of vol: the rounding of a grid in hundredths of a point
CARRY_PASSES = 6


def _with_tolerances(quotes: Observations) -> Observations:
    """Vols with no spread and no arbitrage between them are a clean grid, which is to be matched and not smoothed."""
    if quotes.half_spread.any() or len(find_violations(quotes, tradable=False, calendar_order=False).sold):
        return quotes
    return replace(quotes, low=quotes.vol - GRID_TOLERANCE, high=quotes.vol + GRID_TOLERANCE)


def _estimate(problem: Problem, method: str, *, calendar_order: bool) -> tuple[Market, Estimate]:
    """The default method vets its quotes and revises the carry. The others are judged on what they were given."""
    unvetted = problem.market
    for passes_left in reversed(range(CARRY_PASSES)):
        market = without_arbitrages(unvetted, calendar_order=calendar_order) if method == "mtgp" else unvetted
        estimate = estimator(method)(replace(problem, market=market))
        if not (passes_left and estimate.revision and estimate.revision.better):
            break
        try:
            unvetted = under_carry(market.chain, estimate.revision.better, market.notes)
        except InputError:  # a revision that leaves no quote with a vol has gone too far
            break
        problem = replace(problem, last_pass=estimate if estimate.revision.is_slight else None)
    market = replace(market, carry=estimate.revision.carry) if estimate.revision else market
    return market.set_aside(estimate.outliers, Reason.OUTLIER).set_aside(estimate.thinned, Reason.THINNED), estimate


def _repair(market: Market, estimate: Estimate, *, calendar_order: bool) -> tuple[Market, VarianceSpline, Band, bool]:
    """With whether the projection converged."""
    coverage = estimate.coverage or market.observations.coverage
    raw, model = Predictor(estimate.vol), model_bands(estimate, coverage.expiries)
    market = without_stale_bounds(market, raw, model.band)
    # The carry stays put while the surface is projected.
    quotes, metric = _with_tolerances(market.observations), model.given_carry
    spline, converged = project(raw, metric, estimate.clock, quotes, coverage, calendar_order=calendar_order)
    return market, spline, with_projection(model, spline), converged


def fit_surface(problem: Problem, method: str, *, arbitrage_free: bool, calendar_order: bool) -> Fit:
    market, estimate = _estimate(problem, method, calendar_order=calendar_order)
    variance: TotalVariance = Predictor(estimate.vol)
    band, unconverged = estimate.log_vol_std, list(estimate.unconverged)
    if arbitrage_free:
        market, variance, band, converged = _repair(market, estimate, calendar_order=calendar_order)
        if not converged:
            unconverged.append("the nearest surface with no arbitrage")
    surface = SurfaceData(
        variance=variance,
        band=band,
        curves=market.curves,
        timeline=market.chain.timeline,
        coverage=estimate.coverage or market.observations.coverage,
        calendar_order=calendar_order,
        carry_errors=inference.carry_errors(market.carry, problem.shape.carry),
        dividends=inference.dividends(market.carry),
        events=estimate.events,
        quoting=market.chain.quoting,
    )
    notes = [*market.notes, *inference.carry_notes(market), *estimate.notes, *lost_expiries(market)]
    notes += [f"The search for {what} stopped short." for what in unconverged]
    diagnostics = diagnose(method, estimate, market, surface, notes)
    return Fit(
        surface, diagnostics, estimate.posterior, market=market, sabr_vol=estimate.sabr_vol, left_out=estimate.left_out
    )


def projected(fit: Fit) -> Fit:
    """The same fit, projected now if it was left unrepaired."""
    surface = fit.surface
    if isinstance(surface.variance, VarianceSpline):
        return fit
    assert fit.market is not None  # only projected surfaces are saved
    estimate = Estimate(surface.vol, surface.band, {})
    _, spline, band, _ = _repair(fit.market, estimate, calendar_order=surface.calendar_order)
    return replace(fit, surface=replace(surface, variance=spline, band=band))
