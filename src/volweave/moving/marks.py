"""A surface made to pass through stated vols, with its other points moved as its posterior says."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from volweave.arbitrage.quoted import find_violations
from volweave.arbitrage.resampling import Frame, repaired, sampled
from volweave.errors import InputError
from volweave.fitting.result import Fit, Mark
from volweave.market.observations import Observations
from volweave.moving.derived import derived
from volweave.numerics.arrays import Floats
from volweave.surface.band import NARROWEST, Band, band_points, band_times
from volweave.surface.data import SurfaceData
from volweave.surface.joint_error import JointError, local_correlation
from volweave.surface.moved import atm_variance
from volweave.surface.total_variance import on_grid

MOST_MARKS, LISTED = 200, 6  # on a surface, and in a message
SAME_PLACE = 1e-9  # in k and in years
TOLERANCE, MISSED = 1e-6, 2e-5  # of vol: what the spline is held to, and what counts as a miss
PLAUSIBLE = 3.0  # standard deviations; for marks beyond that, the band near them was too narrow
WIDENINGS = np.append(0.0, np.geomspace(1e-4, 3, 60))  # of ln vol
BLOCK = 300  # points whose covariance is formed at once
SPLITS = 4  # the most times that a cell is halved to part two marks
JITTER = 1e-8  # of each mark's variance, so that marks close together can be solved for
METRIC = 0.1  # of the band, in which the spline keeps to the conditional mean


def _with_jitter(covariance: Floats) -> Floats:
    return covariance + np.diag(JITTER * covariance.diagonal())


@dataclass(frozen=True, eq=False)
class Conditioning:
    """On the marks, as observations with no noise."""

    fit: Fit
    k: Floats
    years: Floats
    misses: Floats  # of ln vol
    widening: float = 0.0  # the standard deviation at the marks, of a local error that is added first

    def _added_std(self, k: Floats, years: Floats) -> Floats:
        """It fades away from the marks, as they say nothing against the band elsewhere."""
        nearness = local_correlation(self.fit.band, (k, years), (self.k, self.years)).max(axis=1)
        return self.widening * np.sqrt(nearness)

    def prior_std(self, k: Floats, years: Floats) -> Floats:
        return np.hypot(self.fit.band(k, years), self._added_std(k, years))

    def prior(self, k: Floats, years: Floats) -> Floats:
        added, at = self._added_std(k, years), (k, years)
        return self.fit.covariance(k, years) + np.outer(added, added) * local_correlation(self.fit.band, at, at)

    def cross(self, k: Floats, years: Floats) -> Floats:
        blocks, count = [], len(self.k)
        for start in range(0, len(k), BLOCK):
            part = slice(start, start + BLOCK)
            blocks.append(self.prior(np.append(self.k, k[part]), np.append(self.years, years[part]))[count:, :count])
        return np.vstack(blocks)

    @cached_property
    def precision(self) -> Floats:
        return np.linalg.inv(_with_jitter(self.prior(self.k, self.years))).astype(float)

    def widened(self) -> Conditioning:
        """By the least that makes the marks plausible. Otherwise a far mark would swing each point that is unsure."""
        at = self.k, self.years
        own, local = self.prior(*at), local_correlation(self.fit.band, at, at)
        for widening in WIDENINGS:
            whitened = np.linalg.solve(_with_jitter(own + widening**2 * local), self.misses)
            if self.misses @ whitened <= PLAUSIBLE**2 * np.count_nonzero(np.abs(self.misses) > MISSED):
                break
        return replace(self, widening=float(widening))

    def variance(self, k: Floats, years: Floats) -> Floats:
        return self.fit.surface.variance(k, years) * np.exp(2 * self.cross(k, years) @ self.precision @ self.misses)

    def std(self, k: Floats, years: Floats) -> Floats:
        cross = self.cross(k, years)
        left = self.prior_std(k, years) ** 2 - np.vecdot(cross @ self.precision, cross)
        return np.sqrt(np.maximum(left, NARROWEST**2))

    def covariance(self, k: Floats, years: Floats) -> Floats:
        cross = self.cross(k, years)
        return self.prior(k, years) - cross @ self.precision @ cross.T

    def on_carry(self, k: Floats, years: Floats) -> Floats:
        loadings = self.fit.joint_error.on_carry
        return loadings(k, years) - self.cross(k, years) @ self.precision @ loadings(self.k, self.years)


def _name(surface: SurfaceData, mark: Mark) -> str:
    strike = surface.strike(np.array([mark.k]), np.array([mark.years]))[0]
    return f"{mark.vol:.2%} at strike {strike:.6g} for {surface.timeline.label(mark.years)}"


def _refuse(surface: SurfaceData, marks: list[Mark], fault: str) -> NoReturn:
    names = "; ".join(_name(surface, mark) for mark in marks[:LISTED])
    if len(marks) > LISTED:
        names += f"; and {len(marks) - LISTED} more"
    raise InputError(f"These marks cannot hold, as {fault}: {names}. Change or drop one of them.")


def _same_place(one: Mark, other: Mark) -> bool:
    return abs(one.k - other.k) < SAME_PLACE and abs(one.years - other.years) < SAME_PLACE


def _merged(fit: Fit, marks: list[Mark]) -> list[Mark]:
    """With the earlier marks that are not made again, in order of expiry and strike, and each on a node if at one."""
    nodes = np.append(fit.surface.spline.times, [mark.years for mark in marks])
    merged: list[Mark] = []
    for mark in marks:
        mark = replace(mark, years=float(nodes[np.argmax(np.abs(nodes - mark.years) < SAME_PLACE)]))
        twins = [other for other in merged if _same_place(mark, other)]
        if any(twin.vol != mark.vol for twin in twins):
            _refuse(fit.surface, [*twins, mark], "they give one point two vols")
        if not twins:
            merged.append(mark)
    merged += [old for old in fit.marks if not any(_same_place(old, mark) for mark in merged)]
    if len(merged) > MOST_MARKS:
        raise InputError(f"{len(merged):,} marks are given. Give at most {MOST_MARKS}, or fit them as quotes.")
    return sorted(merged, key=lambda mark: (mark.years, mark.k))


def _as_quotes(marks: list[Mark]) -> Observations:
    k, years, vol = np.array([(mark.k, mark.years, mark.vol) for mark in marks]).T.copy()
    return Observations(np.arange(len(k)), k, years, vol, vol - TOLERANCE, vol + TOLERANCE, 0 * vol)


def _check_trades(surface: SurfaceData, marks: list[Mark], quotes: Observations) -> None:
    trades = find_violations(quotes, tradable=True, calendar_order=surface.calendar_order)
    if len(trades.sold):
        worst = trades.profit.argmax()
        legs = sorted({trades.sold[worst], trades.bought_below[worst], trades.bought_above[worst]} - {-1})
        kind = "a calendar" if trades.is_calendar[worst] else "a vertical or butterfly"
        _refuse(surface, [marks[leg] for leg in legs], f"they allow {kind} arbitrage")


def frame_through(surface: SurfaceData, quotes: Observations) -> Frame:
    """With a node at each mark's expiry, and with cells split until no smile has two marks in one."""
    spline, knots = surface.spline, surface.spline.basis.knots
    lowest, highest = 1.2 * quotes.k.min(initial=0), 1.2 * quotes.k.max(initial=0)
    knots = np.union1d(knots, [min(lowest, knots[0]), max(highest, knots[-1])])
    for _ in range(SPLITS):
        cell = np.searchsorted(knots, quotes.k).clip(1, len(knots) - 1)
        crowded = cell[1:][(np.diff(cell) == 0) & (np.diff(quotes.expiry) == 0)]
        knots = np.union1d(knots, (knots[crowded - 1] + knots[crowded]) / 2)
    clock = spline.clock
    return Frame(knots, np.union1d(spline.times, quotes.expiry), clock, surface.calendar_order)


