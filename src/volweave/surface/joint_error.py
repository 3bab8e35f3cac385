"""The covariance of a surface's error in ln vol, in a form whose size does not grow with the quotes behind it.

A few modes hold the errors that reach far across the surface. What they leave of the band is local, and has a typical
correlation. So the diagonal is the band's, and the form can be carried from one update to the next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from volweave.gp.kernels import Matern
from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.bsplines import Basis
from volweave.numerics.compiled import compiled
from volweave.surface.band import Band

type Covariance = Callable[[Floats, Floats], Floats]  # between the points at these k and years
MODES, MOST_TIMES = 14, 20
WING_SCALE = 2.0  # total vols at which the position on the smile turns from linear to logarithmic
BASIS = Basis(np.linspace(-1.8, 1.8, 7))  # of each mode, in that position
CENTRES = np.linspace(-2.4, 2.4, 13)  # of the bumps that make the local error
BUMP_WIDTH = 0.45
LOCAL_IN_TIME = Matern(1.5, 0.6)
TIME_FLOOR = 0.003  # years, added before a logarithm is taken
LEAST_LOCAL = 0.01  # of the variance


class Loadings(NamedTuple):
    """Of some points' errors on standard normal factors."""

    modes: Floats
    local: Floats  # on factors that change with time, by LOCAL_IN_TIME in `log_years`


def log_years(years: Floats) -> Floats:
    return np.log(years + TIME_FLOOR)


def _total_vols(band: Band, years: Floats) -> Floats:
    return np.interp(years, band.expiries, band.total_vols / np.sqrt(band.expiries)) * np.sqrt(years)


def position(band: Band, k: Floats, years: Floats) -> Floats:
    return np.arcsinh(k / (WING_SCALE * _total_vols(band, years)))


def strikes_at(band: Band, u: Floats, times: Floats) -> Floats:
    """The k at these positions, with a row for each time."""
    return np.outer(WING_SCALE * _total_vols(band, times), np.sinh(u))


def bumps(u: Floats) -> Floats:
    """Rows of unit length, which overlap for nearby positions."""
    distances = np.subtract.outer(CENTRES, u.clip(CENTRES[0], CENTRES[-1]))
    columns = np.exp(distances * distances / -(BUMP_WIDTH**2))
    return (columns / np.sqrt((columns * columns).sum(axis=0))).T


def local_correlation(band: Band, these: tuple[Floats, Floats], those: tuple[Floats, Floats]) -> Floats:
    """Between two sets of points, each given by k and years."""
    across = bumps(position(band, *these)) @ bumps(position(band, *those)).T
    return across * LOCAL_IN_TIME(log_years(these[1]), log_years(those[1]))


def mode_grid(band: Band) -> tuple[Floats, Floats]:
    """The times at which modes are kept, and a row of k for each. Short expiries, which differ most, get most."""
    places = np.linspace(0, 1, MOST_TIMES) ** 1.3 * (len(band.expiries) - 1)
    times = band.expiries if len(band.expiries) <= MOST_TIMES else band.expiries[np.unique(places.round().astype(int))]
    return times, strikes_at(band, BASIS.abscissae, times)


@compiled
def _modes(table: Floats, place: Floats, first: Ints, weights: Floats, std: Floats, out: Floats, left: Floats) -> None:
    """The loadings, shrunk where they would leave too little of the band; and the std that they leave."""
    for i in range(len(place)):
        before = int(place[i])
        after, share, squares = min(before + 1, len(table) - 1), place[i] - before, 0.0
        for mode in range(out.shape[1]):
            total = 0.0
            for a in range(4):
                early, late = table[before, first[i] + a, mode], table[after, first[i] + a, mode]
                total += weights[i, a] * (early + share * (late - early))
            out[i, mode], squares = total, squares + total * total
        kept = min(squares, std[i] ** 2 * (1 - LEAST_LOCAL))
        for mode in range(out.shape[1] if kept < squares else 0):
            out[i, mode] *= math.sqrt(kept / squares)
        left[i] = math.sqrt(std[i] ** 2 - kept)


@dataclass(frozen=True, eq=False)
class JointError:
    band: Band
    times: Floats
    modes: Floats  # [time, coefficient of BASIS, mode]
    shared: int  # so many of the first modes are also the first factors of the carry's error

    def __post_init__(self) -> None:
        if self.modes.shape[:-1] != (len(self.times), BASIS.size):  # as a compiled loop reads them
            raise ValueError("the modes have the wrong shape")

    @classmethod
    def local(cls, band: Band) -> JointError:
        """Where nothing but the band is known."""
        return cls(band, band.expiries[:1], np.empty((1, BASIS.size, 0)), 0)

    @classmethod
    def of(cls, band: Band, covariance: Covariance, on_carry: Covariance) -> JointError:
        """The leading modes of a covariance. `on_carry` gives points' loadings on the carry's factors."""
        times, k = mode_grid(band)
        at = k.ravel(), times.repeat(BASIS.size)
        shared, std = on_carry(*at), band(*at)
        rest = (covariance(*at) - shared @ shared.T) / np.outer(std, std)
        values, vectors = eigh(rest, subset_by_index=(max(len(rest) - MODES, 0), len(rest) - 1))
        # An eigenvector's sign is arbitrary, and a saved file should not be.
        vectors = (vectors * np.where(vectors.sum(axis=0) < 0, -1, 1) * np.sqrt(values.clip(0)))[:, ::-1]
        table = np.hstack([shared, std[:, None] * vectors]).reshape(len(times), BASIS.size, -1)
        return cls(band, times, np.linalg.solve(BASIS.design(BASIS.abscissae), table).astype(float), shared.shape[1])

    def loadings(self, k: Floats, years: Floats) -> Loadings:
        u, std = position(self.band, k, years), self.band(k, years)
        place = np.interp(log_years(years), log_years(self.times), np.arange(len(self.times)))
        modes, left = np.empty((len(k), self.modes.shape[2])), np.empty(len(k))
        _modes(np.ascontiguousarray(self.modes), place, *BASIS.local(u.clip(*BASIS.knots[[0, -1]])), std, modes, left)
        return Loadings(modes, left[:, None] * bumps(u))

    def on_carry(self, k: Floats, years: Floats) -> Floats:
        return self.loadings(k, years).modes[:, : self.shared]

    def covariance(self, k: Floats, years: Floats) -> Floats:
        modes, local = self.loadings(k, years)
        return modes @ modes.T + local @ local.T * LOCAL_IN_TIME(log_years(years), log_years(years))
