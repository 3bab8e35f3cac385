"""The most probable carry, by Gauss-Newton steps under a heavy-tailed loss.

Each step reduces the probes to a few rows of a linear model, and solves it under every regime of the prior. The
regime with the most evidence gives the step, and all the plausible ones give the covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, lapack

from volweave.gp.mixture import Mixture, Rows
from volweave.market.american import ROUGH_STEPS, STEPS
from volweave.market.carry.prior import BorrowRegime, CarryPrior, Regime
from volweave.market.carry.probes import ENOUGH_PAIRS, Misses, Probes
from volweave.market.carry.state import CHANNELS, CarryState, Derivatives
from volweave.numerics.arrays import Floats, qr_triangle, runs

MOST_STEPS = 25
STEPS_A_JACOBIAN = 3  # where it takes lattices
SETTLED = 0.2  # the length of a last step, in posterior standard deviations
OUTLIER_SCALE = 3.0  # standard deviations at which a probe has a quarter of its weight
# An error in the rate is allowed for at first, and less at each step, so that stale probes drop out gradually.
SLACKS = 0.03, 0.002
SLOWER_SLACKS = 0.03, 0.0045, 0.0007  # ex-dates, and a carry with no pairs, take longer to settle
COMMON = 4  # of the errors that an expiry's probes share, so many are partly shared by all expiries too
OWN_SHARE = 0.3  # of an error that an expiry's probes share, which each also has alone
LARGEST_DIVIDEND = 0.08  # of the spot
LONGEST_STEP = 0.7  # in ln F or ln D
ENOUGH_TO_MEASURE = 10  # pairs beyond the parameters, for their misses to show the noise
CLEAN_MISS, CLEAN_SHARE = 0.3, 0.85  # the median miss in half-spreads, and the share of pairs within their spreads
STATED_ERROR = 1e-7  # of a stated ln F
MANY_EXPIRIES = 64  # with more, the prior adds little, so only its widest regimes are tried


class Hypothesis(NamedTuple):
    spot: Regime
    borrow: BorrowRegime
    rate: Regime


@dataclass(frozen=True, eq=False)
class CarryProblem:
    prior: CarryPrior
    log_spot: float  # stated, or guessed
    spot_regimes: tuple[Regime, ...]
    rate_regimes: tuple[Regime, ...]
    borrow_regimes: tuple[BorrowRegime, ...]
    stated_log_forwards: Floats  # NaN where there is none
    lone_discount: float = 1.0
    has_unplaced_dividends: bool = False  # so that a drop in the forwards may be a dividend, on any day of its gap
    borrow: Floats | float = 0.0  # accrued, as an earlier surface had it; the regimes are then of its change
    known_factor: Floats | None = None  # of that surface's errors in all the parameters

    def rate_factor(self, state: CarryState, regime: Regime) -> Floats:
        """A random walk along the knots, which wanders less about a curve that is known better."""
        size, drift = (
            len(state.rate_shifts),
            self.prior.rate_drift * min(regime.std / self.prior.rate_regimes[0].std, 2),
        )
        return np.tri(size) * np.append(regime.std, np.full(size - 1, drift))

    def _dividend_factor(self, state: CarryState) -> Floats:
        schedule, count = state.schedule, len(state.amounts)
        amounts = np.tri(count) * schedule.amount * np.where(np.arange(count), self.prior.dividend_drift, 0.5)
        # The dates share their error, but for the jitter of each.
        jitter = np.minimum(schedule.jitter, schedule.time_stds)
        shared = np.sqrt(schedule.time_stds**2 - jitter**2)
        dates = np.linalg.cholesky(np.outer(shared, shared) + np.diag(jitter**2 + 1e-12))
        return block_diag(amounts, dates) if count else np.empty((0, 0))

    def hypotheses(self, state: CarryState) -> tuple[list[Hypothesis], Mixture]:
        """With the prior on the parameters that they make."""
        years, spans = state.expiries, state.spans
        regimes = self.spot_regimes, self.borrow_regimes, self.rate_regimes
        if len(years) > MANY_EXPIRIES and self.known_factor is None:
            count = 2 if len(years) < 4 * MANY_EXPIRIES else 1
            regimes = self.spot_regimes[-count:], self.borrow_regimes[-count:], self.rate_regimes[-1:]
        hypotheses = list(map(Hypothesis._make, product(*regimes)))
        borrows, size = {regime: regime.factor(years) for regime in regimes[1]}, len(state.vector)
        rates = {regime: self.rate_factor(state, regime) for regime in regimes[2]}
        means, factors = np.zeros((len(hypotheses), size)), np.zeros((len(hypotheses), size, size))
        means[:, 0], means[:, spans["amounts"]], means[:, spans["dates"]] = (
            self.log_spot,
            state.schedule.amount,
            state.schedule.times,
        )
        factors[:, spans["amounts"].start :, spans["amounts"].start :] = self._dividend_factor(state)
        for mean, factor, (spot, borrow, rate) in zip(means, factors, hypotheses, strict=True):
            mean[spans["borrow"]], factor[0, 0] = self.borrow + borrow.accrued(years), spot.std
            factor[spans["borrow"], spans["borrow"]], factor[spans["rates"], spans["rates"]] = (
                borrows[borrow],
                rates[rate],
            )
        if self.known_factor is not None:
            known = np.broadcast_to(self.known_factor, (len(factors), *self.known_factor.shape))
            factors = qr_triangle(np.concatenate([factors, known], axis=2).mT).mT
        log_weights = np.log([[regime.weight for regime in hypothesis] for hypothesis in hypotheses]).sum(axis=1)
        return hypotheses, Mixture(log_weights, means, factors, list(range(len(hypotheses))))


@dataclass(frozen=True, eq=False)
class Solution:
    state: CarryState
    hypothesis: Hypothesis
    posterior: Mixture
    rows: Rows
    probes: Probes
    derivatives: Derivatives
    misses: Misses
    log_evidence: float
    converged: bool

    @property
    def allowed_misses(self) -> Floats:
        """Of each probe, for it to be within its spreads."""
        return 1.4 * self.misses.half_spread + 2e-5 * self.probes.legs.strike[: len(self.probes)]

    @property
    def within_spreads(self) -> float:
        """The share of the pairs that the carry explains."""
        is_explained = (np.abs(self.misses.miss) <= self.allowed_misses)[self.probes.has_twin]
        return float(is_explained.mean()) if len(is_explained) else 0.0

    @property
    def is_within_noise(self) -> bool:
        """Whether the pairs need no better account."""
        misses = np.abs(self.misses.miss / self.misses.half_spread)[self.probes.has_twin]
        return not len(misses) or bool(np.median(misses) < CLEAN_MISS and self.within_spreads > CLEAN_SHARE)


def _bends(probes: Probes, misses: Misses) -> Floats:
    """How far each pair's miss lies off the line through its neighbours', in their half-spreads."""
    (pairs,) = np.nonzero(probes.has_twin)
    pairs = pairs[np.lexsort((probes.legs.strike[pairs], probes.slot[pairs]))]
    triples = np.array([pairs[:-2], pairs[1:-1], pairs[2:]])[:, probes.slot[pairs[:-2]] == probes.slot[pairs[2:]]]
    below, at, above = probes.legs.strike[triples]
    weights = np.array([at - above, above - below, below - at])
    bends = (weights * probes.legs.sign[triples] * misses.miss[triples]).sum(axis=0)
    return bends / np.maximum(np.linalg.norm(weights * misses.half_spread[triples], axis=0), 1e-300)


def _noise_scale(probes: Probes, misses: Misses, prior: CarryPrior) -> float:
    """Of a mid's error, in half-spreads. European parity is a line, so its bends show noise whatever the carry."""
    count = int(probes.has_twin.sum())
    spare = count - len(np.unique(probes.slot[probes.has_twin])) - 1
    if spare < 1:
        return prior.mid_noise
    bends = np.empty(0) if probes.legs.american.any() else _bends(probes, misses)
    errors = bends if len(bends) else (misses.miss / misses.half_spread)[probes.has_twin] * np.sqrt(count / spare)
    least = prior.least_mid_noise if spare >= ENOUGH_TO_MEASURE else prior.mid_noise
    return max(1.48 * float(np.median(np.abs(errors))), least)


