"""Steps of one size that recur at about a fixed period, seen through a running total at a few times.

Against a Gaussian background, the likelihood of any pattern of steps is Gaussian in their size. So every period and
phase can be weighed at once. Each step's own date is then refined in turn, given the others.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats, log_sum
from volweave.numerics.compiled import compiled
from volweave.numerics.normal import cdf

DAY = 1 / 365
FIRST_DAY = 0.7 * DAY  # steps come overnight
FARTHEST_SINGLE, FARTHEST = 400 * DAY, 4.0  # years, for a step that does not recur, and for any
SIZE_GRID = np.linspace(-3.5, 3.5, 29)  # in standard deviations of the size's logarithm
SIZE_PRIOR = -(SIZE_GRID**2) / 2 - log_sum(-(SIZE_GRID**2) / 2)
SAME_COUNT = 1e-6  # phases that the times cannot tell apart are weighed once
NEGLIGIBLE = 20.0  # in log probability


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

    @cached_property
    def _cumulative(self) -> Floats:
        return self.chances.cumsum(axis=1)

    def passed(self, times: Floats) -> Floats:
        """[step, time]: the probability that the step has come."""
        come = self.days.searchsorted(times, side="right")
        return self._cumulative[:, come - 1] * (come > 0)

    def quantile(self, level: float) -> Floats:
        return self.days[(self._cumulative >= level).argmax(axis=1)]


def _counts(rhythm: Rhythm, phases: Floats, times: Floats) -> Floats:
    """[phase, time]: how many steps are expected by then."""
    since = times - phases[:, None]
    if not rhythm.period:
        return (since >= 0).astype(float)
    nearest = np.maximum(np.round(since / rhythm.period), 0)
    has_come = cdf((since - nearest * rhythm.period) / rhythm.jitter)
    return nearest + np.where(nearest > 0, has_come, since >= 0)


@compiled
def _over_sizes(precisions: Floats, projections: Floats, sizes: Floats, cell: float, out: Floats) -> None:
    """Each pattern's log likelihood, and its likeliest size.

    The likelihood may be narrower than the grid of sizes, so it is averaged over each cell.
    """
    logs, sharpness = np.empty(len(sizes)), np.empty(len(sizes))
    for i in range(len(precisions)):
        precision, best = precisions[i], projections[i] / precisions[i]
        peak, total, size = -np.inf, 0.0, 0.0
        for j in range(len(sizes)):
            sharpness[j] = 1 / (1 + precision * (cell * sizes[j]) ** 2)
            logs[j] = SIZE_PRIOR[j] + precision * (best**2 - (sizes[j] - best) ** 2 * sharpness[j]) / 2
        for log in logs:
            peak = max(peak, log)
        for j in range(len(sizes)):
            if logs[j] > peak - NEGLIGIBLE:
                share = math.exp(logs[j] - peak) * math.sqrt(sharpness[j])
                total, size = total + share, size + share * (best + (sizes[j] - best) * sharpness[j])
        out[0, i], out[1, i] = math.log(total) + peak, size / total


def _weigh(rhythm: Rhythm, counts: Floats, designs: Floats, data: Floats) -> Floats:
    """Log likelihoods against no steps, and sizes, each by [background, phase]."""
    is_new = np.append(True, np.abs(counts[1:] - counts[:-1]).max(axis=1) > SAME_COUNT)
    patterns, sizes = counts[is_new] @ designs.mT, rhythm.size * np.exp(rhythm.size_std * SIZE_GRID)
    precisions, projections = np.vecdot(patterns, patterns) + 1e-9 / rhythm.size**2, np.vecdot(patterns, data[:, None])
    cell, out = 0.6 * rhythm.size_std * (SIZE_GRID[1] - SIZE_GRID[0]), np.empty((2, precisions.size))
    _over_sizes(precisions.ravel(), projections.ravel(), sizes, cell, out)
    return out.reshape(2, *precisions.shape)[:, :, is_new.cumsum() - 1]


def _later_chances(steps: Steps, count: int) -> Floats:
    """Of each step's date, from those of the first and the rhythm alone."""
    rhythm, (first,), chances = steps.rhythm, steps.chances, np.empty((count, len(steps.days)))
    start, end = np.flatnonzero(first > 1e-4)[[0, -1]]
    lags, chances[0] = DAY * np.arange(-end, len(first) - start), first
    for number in range(1, count):
        kernel = np.exp(-np.minimum(((lags - number * rhythm.period) / rhythm.jitter) ** 2, 60) / 2)
        chances[number] = np.convolve(kernel, (first * (first > 1e-4))[start : end + 1], "valid")
    return chances / chances.sum(axis=1, keepdims=True)


def _dated(steps: Steps, times: Floats, background: Background) -> Steps:
    """With each later step's date, given the first's chances and the data."""
    rhythm, phase = steps.rhythm, steps.quantile(0.5)
    count = int((min(times[-1], FARTHEST) - phase[0]) / rhythm.period) + 1 if rhythm.period else 1
    chances, gap = _later_chances(steps, count), times.searchsorted(steps.days)
    # The effect of a step in each gap between the times, and after the last.
    effects = steps.size * np.tri(len(times), len(times) + 1).T @ background.design.T
    beyond = steps.size * background.design @ np.maximum(_counts(rhythm, phase, times)[0] - count, 0)
    by_gap = np.array([np.bincount(gap, row, len(effects)) for row in chances])
    for number in range(1, count):
        others = background.data - beyond - (by_gap.sum(axis=0) - by_gap[number]) @ effects
        logs = -np.square(others - effects).sum(axis=1)[gap] / 2
        chances[number] *= np.exp(logs - logs.max())
        chances[number] /= chances[number].sum()
        by_gap[number] = np.bincount(gap, chances[number], len(effects))
    return replace(steps, chances=chances)


class StepSearch:
    """The evidence for every rhythm and phase of steps that begin after `start`, which leaves them a day or more."""

    def __init__(self, times: Floats, backgrounds: list[Background], rhythms: Sequence[Rhythm], start: float) -> None:
        self._times, self._backgrounds, self._rhythms = times, backgrounds, rhythms
        self._days = start + np.arange(FIRST_DAY, min(times[-1], FARTHEST) + 1, DAY)
        self._logs, self._sizes, self._shares = [], [], []  # of each rhythm; the first two by [background, phase]
        designs, data = np.array([one.design for one in backgrounds]), np.array([one.data for one in backgrounds])
        self._none = np.array([background.log_evidence for background in backgrounds])
        for rhythm in rhythms:
            phases = self._days[self._days < start + (rhythm.period or FARTHEST_SINGLE)]
            share = DAY / (rhythm.period or FARTHEST_SINGLE) * rhythm.weight  # of each phase
            counts = _counts(rhythm, phases[phases <= times[-1]], times)
            logs, sizes = _weigh(rhythm, counts, designs, data)
            self._logs.append(logs + self._none[:, None] + np.log(share))
            self._shares.append(share)
            self._sizes.append(sizes)

    @property
    def log_odds(self) -> float:
        """Of some step by the last time, against none."""
        some = log_sum(np.concatenate(self._logs, axis=1))
        prior = sum(share * logs.shape[1] for share, logs in zip(self._shares, self._logs, strict=True))
        return some - log_sum(self._none) - float(np.log1p(-prior))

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
            totals = np.logaddexp.reduceat(np.logaddexp.reduce(logs), edges[:-1])
            found += [(total, which, slice(*ends)) for total, ends in zip(totals, pairwise(edges), strict=True)]
        for _, which, phases in sorted(found, key=lambda one: -one[0]):
            yield self._steps(which, phases)
