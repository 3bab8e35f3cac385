"""Quotes as the methods see them: implied vols on log-moneyness and years."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np

from volweave.numerics.arrays import Bools, Floats, Ints, Labels


@dataclass(frozen=True, eq=False)
class Coverage:
    """The lowest and highest k quoted at each expiry."""

    expiries: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, k: Floats, years: Floats) -> Coverage:
        """Of points sorted by expiry and strike."""
        expiries, starts = np.unique(years, return_index=True)
        return cls(expiries, k[starts], k[np.append(starts[1:], len(k)) - 1])

    def at(self, years: Floats) -> tuple[Floats, Floats]:
        return np.interp(years, self.expiries, self.lowest), np.interp(years, self.expiries, self.highest)

    def union(self, other: Coverage) -> Coverage:
        """With the other's further expiries, and each side as far out as either reaches."""
        expiries = np.union1d(self.expiries, other.expiries)
        sides = np.full((2, 2, len(expiries)), np.nan)
        for one, side in zip((self, other), sides, strict=True):
            side[:, np.searchsorted(expiries, one.expiries)] = one.lowest, one.highest
        return Coverage(expiries, np.fmin(*sides[:, 0]), np.fmax(*sides[:, 1]))

    def excludes(self, k: Floats, years: Floats) -> Bools:
        (lowest, highest), rounding = self.at(years), 1e-9
        is_early, is_late = years < self.expiries[0] - rounding, years > self.expiries[-1] + rounding
        return is_early | is_late | (k < lowest - rounding) | (k > highest + rounding)


@dataclass(frozen=True, eq=False)
class Observations:
    """The quotes a method fits, sorted by expiry and strike. `vol` is NaN for a one-sided bound."""

    rows: Ints  # in the chain
    k: Floats
    expiry: Floats
    vol: Floats
    low: Floats  # NaN where there is no such side
    high: Floats
    half_spread: Floats  # or what stands in for it; zero if nothing does

    @classmethod
    def none(cls) -> Observations:
        return cls(np.empty(0, np.intp), *np.empty((6, 0)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Labels | slice) -> Observations:
        return Observations(*(getattr(self, column.name)[which] for column in fields(self)))

    @cached_property
    def with_vol(self) -> Observations:
        return self.take(np.isfinite(self.vol))

    def slices(self) -> list[Observations]:
        """One for each expiry."""
        return [self.take(slice(*ends)) for ends in pairwise([0, *np.flatnonzero(np.diff(self.expiry)) + 1, len(self)])]

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.with_vol.k, self.with_vol.expiry)
