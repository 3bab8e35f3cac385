"""Calls and puts of one strike, and the first forwards that they give by put-call parity: C - P = D (F - K)."""

from dataclasses import dataclass

import numpy as np

from volweave.market.vols import price_tick
from volweave.numerics.arrays import Bools, Floats, Ints, runs
from volweave.quotes.chain import Quotes
from volweave.quotes.screening import strike_key

VOTERS = 12  # the pairs of each expiry that are nearest the money
STALE_SHARE, STALE_RANGE = 0.1, 0.1  # of pairs, and how far in ln F a stale one strays
FIRST_RATE_ERROR = 0.03
UNUSUAL_RATE = 0.06  # from the usual one
LINE_ERROR = (0.002, 0.015)  # of ln F about a straight line in time: at once, and a year
SLOPE_ERROR = 0.05  # of that line from the rate, with Cauchy's tails
MOST_ANCHORS = 24
EXACT_PRICE = 1e-6  # relative; no price is believed more closely


def price_half_spreads(quotes: Quotes) -> Floats:
    """A locked market, or a bare price, is no more certain than a typical tight one, or than its rounding."""
    half = np.nan_to_num(quotes.ask - quotes.bid) / 2
    floor = np.quantile(half[half > 0], 0.1) if (half > 0).any() else price_tick(quotes.price) / 2
    return np.maximum(half, floor) + EXACT_PRICE * quotes.mid


