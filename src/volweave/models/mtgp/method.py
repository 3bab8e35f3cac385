"""The default method from end to end: its sources, then learning and conditioning until the outliers settle."""

from dataclasses import replace

import numpy as np

from volweave.market.carry.estimate import Carry, exposure, linearised
from volweave.market.clock import ClockParts, clock_parts
from volweave.market.market import Market
from volweave.market.observations import Coverage, Observations
from volweave.models.estimate import Estimate, LeftOut, Problem
from volweave.models.mtgp import findings
from volweave.models.mtgp.earlier_source import EarlierSource, RelatedName, SameName
from volweave.models.mtgp.events import with_carried_events, with_events_sought
from volweave.models.mtgp.field import Field, smile_basis
from volweave.models.mtgp.forecast import Forecast, forecast
from volweave.models.mtgp.learning import Hyperparameters, learn, sample_rows
from volweave.models.mtgp.posterior import Conditioned, Posterior, condition
from volweave.models.mtgp.sabr_source import SabrSource, fit_sabr_source
from volweave.models.mtgp.training import TrainingSet
from volweave.numerics.arrays import Bools, Floats, Ints
from volweave.quotes.ledger import Reason

SAME_TIME = 0.6 / 365
ROUNDS = 8  # of finding outliers
FARTHEST_WINDOW = 1.1  # years; the band resolves the window of an event that is nearer
FAR_FROM_THE_MODEL = 0.05  # in ln vol, from a bid
RHO_NEAR_BOUND = 0.97
LARGEST_DECREMENT = 2.0  # in log probability: a search that ends with more to gain is two standard deviations short


def _forecast(problem: Problem, quotes: Observations) -> Forecast | None:
    if not isinstance(prior := problem.prior, SameName):
        return None
    spot_move = float(np.log(problem.market.curves.implied_spot / prior.expected_spot))
    return forecast(prior.earlier, spot_move, problem.shape, quotes, problem.events)


def _carries_events(problem: Problem) -> bool:
    return isinstance(problem.prior, SameName) and not problem.prior.is_superseded


def _sabr_source(problem: Problem, quotes: Observations, times: Floats, expected: Forecast | None) -> SabrSource:
    """Declaring some events leaves room for later ones, but declaring none does not."""
    shape, chain, declared = problem.shape, problem.market.chain, problem.events
    if expected and _carries_events(problem):
        parts = clock_parts(chain.timeline, times, np.empty(0), shape.clock)
        return fit_sabr_source(quotes, with_carried_events(parts, expected, times, shape.events), shape.sabr)
    if expected and (carried := [event.latest for event in expected.events if event.declared]):
        declared = np.union1d(np.round(carried, 12), [] if declared is None else declared.round(12))
    events = np.empty(0) if declared is None else declared[(declared > 0) & (declared <= times[-1] + 1e-9)]
    parts = clock_parts(chain.timeline, times, events, shape.clock)
    sabr = fit_sabr_source(quotes, parts, shape.sabr)
    if chain.on_futures or (declared is not None and not len(declared)):
        return sabr
    return with_events_sought(quotes, sabr, shape.events, chain.may_be_stock, bool(chain.table.american.any()))


def _with_event_windows(times: Floats, parts: ClockParts) -> Floats:
    """The band is tabulated at these times and between them, which would miss a narrow window inside a long gap."""
    for event in parts.events:
        first, last = event.window
        after = int(np.searchsorted(times, first))
        gap = np.diff(times, prepend=0)[after] if after < len(times) and last < times[after] else 0.0
        if not event.is_declared and 2 * (last - first) < gap and last < FARTHEST_WINDOW:
            ends = [end for end in (first, last) if np.abs(np.append(times, 0) - end).min() > SAME_TIME]
            times = np.union1d(times, ends)
    return times


def _earlier_source(
    problem: Problem, expected: Forecast | None, sabr: SabrSource, times: Floats
) -> EarlierSource | None:
    prior, move = problem.prior, problem.shape.move
    if isinstance(prior, RelatedName):
        return EarlierSource.lent(prior, sabr, times, move)
    return EarlierSource.continuing(prior, expected, sabr, move) if prior and expected else None


