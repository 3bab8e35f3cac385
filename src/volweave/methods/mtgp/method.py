"""The default method from end to end: clock, source, posterior, and an account of them."""

from typing import Any

import numpy as np

from volweave.market.clock import clock_parts
from volweave.market.curves import HORIZON
from volweave.methods.estimate import Estimate, Problem
from volweave.methods.mtgp.model import Posterior, fit_posterior
from volweave.methods.mtgp.prior import rolled_forward, with_earlier_expiries
from volweave.numerics.arrays import Floats, group_median
from volweave.sabr.pooled import fit_pooled

# Held-out errors have heavier tails than the posterior, which also treats its hyperparameters as known.
BAND_FACTOR = 1.15
SHARED_MID_ERROR = 0.1  # of the half-spread: how far all the mids near a point may lean together
WING_FACTOR = 0.45  # more again, beyond the quoted strikes
RHO_NEAR_BOUND = 0.97
LARGEST_DECREMENT = 2.0  # in log probability: a search that ends with more to gain is two deviations short


def _details(posterior: Posterior, problem: Problem, expiries: Floats) -> dict[str, Any]:
    source, best, timeline = posterior.field.source, posterior.hyperparameters, problem.market.chain.timeline
    weights, events = posterior.clock_weights, source.parts.events
    sabr = source.term_structure(expiries)
    details = {
        "transfer_weights": dict(zip(("sabr", "prior"), best.weights.tolist(), strict=False)),
        "task_correlation": best.tasks.correlation.tolist(),
        "amplitudes": dict(
            zip((*posterior.field.terms, "spread", "floor"), np.sqrt(best.variances).tolist(), strict=True)
        ),
        "sabr": {"beta": 1.0, "expiry": expiries.tolist()} | {name: values.tolist() for name, values in sabr.items()},
    }
    if source.parts.has_closed_days:
        details["closed_day_weight"] = float(weights[0])
    if len(events):
        # The variance rate is read at the first expiry after each event, which is what prices it.
        after = expiries[np.searchsorted(expiries[:-1], events - 1e-9)]
        rates = posterior.vol(np.zeros(len(events)), after) ** 2 * after / posterior.clock(after)
        moves = np.sqrt(rates * weights[-len(events) :])
        details["events"] = [
            {"when": timeline.label(t), "move": move} for t, move in zip(events, moves.tolist(), strict=True)
        ]
    return details


def fit_mtgp(problem: Problem) -> Estimate:
    quotes = problem.market.observations.with_vol
    expiries, prior = quotes.coverage.expiries, None
    if problem.prior is not None:
        expiries, prior = with_earlier_expiries(problem.prior, expiries), rolled_forward(problem.prior, quotes)
    source = fit_pooled(
        quotes,
        clock_parts(
            problem.market.chain.timeline, expiries, problem.events[problem.events <= expiries[-1] + 1e-9], HORIZON
        ),
    )
    posterior, is_out = fit_posterior(quotes, expiries, source, prior)
    details = _details(posterior, problem, quotes.coverage.expiries)
    is_on_bound = np.abs(details["sabr"]["rho"]).max() > RHO_NEAR_BOUND
    decrements = {"SABR's parameters": source.decrement, "the hyperparameters": posterior.decrement}

    quoted, slot = np.unique(quotes.expiry, return_inverse=True)
    spreads = group_median(quotes.half_spread / quotes.vol, slot, len(quoted))

    def source_vol(k: Floats, years: Floats) -> Floats:
        return np.exp(source.at(k, *np.unique(years, return_inverse=True)).log_vol)

    def relative_sd(k: Floats, years: Floats) -> Floats:
        lowest, highest = quotes.coverage.at(years)
        beyond = np.maximum(np.maximum(lowest - k, k - highest), 0) / (np.median(quotes.vol) * np.sqrt(years))
        sd = (BAND_FACTOR + WING_FACTOR * np.tanh(2 * beyond)) * posterior.relative_sd(k, years)
        return np.hypot(sd, SHARED_MID_ERROR * np.interp(years, quoted, spreads))

    return Estimate(
        vol=posterior.vol,
        relative_sd=relative_sd,
        details=details,
        notes=["The SABR source's rho is at its bound, so it guides the wings poorly."] if is_on_bound else [],
        source=source_vol,
        expiries=expiries,
        clock=posterior.clock,
        outliers=quotes.rows[is_out],
        unconverged=[name for name, decrement in decrements.items() if decrement > LARGEST_DECREMENT],
    )