def largest_drops(state: CarryState) -> Floats:
    """The most that the borrow takes from ln F within one gap, up to each expiry."""
    return np.maximum.accumulate(np.diff(state.borrow, prepend=0).clip(0, LARGEST_DIVIDEND))


def _errors(
    problem: CarryProblem, probes: Probes, misses: Misses, state: CarryState, slack: float
) -> tuple[Floats, Floats]:
    """Each probe's own noise, and a column for each error that the probes of an expiry share."""
    prior, sign = problem.prior, probes.legs.sign[: len(probes)]
    bias, premium_error = prior.shared_mid_error * misses.half_spread, prior.premium_error * misses.premium * (sign < 0)
    dividend = np.maximum(largest_drops(state) - prior.least_dividend, 0)[probes.slot] * problem.has_unplaced_dividends
    kept = prior.unplaced_premium * dividend
    unsettled = misses.premium + (state.inferred_paid * np.exp(state.log_spot))[probes.slot]
    allowance = slack * (state.expiries[probes.slot] * probes.prices[: len(probes)] + 10 * unsettled)
    unshared = OWN_SHARE * np.array([misses.vol_error, premium_error, kept * np.exp(state.log_spot)])
    own = np.vstack([_noise_scale(probes, misses, prior) * misses.half_spread, allowance, unshared])
    shared = [bias * (sign > 0), bias * (sign < 0), misses.vol_error, premium_error, kept * misses.by_call_premium]
    return np.linalg.norm(own, axis=0), np.column_stack(shared)