def _training_set(problem: Problem, coverage: Coverage, expected: Forecast | None) -> tuple[TrainingSet, Carry]:
    """With the carry, in the factors that the training set uses."""
    market, shape, quotes = problem.market, problem.shape, problem.market.observations.with_vol
    before = problem.last_pass.posterior if problem.last_pass else None
    sabr = before.field.sabr if before else _sabr_source(problem, quotes, coverage.expiries, expected)
    times = _with_event_windows(coverage.expiries, sabr.parts)
    known = market.observations.take(np.isin(market.observations.expiry, quotes.coverage.expiries))
    quotes = linearised(market.carry, market.chain.table, known, sabr.vol)
    at = sabr.at(quotes.k, times, np.searchsorted(times, quotes.expiry))
    carry, loadings = exposure(market.carry, market.chain.table, quotes, np.exp(at.log_vol))
    sign = np.where(market.chain.table.are_prices, market.chain.table.sign[quotes.rows], np.nan)
    field = Field(
        shape,
        sabr,
        _earlier_source(problem, expected, sabr, times),
        smile_basis(at.u, is_exact=not quotes.half_spread.any()),
        loadings.shape[1],
        bool((sign * quotes.k < 0).any()),
    )
    offset, is_american = carry.offset[: field.carry_factors], bool(market.chain.table.american.any())
    stale_share = float(market.ledger.has(Reason.ARBITRAGE, Reason.TOO_LOW).mean())
    return TrainingSet(field, quotes, times, loadings, sign, offset, is_american, stale_share), carry


def _first_guess(data: TrainingSet, mistaken: Bools, last_pass: Estimate | None) -> tuple[Hyperparameters, Bools]:
    """Of the hyperparameters and the outliers."""
    if last_pass and (before := last_pass.posterior) and before.field.terms.keys() == data.field.terms.keys():
        return before.hyperparameters, mistaken | np.isin(data.quotes.rows, last_pass.outliers)
    return learn(data, mistaken if mistaken.any() else None)


def _without_outliers(data: TrainingSet, mistaken: Bools, last_pass: Estimate | None) -> tuple[Conditioned, Bools]:
    """`mistaken` are outliers whatever the others say."""
    hyperparameters, outliers = _first_guess(data, mistaken, last_pass)
    for attempt in range(ROUNDS):
        conditioned = condition(data, hyperparameters, outliers)
        stay_out = mistaken | outliers & (attempt >= ROUNDS // 2)  # so that the rounds cannot cycle
        found = conditioned.contradicted | stay_out
        if (found == outliers).all() or attempt == ROUNDS - 1:
            break
        sample = sample_rows(data)
        if (found != outliers)[sample].any() and not found[sample].all():
            hyperparameters, _ = learn(data, found)
        outliers = found
    return conditioned, outliers


def _unheard_outliers(market: Market, data: TrainingSet, posterior: Posterior) -> Ints:
    """A quote too deep in the money to train on may still be far from the model, and must then not bind it."""
    unheard = market.observations.with_vol
    unheard = unheard.take(~np.isin(unheard.rows, data.quotes.rows) & (unheard.low > 0))
    if not len(unheard):
        return unheard.rows
    return unheard.rows[np.log(unheard.low / posterior.vol(unheard.k, unheard.expiry)) > FAR_FROM_THE_MODEL]


def fit_mtgp(problem: Problem) -> Estimate:
    market, coverage = problem.market, problem.market.observations.coverage
    if (expected := _forecast(problem, market.observations.with_vol)) and isinstance(problem.prior, SameName):
        coverage = coverage.union(expected.moved.placed(problem.prior.coverage))
    if (last := problem.last_pass) and last.coverage and not np.array_equal(last.coverage.expiries, coverage.expiries):
        problem = replace(problem, last_pass=None)
    data, carry = _training_set(problem, coverage, expected)
    mistaken = np.isin(data.quotes.rows, expected.mistaken if expected else ())
    conditioned, outliers = _without_outliers(data, mistaken, problem.last_pass)
    posterior, quotes, sabr = conditioned.posterior, data.quotes, data.field.sabr
    events = (
        expected.events if expected and _carries_events(problem) else findings.events(conditioned, coverage.expiries)
    )
    details = findings.details(posterior, events, market.chain.timeline, coverage.expiries)
    is_on_bound = np.abs(details["sabr"]["rho"]).max() > RHO_NEAR_BOUND
    notes = ["The SABR source's rho is at its bound, so it guides the wings poorly."] if is_on_bound else []
    decrements = {"SABR's parameters": sabr.decrement, "the hyperparameters": posterior.hyperparameters.decrement}
    predicted = quotes.vol * np.exp(-conditioned.left_out_miss)
    return Estimate(
        vol=posterior.vol,
        log_vol_std=conditioned.error_std,
        details=details,
        notes=notes + (expected.notes if expected else []),
        sabr_vol=sabr.vol,
        posterior=posterior,
        tabulate=conditioned.tabulate,
        revision=findings.carry_revision(conditioned, data, carry),
        events=events,
        left_out=LeftOut(quotes.rows, predicted, predicted * conditioned.left_out_std),
        expiries=data.times,
        coverage=coverage,
        clock=posterior.clock,
        outliers=np.append(quotes.rows[outliers], _unheard_outliers(market, data, posterior)),
        unconverged=[name for name, decrement in decrements.items() if decrement > LARGEST_DECREMENT],
    )