def marked(fit: Fit, new_marks: list[Mark]) -> Fit:
    surface, marks = fit.surface, _merged(fit, new_marks)
    quotes = _as_quotes(marks)
    _check_trades(surface, marks, quotes)
    misses = np.log(quotes.vol / surface.vol(quotes.k, quotes.expiry))
    given = Conditioning(fit, quotes.k, quotes.expiry, misses).widened()
    frame = frame_through(surface, quotes)
    mean = sampled(given.variance, frame)
    spline = repaired(mean, frame, lambda *at: METRIC * given.prior_std(*at), quotes)
    surface = replace(surface, variance=spline)
    if (is_missed := np.abs(surface.vol(quotes.k, quotes.expiry) - quotes.vol) > MISSED).any():
        missed = [mark for mark, one in zip(marks, is_missed, strict=True) if one]
        _refuse(surface, missed, "no smooth surface that is free of arbitrage passes through them and any others")
    expiries = np.union1d(fit.band.expiries, quotes.expiry)
    total_vols = np.sqrt(atm_variance(spline, expiries))
    band = Band(expiries, total_vols, on_grid(given.std, band_points(total_vols), band_times(expiries)))
    notes = [f"This surface passes through {len(marks)} mark{'s' * (len(marks) > 1)}, which its band takes as true."]
    return derived(fit, surface, JointError.of(band, given.covariance, given.on_carry), mean, notes, tuple(marks))
