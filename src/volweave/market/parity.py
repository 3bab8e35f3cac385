"""One smooth rate curve and a forward for each expiry, from put-call parity: C - P = D (F - K)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volweave.market.curves import ZeroCurve
from volweave.numerics.arrays import Bools, Floats, Ints, group_median, runs
from volweave.quotes.chain import Quotes
from volweave.quotes.screening import strike_key

RATE_KNOTS = np.array([0.0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 100])
RATE_PRIOR_STD = 0.06  # of the shortest rate, about zero
RATE_DRIFT_STD = 0.008  # of the change from one knot to the next
MID_NOISE = 0.3  # of the pair's half-spread
NEAREST = 7  # pairs that give an expiry's first forward
RATE_ERRORS = (0.1, 0.03, 0.01, 3e-3, 1e-3, 0, 0, 0)  # shrinks pass by pass, so that stale pairs drop out gradually


@dataclass(frozen=True, eq=False)
class Pairs:
    """Strikes with both a call and a put, sorted by expiry and then by the straddle's price."""

    call: Ints  # rows of the quotes
    put: Ints
    expiries: Floats  # those that have a pair
    group: Ints  # into `expiries`
    rank: Ints  # 0 for the cheapest straddle of its expiry, which is nearest the money
    strike: Floats
    gap: Floats  # C - P
    half_spread: Floats

    def take(self, which: Bools) -> "Pairs":
        return replace(self, **{name: values[which] for name, values in vars(self).items() if name != "expiries"})


class Parity(NamedTuple):
    forwards: Floats
    zero: ZeroCurve
    rate_std: float  # at the last expiry
    within_spreads: float  # the share of pairs that agree with the result


def find_pairs(quotes: Quotes, in_use: Bools) -> Pairs:
    mid, key = quotes.mid, strike_key(quotes.strike)
    (rows,) = np.nonzero(in_use & np.isfinite(mid))
    rows = rows[np.lexsort((quotes.sign[rows], key[rows], quotes.expiry[rows]))]
    put, call = rows[:-1], rows[1:]
    matched = (key[put] == key[call]) & (quotes.expiry[put] == quotes.expiry[call]) & (np.diff(quotes.sign[rows]) > 0)
    put, call = put[matched], call[matched]
    order = np.lexsort((mid[call] + mid[put], quotes.expiry[call]))
    put, call = put[order], call[order]
    expiries, counts = np.unique(quotes.expiry[call], return_counts=True)
    half = np.nan_to_num(quotes.ask - quotes.bid) / 2
    return Pairs(call, put, expiries, *runs(counts), quotes.strike[call], mid[call] - mid[put], half[call] + half[put])


def _noise(pairs: Pairs) -> Floats:
    """A locked market, or a bare price, is no more certain than a typical tight one."""
    spreads = pairs.half_spread[pairs.half_spread > 0]
    floor = np.quantile(spreads, 0.1) if len(spreads) else 0.0
    return MID_NOISE * np.maximum(pairs.half_spread, floor) + 1e-7 * np.median(pairs.strike)


def solve_parity(
    pairs: Pairs, given: ZeroCurve | None, start: ZeroCurve | None = None, gap_by_rate: Floats | None = None
) -> Parity:
    """Robust Gauss-Newton on the rates, with each expiry's forward eliminated.

    `gap_by_rate` is how the gaps themselves depend on the rate about `start`, as de-Americanised ones do.
    """
    groups, group, years = len(pairs.expiries), pairs.group, pairs.expiries[pairs.group]
    knots = RATE_KNOTS[: np.searchsorted(RATE_KNOTS, pairs.expiries[-1]) + 1]
    basis = np.array([np.interp(pairs.expiries, knots, unit) for unit in np.eye(len(knots))]).T
    steps = (
        np.diff(np.eye(len(knots)), axis=0, prepend=0)
        / np.r_[RATE_PRIOR_STD, [RATE_DRIFT_STD] * (len(knots) - 1)][:, None]
    )
    zero = given or ZeroCurve(knots, np.zeros(len(knots)) if start is None else start.rate(knots))
    first_rate, noise, near = zero.rate(years), _noise(pairs), pairs.rank < NEAREST
    drift = np.zeros(len(group)) if gap_by_rate is None else gap_by_rate
    forwards = group_median((pairs.strike + pairs.gap / zero.discount(years))[near], group[near], groups)
    covariance = np.zeros((len(knots), len(knots)))

    def total(values: Floats) -> Floats:
        return np.bincount(group, values, groups).astype(float)

    for rate_error in RATE_ERRORS:
        discount, distance = zero.discount(pairs.expiries), forwards[group] - pairs.strike
        miss = pairs.gap + drift * (zero.rate(years) - first_rate) - discount[group] * distance
        std = noise + rate_error * years * np.abs(distance)
        std = std * max(1.0, 1.48 * np.median(np.abs(miss) / std))
        weight = 1 / (std**2 * (1 + (miss / (3 * std)) ** 2) ** 2)
        by_rate = years * discount[group] * distance + drift
        mean_miss, mean_by_rate = total(weight * miss) / total(weight), total(weight * by_rate) / total(weight)
        if given is None:
            centred = by_rate - mean_by_rate[group]
            covariance = np.linalg.inv(basis.T * total(weight * centred**2) @ basis + steps.T @ steps)
            step = -covariance @ (total(weight * centred * miss) @ basis + steps.T @ steps @ zero.rates)
            step = np.clip(step, -0.1, 0.1)
            zero, mean_miss = ZeroCurve(knots, zero.rates + step), mean_miss + mean_by_rate * (basis @ step)
        forwards = forwards + mean_miss / discount
    agree = np.abs(miss) <= np.maximum(pairs.half_spread, 3 * noise + 2e-5 * pairs.strike)
    return Parity(forwards, zero, float(np.sqrt(basis[-1] @ covariance @ basis[-1])), float(agree.mean()))