@dataclass(frozen=True, eq=False)
class Pairs:
    call: Ints  # rows of the quotes
    put: Ints
    slot: Ints  # among the expiries

    @classmethod
    def of(cls, quotes: Quotes, in_use: Bools, expiries: Floats) -> Pairs:
        key, (rows,) = strike_key(quotes.strike), np.nonzero(in_use & np.isfinite(quotes.mid))
        rows = rows[np.lexsort((quotes.sign[rows], key[rows], quotes.expiry[rows]))]
        put, call = rows[:-1], rows[1:]
        match = (key[put] == key[call]) & (quotes.expiry[put] == quotes.expiry[call]) & (np.diff(quotes.sign[rows]) > 0)
        return cls(call[match], put[match], np.searchsorted(expiries, quotes.expiry[call[match]]))

    def __len__(self) -> int:
        return len(self.slot)

    def take(self, which: Ints | Bools) -> Pairs:
        return Pairs(self.call[which], self.put[which], self.slot[which])

    def nearest(self, distance: Floats, count: int, *, spread_out: bool = False) -> Pairs:
        """So many of each expiry, in order of expiry. With `spread_out`, they reach half way down a long ladder."""
        counts = np.bincount(self.slot)
        slot, rank = runs(counts)
        rank, skipped = np.divmod(rank, np.maximum(counts // (2 * count), 1)[slot] if spread_out else 1)
        return self.take(np.lexsort((distance, self.slot))[(skipped == 0) & (rank < count)])


def first_rate(quotes: Quotes, pairs: Pairs, usual: float) -> float:
    """Where the search starts: at the usual rate, unless parity's slope in strike plainly shows another."""
    counts, half = np.bincount(pairs.slot), price_half_spreads(quotes)
    (lower,) = np.nonzero(runs(counts)[1] < (counts // 2)[pairs.slot])
    upper, gap = lower + (counts[pairs.slot[lower]] + 1) // 2, quotes.mid[pairs.call] - quotes.mid[pairs.put]
    strike, years, error = quotes.strike[pairs.call], quotes.expiry[pairs.call], half[pairs.call] + half[pairs.put]
    lower, upper = (ends[gap[lower] > gap[upper]] for ends in (lower, upper))
    if not len(lower):
        return usual
    rates = -np.log((gap[lower] - gap[upper]) / (strike[upper] - strike[lower])) / years[lower]
    errors = (error[lower] + error[upper]) / (gap[lower] - gap[upper]) / years[lower]
    is_sharp = errors <= 3 * np.quantile(errors, 0.2)
    rate = float(np.median(rates[is_sharp]))
    scatter = np.median((np.abs(rates - rate) + errors / 2)[is_sharp])
    return rate if abs(rate - usual) > max(UNUSUAL_RATE, 2 * scatter) and abs(rate) < 1 else usual


def _cauchy_cost(miss: Floats, scale: Floats | float) -> Floats:
    return np.log1p((miss / scale) ** 2)


def _consensus(
    quotes: Quotes, half: Floats, pairs: Pairs, expiries: Floats, discounts: Floats, line: Floats | None
) -> tuple[Floats, Floats]:
    """Each expiry's likeliest ln F and its error, given that some pairs are stale. NaN where it has no pair."""
    strike, years, discount = quotes.strike[pairs.call], expiries[pairs.slot], discounts[pairs.slot]
    gap = (quotes.mid[pairs.call] - quotes.mid[pairs.put]) / discount
    forward = np.maximum(strike + gap, 1e-3 * strike)
    premium = 0.01 * np.sqrt(years) * (quotes.mid[pairs.call] + quotes.mid[pairs.put]) * quotes.american[pairs.call]
    error = (half[pairs.call] + half[pairs.put]) / (2 * discount) + FIRST_RATE_ERROR * years * np.abs(gap) + premium
    votes, errors = np.full((2, len(expiries), VOTERS + 1), np.nan)
    place = runs(np.bincount(pairs.slot))
    votes[place], errors[place] = np.log(forward), error / forward
    candidates, costs = votes.copy(), np.zeros(votes.shape)
    if line is not None:
        candidates[:, -1] = np.where(np.isnan(votes[:, 0]), np.nan, line)
        costs += 1.5 * _cauchy_cost(candidates - line[:, None], (LINE_ERROR[0] + LINE_ERROR[1] * expiries)[:, None])
    miss = candidates[:, :, None] - votes[:, None]
    fresh = np.exp(-np.minimum((miss / errors[:, None]) ** 2, 200) / 2) / errors[:, None]
    costs -= np.nansum(np.log((1 - STALE_SHARE) * fresh + STALE_SHARE / STALE_RANGE), axis=2)
    best = np.arange(len(expiries)), np.where(np.isnan(candidates), np.inf, costs).argmin(axis=1)
    return candidates[best], np.fmin.reduce(np.hypot(errors, votes - candidates[best][:, None]), axis=1)


def _line(years: Floats, log_forwards: Floats, errors: Floats, slope: float, at: Floats) -> Floats:
    """The straight line that most of these forwards agree with. It passes through one or two of them."""
    few = np.unique(np.linspace(0, len(years) - 1, MOST_ANCHORS).round().astype(int))
    years, log_forwards, errors = years[few], log_forwards[few], errors[few]
    apart = np.subtract.outer(years, years)
    slopes = np.where(apart == 0, slope, np.subtract.outer(log_forwards, log_forwards) / (apart + (apart == 0)))
    levels = (log_forwards - slopes * years).ravel()
    misses = levels[:, None] + np.outer(slopes, years) - log_forwards
    costs = _cauchy_cost(misses, np.hypot(errors, LINE_ERROR[0] + LINE_ERROR[1] * years)).sum(axis=1)
    best = np.argmin(costs + _cauchy_cost(slopes.ravel() - slope, SLOPE_ERROR))
    return levels[best] + slopes.ravel()[best] * at


def first_forwards(
    quotes: Quotes, pairs: Pairs, expiries: Floats, discounts: Floats, spot: float | None, slope: float
) -> Floats:
    """ln F at time zero and at each expiry, from which the carry's estimate starts. `slope` is its expected growth.

    The pairs vote twice: first alone, and then knowing the trend that the spot and the other expiries agree on.
    """
    half, times = price_half_spreads(quotes), np.append(0.0, expiries)
    cheapest = pairs.nearest(quotes.mid[pairs.call] + quotes.mid[pairs.put], VOTERS)
    votes, errors = _consensus(quotes, half, cheapest, expiries, discounts, None)
    votes, errors = np.append(np.log(spot or np.nan), votes), np.append(0.0, errors)
    has_vote = np.isfinite(votes)
    line = _line(times[has_vote], votes[has_vote], errors[has_vote], slope, times)
    distance = np.abs(np.log(quotes.strike[pairs.call]) - line[1:][pairs.slot])
    votes, _ = _consensus(quotes, half, pairs.nearest(distance, VOTERS), expiries, discounts, line[1:])
    has_vote = np.isfinite(votes)
    return line + np.interp(times, expiries[has_vote], (votes - line[1:])[has_vote])
