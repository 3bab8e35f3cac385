"""Earnings and other events that nobody declared.

An event is a sparse, positive excess of forward variance, and earnings recur each quarter in much the same size. So
they are steps in the total variance at the money, against a background whose pace varies smoothly and a little at
random.
"""

from dataclasses import replace

import numpy as np

from volweave.gp.evidence import whitener
from volweave.gp.kernels import Matern
from volweave.gp.recurring import DAY, FARTHEST, Background, Rhythm, Steps, StepSearch
from volweave.market.clock import ClockEvent, ClockParts, declared_event
from volweave.market.observations import Observations
from volweave.models.mtgp.forecast import SPREAD_ERROR, Forecast
from volweave.models.mtgp.sabr_source import SabrSource, fit_sabr_source
from volweave.models.mtgp.shape_prior import EventPrior
from volweave.numerics.arrays import Floats, chance_from, group_median, runs, slots_of

MOST_EXPIRIES = 64  # the nearest, which resolve events best
MOST_SEARCHES = 3
NEAREST_QUOTES = 5
LEAST_CHANCE = 0.4  # for an event to enter the clock
AFTER_DECLARED = 45 * DAY  # inferred earnings come at least this long after the last declared event
TIMING_LEVELS = (0.003, 0.1, 0.5, 0.9, 0.997)  # quantiles of an event's time at which the clock has knots
LEAST_PACE = 0.2
LEAST_WEIGHT = 0.01 * DAY
FRONT_PACE = 1.2  # the most by which a smooth pace falls from the first period to the second
SHORTEST_PERIOD = 0.15 * DAY  # of the clock; shorter ones are no more erratic


def _variances_at_the_money(quotes: Observations, sabr: SabrSource, prior: EventPrior) -> tuple[Floats, Floats, Floats]:
    """The expiries, with the total variance that each one's quotes give it, and the error of that."""
    expiries, slot = slots_of(quotes.expiry)
    at, count = sabr.at(quotes.k, expiries, slot), len(expiries)
    miss = np.log(quotes.vol) - at.log_vol
    of_model = prior.level_error + prior.level_error_growth * np.abs(at.u)
    errors = of_model**2 + (SPREAD_ERROR * quotes.half_spread / quotes.vol) ** 2
    # The search starts from the quotes nearest the money, as an event's smile is flatter than SABR's.
    nearest = np.lexsort((errors, slot))[runs(np.bincount(slot))[1] < NEAREST_QUOTES]
    level = group_median(miss[nearest], slot[nearest], count)
    for _ in range(3):
        weights = 1 / (errors + (miss - level[slot]) ** 2 / 4)
        level = np.bincount(slot, weights * miss) / np.bincount(slot, weights)
    # An expiry's misses are correlated, so many quotes are worth little more than the best.
    best = 1 / np.maximum.reduceat(weights, np.flatnonzero(np.diff(slot, prepend=-1)))
    error = np.sqrt(1 / np.bincount(slot, weights) + best / 8)
    theta = (sabr.vol(np.zeros(count), expiries) * np.exp(level)) ** 2 * expiries
    return expiries[:MOST_EXPIRIES], theta[:MOST_EXPIRIES], (2 * theta * error)[:MOST_EXPIRIES]


def _variance_rate(theta: Floats, readings: Floats) -> float:
    """Between events. The median forward rate leaves them out, but is noisy where quotes are few."""
    overall = float(np.median(theta / readings))
    return float(np.clip(np.median(np.diff(theta, prepend=0) / np.diff(readings, prepend=0)), overall / 2, overall))


def _backgrounds(
    expiries: Floats, readings: Floats, errors: Floats, smooth: Floats, parts: ClockParts, prior: EventPrior
) -> list[Background]:
    """`readings` is each expiry's variance in the clock's units, and `smooth` is SABR's smooth account of the same."""
    usual = parts.without_events()(expiries)
    periods, log_time = np.diff(usual, prepend=0), np.log(usual - np.diff(usual, prepend=0) / 2 + prior.time_floor)
    weighed, expected = parts.weighed_at(expiries) * parts.typical, parts.clock(parts.typical)(expiries)
    smooth_paces = np.maximum(np.diff(smooth, prepend=0) / np.diff(expected, prepend=0), LEAST_PACE)
    # SABR also bends to an event before the first expiry, but a crisis lifts the next period too.
    following = (np.diff(readings) / np.diff(expected))[:2].max()
    smooth_paces[0] = min(smooth_paces[0], max(FRONT_PACE * following, LEAST_PACE))
    closed, events = np.split(weighed, [int(parts.has_closed_days)], axis=1)
    known = np.diag(errors**2) + prior.known_std**2 * events @ events.T
    backgrounds = []
    for pace in prior.paces:
        scaled = periods * (smooth_paces if pace.follows_sabr else 1)
        total = np.tri(len(usual)) * scaled
        at_random = prior.period_std**2 + prior.day_std**2 * DAY / np.maximum(periods, SHORTEST_PERIOD)
        paces = prior.pace_level_std**2 + pace.trend_std**2 * Matern(1.5, prior.trend_length)(log_time, log_time)
        covariance = total @ (paces + np.diag(pace.roughness**2 * at_random)) @ total.T + known
        covariance += (prior.closed_day_std * pace.roughness**2) ** 2 * closed @ closed.T
        whiten = whitener(covariance + np.diag(1e-12 * covariance.diagonal()))
        data = whiten @ (readings - expected - np.cumsum(scaled - periods))
        backgrounds.append(Background(np.log(pace.weight) + np.log(whiten.diagonal()).sum(), whiten, data))
    return backgrounds


