"""Steps of one size that recur at about a fixed period, seen through a running total at a few times.

Against a Gaussian background, the likelihood of any pattern of steps is Gaussian in their size. So every period and
phase can be weighed at once. Each step's own date is then refined in turn, given the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats, log_sum
from volweave.numerics.normal import cdf

DAY = 1 / 365
FIRST_DAY = 0.7 * DAY  # steps come overnight
FARTHEST_SINGLE, FARTHEST = 400 * DAY, 4.0  # years, for a step that does not recur, and for any
SIZE_GRID = np.linspace(-3.5, 3.5, 29)  # in standard deviations of the size's logarithm


class Background(NamedTuple):
    """One account of the data with no steps: data = design @ (the steps' total at each time) + white noise."""

    log_weight: float  # its prior, less half the log determinant that whitening removed
    design: Floats
    data: Floats

    @property
    def log_evidence(self) -> float:
        return self.log_weight - float(self.data @ self.data) / 2


@dataclass(frozen=True)
class Rhythm:
    """A kind of schedule, a priori."""

    period: float  # years; zero for a single step
    weight: float
    size: float  # the median
    size_std: float  # of its logarithm
    jitter: float = 0.0  # years by which each date strays from the period


@dataclass(frozen=True, eq=False)
class Steps:
    rhythm: Rhythm
    log_prior: float  # of that rhythm, with its first step among these days
    size: float
    days: Floats  # years
    chances: Floats  # [step, day]

    def passed(self, times: Floats) -> Floats:
        """[step, time]: the probability that the step has come."""
        passed = np.cumsum(np.pad(self.chances, ((0, 0), (1, 0))), axis=1)
        return passed[:, np.searchsorted(self.days, times, side="right")]

    def quantile(self, level: float) -> Floats:
        return self.days[np.argmax(np.cumsum(self.chances, axis=1) >= level, axis=1)]


def _counts(rhythm: Rhythm, phases: Floats, times: Floats) -> Floats:
    """[phase, time]: how many steps are expected by then."""
    since = times - phases[:, None]
    if not rhythm.period:
        return (since >= 0).astype(float)
    nearest = np.maximum(np.round(since / rhythm.period), 0)
    has_come = cdf((since - nearest * rhythm.period) / rhythm.jitter)
    return nearest + np.where(nearest > 0, has_come, since >= 0)


def _weigh(rhythm: Rhythm, counts: Floats, background: Background) -> tuple[Floats, Floats]:
    """Each phase's log likelihood, and its likeliest size."""
    patterns = counts @ background.design.T
    precision = np.vecdot(patterns, patterns)[:, None] + 1e-9 / rhythm.size**2
    best, sizes = (patterns @ background.data)[:, None] / precision, rhythm.size * np.exp(rhythm.size_std * SIZE_GRID)
    # The likelihood may be narrower than the grid of sizes, so it is averaged over each cell.
    blur = 1 + precision * (0.6 * rhythm.size_std * (SIZE_GRID[1] - SIZE_GRID[0]) * sizes) ** 2
    prior = -(SIZE_GRID**2) / 2 - log_sum(-(SIZE_GRID**2) / 2)
    logs = prior + (precision * (best**2 - (sizes - best) ** 2 / blur) - np.log(blur)) / 2
    peak = logs.max(axis=1, keepdims=True)
    shares = np.exp(logs - peak)
    total = shares.sum(axis=1)
    size = (shares * (best + (sizes - best) / blur)).sum(axis=1) / total
    return background.log_evidence + np.log(total) + peak[:, 0], size


def _dated(steps: Steps, times: Floats, background: Background) -> Steps:
    """With each later step's date, given the first's chances and the data."""
    rhythm, days, (first,) = steps.rhythm, steps.days, steps.chances
    count = int((min(times[-1], FARTHEST) - steps.quantile(0.5)[0]) / rhythm.period) + 1 if rhythm.period else 1
    phases = np.flatnonzero(first > 1e-4)
    chances = [first]
    for number in range(1, count):
        offsets = (days[:, None] - days[phases] - number * rhythm.period) / rhythm.jitter
        chances.append(np.exp(-np.minimum(offsets**2, 60) / 2) @ first[phases])
    steps = replace(steps, chances=chances / np.sum(chances, axis=1, keepdims=True))
    # The effect of a step in each gap between the times, and after the last.
    effects = steps.size * np.pad(np.cumsum(background.design.T[::-1], axis=0)[::-1], ((0, 1), (0, 0)))
    gap, passed = np.searchsorted(times, days), steps.passed(times)
    beyond = np.maximum(_counts(rhythm, steps.quantile(0.5)[:1], times)[0] - count, 0)
    for number in range(1, count):
        others = background.data - steps.size * background.design @ (passed.sum(axis=0) - passed[number] + beyond)
        logs = np.log(steps.chances[number]) - np.square(others - effects).sum(axis=1)[gap] / 2
        steps.chances[number] = np.exp(logs - log_sum(logs))
        passed = steps.passed(times)
    return steps


class StepSearch:
    """The evidence for every rhythm and phase of steps that begin after `start`, which leaves them a day or more."""

    def __init__(self, times: Floats, backgrounds: list[Background], rhythms: Sequence[Rhythm], start: float) -> None:
        self._times, self._backgrounds, self._rhythms = times, backgrounds, rhythms
        self._days = start + np.arange(FIRST_DAY, min(times[-1], FARTHEST) + 1, DAY)
        self._logs, self._sizes, self._shares = [], [], []  # of each rhythm; the first two by [background, phase]
        for rhythm in rhythms:
            phases = self._days[self._days < start + (rhythm.period or FARTHEST_SINGLE)]
            share = DAY / (rhythm.period or FARTHEST_SINGLE) * rhythm.weight  # of each phase
            counts = _counts(rhythm, phases[phases <= times[-1]], times)
            logs, sizes = zip(*(_weigh(rhythm, counts, background) for background in backgrounds), strict=True)
            self._logs.append(np.array(logs) + np.log(share))
            self._shares.append(share)
            self._sizes.append(np.array(sizes))

    @property
    def log_odds(self) -> float:
        """Of some step by the last time, against none."""
        none = log_sum(np.array([background.log_evidence for background in self._backgrounds]))
        some = log_sum(np.concatenate(self._logs, axis=1))
        prior = sum(share * logs.shape[1] for share, logs in zip(self._shares, self._logs, strict=True))
        return some - none - float(np.log1p(-prior))

    def _steps(self, which: int, phases: slice) -> Steps:
        rhythm, logs = self._rhythms[which], self._logs[which][:, phases]
        shares, first = np.exp(logs - log_sum(logs)), np.zeros((1, len(self._days)))
        first[0, phases] = shares.sum(axis=0)
        log_prior = np.log(self._shares[which] * logs.shape[1])
        steps = Steps(rhythm, log_prior, float((shares * self._sizes[which][:, phases]).sum()), self._days, first)
        return _dated(steps, self._times, self._backgrounds[shares.sum(axis=1).argmax()])

    def likeliest(self) -> Steps:
        """Under the likeliest rhythm, over all its phases."""
        which = int(np.argmax([log_sum(logs) for logs in self._logs]))
        return self._steps(which, slice(0, self._logs[which].shape[1]))

    def alternatives(self) -> Iterator[Steps]:
        """Each rhythm with its first step in each gap between the times, the likeliest first."""
        gap, found = np.searchsorted(self._times, self._days), []
        for which, logs in enumerate(self._logs):
            edges = np.flatnonzero(np.diff(gap[: logs.shape[1]], prepend=-1, append=-1))
            found += [(log_sum(logs[:, a:b]), which, slice(a, b)) for a, b in pairwise(edges)]
        for _, which, phases in sorted(found, key=lambda one: -one[0]):
            yield self._steps(which, phases)