def _widening(problem: CarryProblem, probes: Probes, squares: Floats) -> Floats:
    """Of each probe's errors, given the squares of the misses over those errors."""
    widening = np.where(probes.has_twin, 1.0, problem.lone_discount)
    if (lone := ~probes.has_twin).sum() >= ENOUGH_TO_MEASURE:
        # Where many quotes in the money are old, the rest are no safer for happening to agree.
        widening[lone] *= max(np.quantile(np.sqrt(squares[lone]), problem.prior.stale_quantile), 1)
    return widening


def _typical_square(probes: Probes, squares: Floats) -> float:
    """If most pairs are missed, the carry is wrong and they are not stale. A few need the other probes to agree."""
    if not (count := probes.has_twin.sum()):
        return 0.0
    of_pairs = float(np.median(squares[probes.has_twin]))
    return of_pairs if count >= ENOUGH_PAIRS else min(of_pairs, float(np.median(squares)))


def _joined(blocks: Floats, state: CarryState) -> Floats:
    """Rows over the common errors, the parameters and the data, from each expiry's rows over its channels.

    Only one row of an expiry need hold its own borrow. The others hold just the few columns that all expiries share.
    """
    count, width = len(blocks), COMMON + len(state.vector) + 1
    channels, by_channel = state.channels, blocks[:, :, COMMON:-1]
    is_shared = np.concatenate([np.ones(COMMON, bool), channels.is_shared, [True]])
    own, by_shared = np.vecdot(by_channel, channels.own[:, None]), by_channel @ channels.shared
    shared = np.concatenate([blocks[:, :, :COMMON], by_shared, blocks[:, :, -1:]], axis=2)
    sizes = np.linalg.norm(own, axis=1)
    along = own / np.maximum(sizes, 1e-300)[:, None]
    heads = along[:, None] @ shared
    others = qr_triangle(np.vstack([*(shared - along[:, :, None] * heads), np.eye(COMMON, shared.shape[2])]))
    rows = np.zeros((count + len(others), width))
    rows[:, is_shared], rows[np.arange(count), ~is_shared] = np.vstack([heads[:, 0], others]), sizes
    return rows[rows.any(axis=1)]


def _without_common(rows: Floats) -> tuple[Floats, Floats]:
    """The rows that remain once the common errors are integrated out, and the diagonal of those errors' triangle."""
    reflectors, scales, *_ = lapack.dgeqrf(rows[:, :COMMON])
    reflected, *_ = lapack.dormqr("L", "T", reflectors, scales, rows[:, COMMON:], rows.shape[1])
    return reflected[COMMON:], reflectors.diagonal()


