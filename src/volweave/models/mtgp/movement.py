"""The error of a moved surface: what the earlier one had, and how far the market may have gone since."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from volweave.gp.kernels import Matern
from volweave.models.mtgp.shape_prior import MovePrior, MoveTerm
from volweave.numerics.arrays import Floats
from volweave.surface.band import NARROWEST, WIDEST, Band, band_points, band_times
from volweave.surface.joint_error import LOCAL_IN_TIME, WING_SCALE, JointError, log_years
from volweave.surface.moved import Moved
from volweave.surface.total_variance import on_grid

LARGEST_GAIN = 4.0  # on an error, as the variance that it is a share of runs out
LEAST_RESPONSE, MOST_RESPONSE = 0.15, 1.3  # of a point's ln vol to that at the money


class Alternative(NamedTuple):
    """A doubt about the variance at the money: one standard deviation is a share of the way between two tables."""

    one: Floats
    other: Floats
    share: float


class _Parts(NamedTuple):
    modes: Floats  # loadings on independent factors
    local: Floats  # as in `Loadings`
    sizes: list[Floats]  # of each term of the move
    position: Floats
    reversion: Floats  # the weight on SABR


@dataclass(frozen=True, eq=False)
class Movement:
    moved: Moved
    earlier: JointError
    prior: MovePrior
    days: float  # the variance of the move, in trading days
    events: float  # how many are expected to have passed
    alternatives: list[Alternative]  # at `moved.times`
    reverts: bool = False  # to SABR, where the old error has outgrown SABR's

    @property
    def _terms(self) -> tuple[MoveTerm, ...]:
        return self.prior.level, self.prior.smile, self.prior.local

    def _parts(self, k: Floats, years: Floats) -> _Parts:
        moved, origin = self.moved, self.moved.origin(k, years)
        jet, gain = moved.variance.jet(*origin), (moved.scale(years) ** -0.5).clip(1, LARGEST_GAIN)
        # A smile widens as it rises, so its wings rise by less.
        response = (1 - origin[0] * jet.by_k / (2 * jet.w)).clip(LEAST_RESPONSE, MOST_RESPONSE)
        modes, local = self.earlier.loadings(*origin)
        u = np.arcsinh(k / (WING_SCALE * np.sqrt(moved(0 * k, years))))
        prior, shortness = self.prior, np.log(self.prior.reference_expiry) - log_years(years)
        stalest = prior.stalest * (1 + prior.stalest_growth * u * u) * np.exp(prior.stalest_fading * shortness)
        kept = (1 + self.reverts * (gain * self.earlier.band(*origin) / stalest) ** 4) ** -0.5  # of its variance
        gain = (gain * np.sqrt(kept))[:, None]
        columns = [gain * modes]
        for one, other, share in self.alternatives:
            ratio = np.interp(years, moved.times, one) / np.maximum(np.interp(years, moved.times, other), 1e-300)
            columns.append((share * response * np.log(np.maximum(ratio, 1e-6)) / 2)[:, None])
        sizes = [
            term.std_after(self.days, self.events) * np.exp(term.fading * shortness) * (1 + term.wing_growth * u * u)
            for term in self._terms
        ]
        return _Parts(np.hstack(columns), gain * local, [response * sizes[0], *sizes[1:]], u, 1 - kept)

    def std(self, k: Floats, years: Floats) -> Floats:
        modes, local, sizes, *_ = self._parts(k, years)
        return np.sqrt(np.vecdot(modes, modes) + np.vecdot(local, local) + np.square(sizes).sum(axis=0))

    def reversion(self, band: Band) -> Floats:
        """A table at the points of this band."""
        return on_grid(lambda *at: self._parts(*at).reversion, band_points(band.total_vols), band_times(band.expiries))

    def covariance(self, k: Floats, years: Floats) -> Floats:
        (modes, local, sizes, u, _), time = self._parts(k, years), log_years(years)
        covariance = modes @ modes.T + local @ local.T * LOCAL_IN_TIME(time, time)
        for term, size in zip(self._terms, sizes, strict=True):
            covariance += (
                np.outer(size, size) * Matern(2.5, term.length)(u, u) * Matern(1.5, term.time_length)(time, time)
            )
        return covariance

    def joint_error(self, expiries: Floats) -> JointError:
        total_vols = np.sqrt(self.moved(0 * expiries, expiries))
        table = on_grid(self.std, band_points(total_vols), band_times(expiries)).clip(NARROWEST, WIDEST)
        return JointError.of(
            Band(expiries, total_vols, table),
            self.covariance,
            lambda *at: self._parts(*at).modes[:, : self.earlier.shared],
        )