def _timed(steps: Steps, expiries: Floats, chance: float) -> list[ClockEvent]:
    """An event's chance of having come is linear between the expiries and a few quantiles of its time."""
    events, quantiles = [], np.array([steps.quantile(level) for level in TIMING_LEVELS]).T
    for number, (first, *inner, last) in enumerate(quantiles):
        # Each day stands for the night and the day that end just after it.
        start = max(first - 0.7 * DAY, expiries[expiries < first].max(initial=0))
        end = min(last + 0.3 * DAY, expiries[expiries >= last].min(initial=np.inf))
        within = np.append(inner, expiries)
        times = np.unique(np.r_[start, within[(within > start + DAY / 2) & (within < end - DAY / 2)], end])
        times = np.union1d(times, expiries[(expiries > start) & (expiries < end)])
        passed = steps.passed(times)[number]
        events.append(ClockEvent(times, (passed - passed[0]) / (passed[-1] - passed[0]), chance, is_declared=False))
    return events


def with_carried_events(parts: ClockParts, forecast: Forecast, expiries: Floats, prior: EventPrior) -> ClockParts:
    """A few quotes cannot find events, so the clock takes those of the earlier surface, at their sizes there."""
    ordinary, added = parts.without_events(), 0.0
    for event in forecast.events:
        after = expiries[np.searchsorted(expiries[:-1], [event.latest - 1e-9])]
        theta, added = forecast.moved(np.zeros(1), after)[0], added + event.move**2
        rate = max(theta - added, LEAST_PACE * theta) / ordinary(after)[0]
        window = ClockEvent(np.array([event.earliest, event.latest]), np.array([0.0, 1.0]), 1.0, is_declared=False)
        timed = declared_event(event.latest, expiries) if event.declared else window
        parts = parts.with_events([timed], max(event.move**2 / rate, LEAST_WEIGHT), prior.size_std)
    return parts


def _with_inferred_events(
    quotes: Observations, sabr: SabrSource, prior: EventPrior, earnings_chance: float
) -> ClockParts:
    """The next earnings, the later ones and each single event get a weight of their own in the clock."""
    (expiries, theta, errors), parts = _variances_at_the_money(quotes, sabr, prior), sabr.parts
    if len(expiries) < 2:
        return parts
    rate = _variance_rate(theta, parts.clock(parts.typical)(expiries))
    smooth = replace(sabr, levels=np.empty(0)).vol(0 * expiries, expiries) ** 2 * expiries
    smooth *= np.median(theta / smooth)
    start = max((event.times[-1] + AFTER_DECLARED for event in parts.events), default=0.0)
    size = prior.earnings.size * (rate / prior.typical_vol**2) ** (prior.size_by_vol / 2)
    earnings = replace(prior.earnings, weight=earnings_chance, size=size)
    rhythms: list[Rhythm] = [earnings, prior.single] if earnings_chance else [prior.single]
    for _ in range(MOST_SEARCHES * bool(start + DAY < min(expiries[-1], FARTHEST))):
        backgrounds = _backgrounds(expiries, theta / rate, errors / rate, smooth / rate, parts, prior)
        search = StepSearch(expiries, backgrounds, rhythms, start)
        chance = chance_from(search.log_odds)
        if chance < LEAST_CHANCE or (steps := search.likeliest()).size <= 0:
            break
        first, *later = _timed(steps, expiries, chance)
        for events in filter(None, ([first], later)):
            parts = parts.with_events(events, chance * steps.size, prior.size_std)
        rhythms = [rhythm for rhythm in rhythms if not rhythm.period or not steps.rhythm.period]
    return parts


def with_events_sought(
    quotes: Observations, sabr: SabrSource, prior: EventPrior, may_be_stock: bool, is_american: bool
) -> SabrSource:
    """The source, fitted again if the quotes show events that its clock lacks."""
    chance = may_be_stock * (prior.earnings.weight if is_american else prior.european_chance)
    parts = _with_inferred_events(quotes, sabr, prior, chance)
    return sabr if parts is sabr.parts else fit_sabr_source(quotes, parts, sabr.prior)
