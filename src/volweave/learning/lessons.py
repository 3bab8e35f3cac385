"""Lessons: the model is shown a few of a chain's vols, and is to predict others."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from volweave.learning.study import Study
from volweave.market.clock import clock_parts
from volweave.market.observations import Observations
from volweave.models.mtgp.events import with_events_sought
from volweave.models.mtgp.field import Field, smile_basis
from volweave.models.mtgp.learning import learn
from volweave.models.mtgp.posterior import Posterior, condition
from volweave.models.mtgp.sabr_source import fit_sabr_source
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.models.mtgp.training import TrainingSet
from volweave.models.mtgp.typical import SIZED_TERMS, bumps, chain_traits, expiry_traits
from volweave.numerics.arrays import Bools, Floats, Ints, slots_of

SHOWN, HIDDEN, FEWEST = 48, 40, 8  # quotes in a lesson
CENTRE, CORE, REACH = 0.85, 2.3, 3.2  # Black's d1 at 20 delta, at 1 delta, and as far out as a quote is asked for

Random = np.random.Generator
type Plan = Callable[[Ints, Floats, Random], tuple[Ints, Bools]]  # from expiries and |d1|: the shown, and the askable


def _some(which: Bools, count: int, random: Random) -> Ints:
    return np.sort(random.permutation(np.flatnonzero(which))[: min(count, len(which) // 2)])


def _each_expiry(which: Bools, slot: Ints, count: int, random: Random) -> Ints:
    return np.concatenate([_some(which & (slot == one), count, random) for one in range(slot[-1] + 1)])


def _few_expiries(slot: Ints, count: int, random: Random) -> Bools:
    return np.isin(slot, random.permutation(slot[-1] + 1)[:count])


def thirty(slot: Ints, depth: Floats, random: Random) -> tuple[Ints, Bools]:
    return _some(depth < CORE, 30, random), depth < CORE


def _scattered(slot: Ints, depth: Floats, random: Random) -> tuple[Ints, Bools]:
    return _some(depth < REACH, int(random.integers(2 * FEWEST, SHOWN + 1)), random), depth < REACH


def _thin(slot: Ints, depth: Floats, random: Random) -> tuple[Ints, Bools]:
    among = _few_expiries(slot, 6, random) & (depth < CORE)
    return _each_expiry(among, slot, 5, random), among


def _wings(slot: Ints, depth: Floats, random: Random) -> tuple[Ints, Bools]:
    among = _few_expiries(slot, 8, random)
    return _some(among & (depth < CENTRE), SHOWN, random), among & (depth >= CENTRE) & (depth < CORE)


def _gaps(slot: Ints, depth: Floats, random: Random) -> tuple[Ints, Bools]:
    place = slot - random.integers(max(slot[-1] - 7, 1))
    among = (place >= 0) & (place <= 8) & (depth < CORE)
    return _some(among & (place % 2 == 0), SHOWN, random), among & (place % 2 == 1)


def _sparse(slot: Ints, depth: Floats, random: Random) -> tuple[Ints, Bools]:
    place = slot - random.integers(max(slot[-1] - 12, 1))
    among = (place >= 0) & (place < 14) & (depth < CORE)
    return _each_expiry(among, slot, 3, random), among


PLANS: tuple[Plan, ...] = (thirty, _wings, _thin, _sparse, _scattered, _gaps)


def drawn(quotes: Observations, plan: Plan, random: Random) -> tuple[Observations, Observations] | None:
    """The quotes that are shown, and those that are hidden."""
    total_vol = quotes.vol * np.sqrt(quotes.expiry)
    depth, slot = np.abs(total_vol / 2 - quotes.k / total_vol), slots_of(quotes.expiry)[1]
    shown, askable = plan(slot, depth, random)
    askable[shown] = False
    hidden = _some(askable, HIDDEN, random)
    return (quotes.take(shown), quotes.take(hidden)) if min(len(shown), len(hidden)) >= FEWEST else None


def posterior_of(study: Study, shown: Observations, shape: ShapePrior) -> Posterior:
    """The default model on these vols, whose forwards are taken as known."""
    times = shown.coverage.expiries
    sabr = fit_sabr_source(shown, clock_parts(study.timeline, times, np.empty(0), shape.clock), shape.sabr)
    if not study.on_futures:
        sabr = with_events_sought(shown, sabr, shape.events, study.may_be_stock, study.is_american)
    u, count = sabr.at(shown.k, times, np.searchsorted(times, shown.expiry)).u, len(shown)
    field = Field(shape, sabr, None, smile_basis(u, is_exact=not shown.half_spread.any()), 0, False)
    data = TrainingSet(field, shown, times, np.empty((count, 0)), np.full(count, np.nan), np.empty(0), False)
    none_out = np.zeros(count, bool)
    return condition(data, learn(data, none_out)[0], none_out).posterior


class Lesson(NamedTuple):
    """Its points are the shown and then the hidden, each padded to a fixed number so that lessons can be stacked.

    All that the tables of `Typical` would add is left out, so that it can be varied.
    """

    departures: Floats  # of ln vol from the source
    bumps: Floats  # [point, bump]
    expiry_traits: Floats  # [point, trait]
    chain_traits: Floats
    grams: Floats  # [term, shown point, point]
    variances: Floats  # [term, hidden point]
    noise: Floats  # a variance
    mode_scale: Floats  # the factor on the modes' std that the shown quotes called for
    inflation: Floats  # of the band at each hidden point
    vols: Floats  # of the hidden points
    shares: Floats  # of each hidden point in the score; zero for padding


def lesson(study: Study, shown: Observations, hidden: Observations, shape: ShapePrior) -> Lesson:
    posterior = posterior_of(study, shown, shape)
    learned, field = posterior.hyperparameters, replace(posterior.field, shape=replace(shape, typical=None))
    k, years, vol, half_spread = (
        np.append(np.resize(getattr(shown, name), SHOWN), np.resize(getattr(hidden, name), HIDDEN))
        for name in ("k", "expiry", "vol", "half_spread")
    )
    is_real = np.append(np.arange(SHOWN) < len(shown), np.arange(HIDDEN) < len(hidden))
    times, slot = slots_of(years)
    points, at = field.points(k, times, slot), field.coordinates(times)
    grams = np.zeros((len(SIZED_TERMS), len(k), len(k)))
    for name, (term, _) in field.terms.items():
        grams[SIZED_TERMS.index(name)] = learned.variances[name] * term.gram(points.design, at, slot)
    grams *= np.outer(is_real, is_real)
    return Lesson(
        is_real * (np.log(vol) - points.level - learned.weights @ points.sources),
        is_real[:, None] * bumps(field.sabr.at(k, times, slot).u),
        expiry_traits(field.sabr, times)[slot],
        chain_traits(field.sabr),
        grams[:, :SHOWN].astype(np.float32),
        grams.diagonal(axis1=1, axis2=2)[:, SHOWN:].copy(),
        learned.noise(shape.noise, half_spread / vol) ** 2,
        np.sqrt(learned.variances["misfit"]),
        posterior.inflation(k[SHOWN:], years[SHOWN:]),
        vol[SHOWN:],
        is_real[SHOWN:] / len(hidden),
    )


def lessons(studies: list[Study], counts: Ints, shape: ShapePrior, seed: int) -> tuple[list[Lesson], Ints]:
    """So many of each study, the plans taking turns, and the place of each one's study."""
    random, made, places = np.random.default_rng(seed), [], []
    for turn, place in enumerate(np.arange(len(studies)).repeat(counts)):
        if split := drawn(studies[place].quotes, PLANS[turn % len(PLANS)], random):
            made.append(lesson(studies[place], *split, shape))
            places.append(place)
    return made, np.array(places, np.intp)
