"""Surfaces drawn from the posterior.

The error in ln vol is drawn on a grid, together with the carry's, and interpolated. Each draw is then moved to the
nearest surface that has no arbitrage, measured in standard deviations of the band.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from volweave.arbitrage.resampling import Frame, repaired
from volweave.fitting.result import Fit
from volweave.market.curves import Curves
from volweave.market.observations import Observations
from volweave.moving.derived import derived
from volweave.numerics.arrays import Floats
from volweave.numerics.bsplines import Basis
from volweave.surface.band import Band, band_times
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors
from volweave.surface.joint_error import position, strikes_at

REACH = 1.6  # of `position`, beyond which the error along a smile is flat
MOST_TIMES, GRID_POINTS = 100, 1700
FEWEST_KNOTS, MOST_KNOTS = 13, 41
OUTSIDE = np.array([0.25, 0.5, 1.4])  # more nodes, as multiples of the first expiry and of the last
NEAREST_NODES = 0.02  # relative
LARGEST_ERROR = 1.0  # of ln vol
NOTE = "This is a draw from a surface's posterior. Its band is that surface's."


def _node_times(surface: SurfaceData, band: Band) -> Floats:
    """The spline's own, and others at which the error is not the blend of its neighbours."""
    own, expiries = surface.spline.times, band.expiries
    added = np.sort(np.r_[band_times(expiries)[1::2], OUTSIDE * np.where(OUTSIDE < 1, expiries[0], expiries[-1])])
    gaps = np.abs(np.log(np.divide.outer(added, own))).min(axis=1)
    is_kept = (gaps > NEAREST_NODES) & (added < own[-1])
    widest = np.argsort(-gaps[is_kept], kind="stable")[: max(MOST_TIMES - len(own), 0)]
    return np.union1d(own, added[is_kept][widest])


def _factor(covariance: Floats) -> Floats:
    """The symmetric root of the correlation, which does not depend on the signs of eigenvectors."""
    std = np.sqrt(covariance.diagonal().clip(1e-30))
    values, vectors = np.linalg.eigh((covariance / np.outer(std, std)).clip(-1, 1))
    return std[:, None] * (vectors * np.sqrt(values.clip(0))) @ vectors.T


def _drawn_curves(curves: Curves, errors: CarryErrors, factors: Floats, drift: float) -> Curves:
    times = np.union1d(curves.times, errors.times)
    of_forward, of_discount = errors.at(times)
    beyond = errors.borrow_drift * np.maximum(times - errors.times[-1], 0)
    return replace(
        curves,
        times=times,
        log_forward=curves.log_forward_at(times) + of_forward @ factors + beyond * drift,
        log_discount=curves.log_discount_at(times) + of_discount @ factors,
    )


@dataclass(frozen=True, eq=False)
class Draw:
    """Total variance under drawn curves. The error is that of the vol at a fixed strike."""

    surface: SurfaceData
    band: Band
    curves: Curves
    times: Floats
    basis: Basis  # of the error along a smile
    errors: Floats  # [time, abscissa]

    @cached_property
    def _coefficients(self) -> Floats:
        return self.basis.interpolate(self.errors)

    def __call__(self, k: Floats, years: Floats) -> Floats:
        k = k + self.curves.log_forward_at(years) - self.surface.curves.log_forward_at(years)
        place = np.interp(years, self.times, np.arange(len(self.times)))
        first, weights = self.basis.local(position(self.band, k, years).clip(-REACH, REACH))
        early, late = (
            np.vecdot(weights, self._coefficients[row.astype(int)[:, None], first[:, None] + np.arange(4)])
            for row in (np.floor(place), np.ceil(place))
        )
        error = LARGEST_ERROR * np.tanh((early + place % 1 * (late - early)) / LARGEST_ERROR)
        return self.surface.variance(k, years) * np.exp(2 * error)


def sample(fit: Fit, count: int, seed: int) -> list[Fit]:
    """The first draws do not depend on how many are asked for."""
    surface, band, carry = fit.surface, fit.band, fit.surface.carry_errors
    spline, times = surface.spline, _node_times(surface, band)
    frame = Frame(spline.basis.knots, times, spline.clock, surface.calendar_order)
    basis = Basis(np.linspace(-REACH, REACH, min(max(GRID_POINTS // len(times), FEWEST_KNOTS), MOST_KNOTS)))
    grid = strikes_at(band, basis.abscissae, times).ravel(), times.repeat(basis.size)
    shared = fit.on_carry(*grid)
    factor = _factor(fit.covariance(*grid) - shared @ shared.T)
    carry_factors: int = carry.at(times[:1])[0].shape[1] if carry else shared.shape[1]
    draws = []
    for random in np.random.default_rng(seed).spawn(count):
        factors, own = random.standard_normal(carry_factors), random.standard_normal(len(factor))
        curves = _drawn_curves(surface.curves, carry, factors, random.standard_normal()) if carry else surface.curves
        errors = shared @ factors[: shared.shape[1]] + factor @ own
        formula = Draw(surface, band, curves, times, basis, errors.reshape(len(times), -1))
        drawn = replace(surface, variance=repaired(formula, frame, band, Observations.none()), curves=curves)
        draws.append(derived(fit, drawn, fit.joint_error, formula, [NOTE]))
    return draws
