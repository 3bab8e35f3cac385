"""How surfaces move, from the misses of the forecast that each snapshot of a name makes of the next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from volweave.fitting.result import Fit
from volweave.market.observations import Observations
from volweave.models.mtgp.forecast import forecast
from volweave.models.mtgp.shape_prior import MovePrior, ShapePrior
from volweave.moving.carry import expected_spot
from volweave.moving.earlier import as_earlier, elapsed_since
from volweave.numerics.arrays import Floats
from volweave.surface.moved import atm_variance

TERMS = ("level", "smile", "local")
PLACES, EXPIRIES = np.array([-1.6, -0.8, 0.0, 0.6, 1.2]), 6  # in total vols, at each of so many expiries
SHORTEST, LONGEST_STEP = 1.5 / 365, 8 / 365
FREEDOM = 5  # of the Student-t law of a move
PRIOR_STD = 0.05  # of the logarithm of each size, and of the stickiness; it weighs about as much as 20 moves
LEAST_NOISE = 1e-3  # of ln vol


class Move(NamedTuple):
    """In ln vol, at a few points."""

    miss: Floats  # of the forecast
    by_stickiness: Floats  # of the forecast
    grams: Floats  # the covariance of each term, and last that of the errors of the two fits


def observed_move(before: Fit, after: Fit, shape: ShapePrior) -> Move | None:
    """None if they are far apart, share few expiries, or have an event between them."""
    was, now = before.surface, after.surface
    if was.timeline.as_of is None or now.timeline.as_of is None or was.curves.on_futures:
        return None
    elapsed, expiries = elapsed_since(was.timeline, now.timeline.as_of), now.coverage.expiries
    expiries = expiries[(expiries > SHORTEST) & (expiries < was.coverage.expiries[-1] - elapsed + 1e-6)]
    if not 0 < elapsed < LONGEST_STEP or len(expiries) < EXPIRIES or any(one.earliest < elapsed for one in was.events):
        return None
    years = expiries[np.linspace(0, len(expiries) - 1, EXPIRIES).round().astype(int)].repeat(len(PLACES))
    k = np.tile(PLACES, EXPIRIES) * np.sqrt(atm_variance(now.variance, years))
    earlier, prior = as_earlier(before, elapsed), shape.move
    spot_move = float(np.log(now.curves.implied_spot / expected_spot(was.curves, elapsed)))
    ahead, stickier = (
        forecast(earlier, spot_move, replace(shape, move=move), Observations.none(), None)
        for move in (prior, replace(prior, stickiness=prior.stickiness + 1))
    )

    def covariance(sizes: Floats) -> Floats:
        return replace(ahead.movement, prior=_resized(prior, sizes), alternatives=[]).covariance(k, years)

    errors, expected = covariance(np.zeros(len(TERMS))), ahead.moved(k, years)
    grams = [covariance(unit) - errors for unit in np.eye(len(TERMS))]
    grams.append(errors + after.covariance(k, years) + LEAST_NOISE**2 * np.eye(len(k)))
    return Move(
        np.log(now.variance(k, years) / expected) / 2, np.log(stickier.moved(k, years) / expected) / 2, np.array(grams)
    )


def _resized(prior: MovePrior, factors: Floats) -> MovePrior:
    level, smile, local = (
        replace(term, std=float(term.std * factor))
        for term, factor in zip((prior.level, prior.smile, prior.local), factors, strict=True)
    )
    return replace(prior, level=level, smile=smile, local=local)


def learn_moves(moves: list[Move], weights: Floats, start: MovePrior) -> MovePrior:
    """The most probable sizes and stickiness. The moves must have been observed under `start`."""
    if not moves:
        return start
    misses, slopes, grams = map(np.array, zip(*moves, strict=True))
    count = misses.shape[1]

    def cost(x: Floats) -> tuple[float, Floats]:
        """`x` is the logarithm of the factor on each gram's std, and then the change in stickiness."""
        variances, left = np.exp(2 * x[:-1]), misses - x[-1] * slopes
        covariance = np.einsum("j,mjab->mab", variances, grams)
        precision = np.linalg.inv(covariance)
        solved = np.einsum("mab,mb->ma", precision, left)
        squares = np.vecdot(left, solved)
        values = np.linalg.slogdet(covariance)[1] / 2 + (FREEDOM + count) / 2 * np.log1p(squares / FREEDOM)
        pulled = solved * ((FREEDOM + count) / (FREEDOM + squares))[:, None]
        by_covariance = weights[:, None, None] * (precision - pulled[:, :, None] * solved[:, None])
        by_sizes = variances * np.einsum("mab,mjab->j", by_covariance, grams)
        gradient = np.append(by_sizes, -weights @ np.vecdot(pulled, slopes))
        return weights @ values + x @ x / (2 * PRIOR_STD**2), gradient + x / PRIOR_STD**2

    x = minimize(cost, np.zeros(len(TERMS) + 2), jac=True, method="L-BFGS-B").x
    factors = np.exp(x[: len(TERMS)])
    return replace(_resized(start, factors), stickiness=float(start.stickiness + x[-1]))
