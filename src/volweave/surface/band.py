"""How unsure the surface is: a table of the standard deviation of ln vol."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled, inlined
from volweave.numerics.piecewise import Buckets, Piecewise

COLUMNS = 97
NARROWEST, WIDEST = 1e-6, 3.0  # of ln vol
SCALE = 4.0  # at-the-money total vols that span half the columns
# Outside the quoted expiries, the variance grows by WANDER d + DRIFT d² at a distance d in ln τ.
WANDER, DRIFT = 0.05**2, 0.08**2


def band_times(expiries: Floats) -> Floats:
    """The expiries and the midpoints between them."""
    return np.interp(np.arange(2 * len(expiries) - 1) / 2, np.arange(len(expiries)), expiries)


def band_points(total_vols: Floats) -> Floats:
    """The k of each entry. Columns are even in y / (1 + |y|), with y = k / (SCALE x total vol), so they reach any k."""
    x = np.linspace(-1, 1, COLUMNS).clip(-0.99, 0.99)
    return np.outer(SCALE * band_times(total_vols), x / (1 - np.abs(x)))


def extrapolation_covariance(distance: Floats) -> Floats:
    """A Brownian motion and a drift, from each end of the quoted expiries. `distance` is in ln τ, negative before."""
    product = np.maximum(np.outer(distance, distance), 0)
    return WANDER * np.minimum.outer(np.abs(distance), np.abs(distance)) * (product > 0) + DRIFT * product


@inlined
def _rows(k: float, position: float, total_vols: Floats, table: Floats) -> tuple[float, float, float, float]:
    """The table at the expiry before, the midpoint and the expiry after, and the share of the way between them."""
    before = int(position) if position > 0 else 0
    after, share = min(before + 1, len(total_vols) - 1), position - before
    scale = SCALE * (total_vols[before] + share * (total_vols[after] - total_vols[before]))
    place = (k / (scale + abs(k)) + 1) * ((COLUMNS - 1) / 2)
    left = min(int(place), COLUMNS - 2) if place > 0 else 0
    right = place - left
    start = table[2 * before, left] * (1 - right) + table[2 * before, left + 1] * right
    middle = table[before + after, left] * (1 - right) + table[before + after, left + 1] * right
    end = table[2 * after, left] * (1 - right) + table[2 * after, left + 1] * right
    return start, middle, end, share


@inlined
def std_at(k: float, years: float, position: float, expiries: Floats, total_vols: Floats, squares: Floats) -> float:
    start, middle, end, share = _rows(k, position, total_vols, squares)
    variance = start + share * (end - start) + 4 * share * (1 - share) * max(middle - (start + end) / 2, 0.0)
    if not expiries[0] <= years <= expiries[-1]:
        beyond = math.log(max(expiries[0] / years, years / expiries[-1]))
        variance += beyond * (WANDER + DRIFT * beyond)
    return math.sqrt(variance)


@compiled
def _stds(
    k: Floats, years: Floats, position: Floats, expiries: Floats, total_vols: Floats, squares: Floats, out: Floats
) -> None:
    for i in range(len(k)):
        out[i] = std_at(k[i], years[i], position[i], expiries, total_vols, squares)


@compiled
def _interpolated(k: Floats, position: Floats, total_vols: Floats, table: Floats, out: Floats) -> None:
    for i in range(len(k)):
        start, middle, end, share = _rows(k[i], position[i], total_vols, table)
        out[i] = middle + abs(2 * share - 1) * ((end if share > 0.5 else start) - middle)


@dataclass(frozen=True, eq=False)
class Band:
    """Between expiries the variance arches through the midpoint's row, as a Brownian bridge's does."""

    expiries: Floats
    total_vols: Floats  # vol √τ at the money, at each expiry
    table: Floats  # at `band_times` and `band_points`

    @cached_property
    def _position(self) -> Piecewise:
        return Piecewise(self.expiries, np.arange(len(self.expiries), dtype=float))

    @cached_property
    def tables(self) -> tuple[Floats, Buckets, Floats, Floats, Floats]:
        """For compiled code: those of the position in time, and those of `std_at`."""
        return *self._position.tables, np.array(self.expiries), np.array(self.total_vols), self.table**2

    def __call__(self, k: Floats, years: Floats) -> Floats:
        out = np.empty(len(k))
        _stds(k, years, self._position(years), *self.tables[2:], out)
        return out

    def interpolate(self, table: Floats, k: Floats, years: Floats) -> Floats:
        """Any other table of the same points."""
        out = np.empty(len(k))
        _interpolated(k, self._position(years), self.total_vols, table, out)
        return out
