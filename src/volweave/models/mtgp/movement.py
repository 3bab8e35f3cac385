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
    local_std: float = 0.0  # of ln vol, added to the terms that do not reach everywhere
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
        sizes = [response * sizes[0], *(np.sqrt(size**2 + self.local_std**2 / 2) for size in sizes[1:])]
        return _Parts(np.hstack(columns), gain * local, sizes, u, 1 - kept)

    def covariance(self, k: Floats, years: Floats) -> Floats:
        (modes, local, sizes, u, _), time = self._parts(k, years), log_years(years)
        covariance = modes @ modes.T + local @ local.T * LOCAL_IN_TIME(time, time)
        for term, size in zip(self._terms, sizes, strict=True):
            covariance += (
                np.outer(size, size) * Matern(2.5, term.length)(u, u) * Matern(1.5, term.time_length)(time, time)
            )
        return covariance

    def tabulated(self, expiries: Floats) -> tuple[JointError, Floats]:
        """The error, and the weights on SABR at the points of its band."""
        total_vols = np.sqrt(self.moved(0 * expiries, expiries))
        k = band_points(total_vols)
        modes, local, sizes, _, reversion = self._parts(k.ravel(), band_times(expiries).repeat(k.shape[1]))
        std = np.sqrt(np.vecdot(modes, modes) + np.vecdot(local, local) + np.square(sizes).sum(axis=0))
        band = Band(expiries, total_vols, std.reshape(k.shape).clip(NARROWEST, WIDEST))
        error = JointError.of(band, self.covariance, lambda *at: self._parts(*at).modes[:, : self.earlier.shared])
        return error, reversion.reshape(k.shape)

    def joint_error(self, expiries: Floats) -> JointError:
        return self.tabulated(expiries)[0]
