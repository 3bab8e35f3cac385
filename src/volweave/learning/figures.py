"""The prior's plain figures, as averages over whole chains that are pooled with where they started."""

from collections import Counter
from dataclasses import replace

import numpy as np

from volweave.learning.moves import learn_moves
from volweave.learning.study import Study
from volweave.models.mtgp.shape_prior import History, SabrPrior, ShapePrior, Trend
from volweave.numerics.arrays import Floats

START_WEIGHT = 4.0  # a figure's starting value counts as so many names
LIKENESS = 0.25  # in the traits of chains, within which two are of a kind
MOST_EARNINGS_CHANCE, LEAST_EARNINGS_CHANCE = 0.95, 0.05


def weights_of(studies: list[Study]) -> Floats:
    """A name's chains of one month repeat each other, as do names of one kind.

    So each crowd counts as the root of its size. A name that has one chain typically has a weight of one.
    """
    months = [(study.name, study.day[:7]) for study in studies]
    counts = Counter(months)
    weights = np.array([counts[month] ** -0.5 for month in months])
    traits = np.array([[*study.traits, not study.is_american] for study in studies]) / LIKENESS
    crowds = np.array([weights @ np.exp(-np.square(traits - one).sum(axis=1) / 2) for one in traits])
    return weights * weights.sum() / np.sqrt(crowds) / (weights / np.sqrt(crowds)).sum()


def _pooled(start: float, values: Floats, weights: Floats, start_weight: float = START_WEIGHT) -> float:
    return float(np.average(np.append(values, start), weights=np.append(weights, start_weight)))


def _shown(studies: list[Study], weights: Floats, figure: str) -> tuple[Floats, Floats]:
    has = np.array([figure in study.figures for study in studies])
    return np.array([study.figures[figure] for study in studies if figure in study.figures]), weights[has]


def _size(
    start: float, studies: list[Study], weights: Floats, figure: str, start_weight: float = START_WEIGHT
) -> float:
    values, weights = _shown(studies, weights, figure)
    return float(np.exp(_pooled(np.log(start), np.log(values), weights, start_weight)))


def _chance(start: float, studies: list[Study], weights: Floats, start_weight: float = START_WEIGHT) -> float:
    chance = _pooled(start, *_shown(studies, weights, "has_earnings"), start_weight)
    return min(max(chance, LEAST_EARNINGS_CHANCE), MOST_EARNINGS_CHANCE)


def _rate(start: float, studies: list[Study]) -> float:
    """A year has one vote, as all names share its rate."""
    shown = [(study.day[:4], study.figures["rate"]) for study in studies if "rate" in study.figures]
    rates = [np.median([rate for when, rate in shown if when == year]) for year in sorted(dict(shown))]
    return _pooled(start, np.array(rates), np.ones(len(rates)))


def _sabr(start: SabrPrior, studies: list[Study], weights: Floats) -> SabrPrior:
    levels, slopes = np.array([study.sabr for study in studies]).T
    design = np.array([(1.0, study.vol_trait) for study in studies])

    def trend(was: Trend, row: int) -> Trend:
        weighed = design.T * weights
        pull = START_WEIGHT * np.array([was.mean, was.by_vol])
        mean, by_vol = np.linalg.solve(weighed @ design + START_WEIGHT * np.eye(2), weighed @ levels[row] + pull)
        return replace(was, mean=float(mean), by_vol=float(by_vol), slope=_pooled(was.slope, slopes[row], weights))

    log_alpha = replace(start.log_alpha, slope=_pooled(start.log_alpha.slope, slopes[0], weights))
    return replace(start, log_alpha=log_alpha, skew=trend(start.skew, 1), log_xi=trend(start.log_xi, 2))


def with_figures(start: ShapePrior, studies: list[Study], weights: Floats) -> ShapePrior:
    """The studies must have been made under `start`."""

    def size(was: float, figure: str) -> float:
        return _size(was, studies, weights, figure)

    clock, earnings, (quarterly, *others) = start.clock, start.events.earnings, start.carry.dividends
    earnings = replace(
        earnings, weight=_chance(earnings.weight, studies, weights), size=size(earnings.size, "earnings_size")
    )
    quarterly = replace(quarterly, size=size(quarterly.size, "dividend"))
    moves, has_move = [study.move for study in studies if study.move], [bool(study.move) for study in studies]
    return replace(
        start,
        sabr=_sabr(start.sabr, studies, weights),
        clock=replace(
            clock,
            closed_day_weight=size(clock.closed_day_weight, "closed_day"),
            weekend_weight=size(clock.weekend_weight, "weekend"),
        ),
        events=replace(start.events, earnings=earnings),
        carry=replace(start.carry, rate=_rate(start.carry.rate, studies), dividends=(quarterly, *others)),
        noise=replace(start.noise, spread=size(start.noise.spread, "noise")),
        move=learn_moves(moves, weights[has_move], start.move),
    )


def history(shape: ShapePrior, own: list[Study], embedding: Floats) -> History:
    """From the studies of one name, against which what is typical counts as one day."""
    earnings, weights = shape.events.earnings, np.full(len(own), len(own) ** -0.5)
    chance, size = _chance(earnings.weight, own, weights, 1.0), _size(earnings.size, own, weights, "earnings_size", 1.0)
    return History(tuple(embedding.tolist()), chance, size)