def _evidence(problem: CarryProblem, probes: Probes, misses: Misses, state: CarryState, slack: float) -> Rows:
    """The shared errors are integrated out, by a QR factorisation for each expiry and then one of the common errors."""
    noise, shared = _errors(problem, probes, misses, state, slack)
    squares = misses.miss**2 / (noise**2 + np.vecdot(shared, shared))
    scale = max(OUTLIER_SCALE**2, _typical_square(probes, squares))
    belief = 1 / (1 + squares / scale)
    # Only after the beliefs, or the stale probes would widen their own errors until they were believed.
    widening = _widening(problem, probes, squares)
    noise, shared = noise * widening, shared * widening[:, None]
    counts, extra = np.bincount(probes.slot, minlength=len(state.expiries)), shared.shape[1]
    common = problem.prior.common_share * shared[:, :COMMON]
    columns = np.column_stack([shared, common, misses.by_channel, misses.miss])
    blocks = np.zeros((len(counts), max(counts.max(), columns.shape[1]) + extra, columns.shape[1]))
    blocks[runs(counts)], blocks[:, -extra:, :extra] = (belief / noise)[:, None] * columns, np.eye(extra)
    triangles = qr_triangle(blocks)
    misstated = problem.stated_log_forwards - state.log_forwards
    stated = np.zeros((len(counts), COMMON + CHANNELS + 1))
    stated[:, COMMON], stated[:, -1] = np.isfinite(misstated) / STATED_ERROR, np.nan_to_num(misstated) / STATED_ERROR
    rows, diagonal = _without_common(
        _joined(np.concatenate([stated[:, None], triangles[:, extra:, extra:]], axis=1), state)
    )
    volumes = np.append(triangles.diagonal(0, 1, 2)[:, :extra], diagonal)
    cost = np.log(noise).sum() + np.log(np.abs(volumes)).sum()
    cost += scale / 2 * np.square(1 - belief).sum()  # which makes the loss Geman and McClure's
    return Rows(rows[:, :-1], rows[:, -1], float(cost))


def solve(
    problem: CarryProblem, probes: Probes, state: CarryState, slacks: Sequence[float] = (), near: Solution | None = None
) -> Solution:
    """`near` is another solution for these probes at this state, whose derivatives then serve for the first step."""
    hypotheses, prior = problem.hypotheses(state)
    derivatives = near.derivatives if near else state.derivatives(probes.legs, probes.total_vols)
    for attempt in range(MOST_STEPS):
        slack = slacks[attempt] if attempt < len(slacks) and len(probes) else 0.0
        if attempt and (attempt % STEPS_A_JACOBIAN == 0 or not probes.legs.american.any()):
            derivatives = state.derivatives(probes.legs, probes.total_vols)
        premiums = state.premiums(probes.legs, probes.total_vols, ROUGH_STEPS if slack else STEPS // 2)
        misses, probes = probes.misses(state, derivatives, premiums), probes.at_twins_vols(state, premiums)
        rows = _evidence(problem, probes, misses, state, slack)
        posterior = prior.given(rows, state.vector)
        best = int(posterior.log_weights.argmax())
        step = posterior.means[best] - state.vector
        # Regimes or weights may alternate for ever, so later steps are damped.
        share = min(
            1.0 if attempt < MOST_STEPS // 3 else 0.5,
            LONGEST_STEP / max(np.abs(state.channels.times(step[:, None], slice(2))).max(), 1e-9),
        )
        state, before = state.moved(share * step), state.vector
        length = float(np.sqrt(np.mean(np.square(np.append(rows.design @ (state.vector - before), 0)))))
        if length < SETTLED and not slack:
            break
    rows = rows._replace(data=rows.data - rows.design @ (state.vector - before))
    state = state.through(problem.stated_log_forwards)
    log_evidence = posterior.log_total - rows.cost
    hypothesis = hypotheses[posterior.labels[best]]
    return Solution(state, hypothesis, posterior, rows, probes, derivatives, misses, log_evidence, length < 5 * SETTLED)
