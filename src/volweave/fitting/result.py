"""A surface with the record of the fit that made it."""

from dataclasses import dataclass, replace
from functools import cached_property

from volweave.arbitrage.verdict import ArbitrageCheck, by_proof, by_scan
from volweave.fitting.covariance import log_vol_covariance, model_bands, price_band
from volweave.fitting.diagnostics import Diagnostics
from volweave.market.market import Market
from volweave.models.estimate import Estimate, LeftOut
from volweave.models.mtgp.posterior import Posterior
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.numerics.arrays import Floats, Pointwise
from volweave.surface.band import Band, band_points, band_times
from volweave.surface.data import SurfaceData
from volweave.surface.joint_error import JointError
from volweave.surface.price_band import PriceBand
from volweave.surface.spline import VarianceSpline


@dataclass(frozen=True)
class Mark:
    """A point that a surface was made to pass through."""

    k: float
    years: float
    vol: float


@dataclass(frozen=True, eq=False)
class Origin:
    """The surface from which a run of updates with no quotes set out."""

    surface: SurfaceData
    error: JointError
    last_spot: tuple[float, float] | None = None  # the years after it at which one was given, and that spot


@dataclass(frozen=True, eq=False)
class Fit:
    surface: SurfaceData
    diagnostics: Diagnostics
    posterior: Posterior | None = None  # of the default method
    error: JointError | None = None  # in its place, for a surface that was moved without quotes
    marks: tuple[Mark, ...] = ()
    inherited_shape: ShapePrior | None = None  # for later updates, if it is not the posterior's
    origin: Origin | None = None
    market: Market | None = None  # the rest are not saved
    sabr_vol: Pointwise | None = None
    left_out: LeftOut | None = None
    earlier: SurfaceData | None = None  # that it was made from

    @property
    def shape(self) -> ShapePrior | None:
        """The prior that its updates use, if it records one."""
        return self.inherited_shape or (self.posterior.field.shape if self.posterior else None)

    def covariance(self, k: Floats, years: Floats) -> Floats:
        """Of the error in ln vol."""
        if self.posterior is None:
            return self.joint_error.covariance(k, years)
        return log_vol_covariance(self.surface, self.posterior, k, years)

    def on_carry(self, k: Floats, years: Floats) -> Floats:
        """The loadings of that error on the carry's factors."""
        return (self.posterior or self.joint_error).on_carry(k, years)

    @cached_property
    def band(self) -> Band:
        """As a table, whatever the method."""
        surface = self.surface
        if isinstance(surface.band, Band):
            return surface.band
        return model_bands(Estimate(surface.vol, surface.band, {}), surface.coverage.expiries).band

    @cached_property
    def joint_error(self) -> JointError:
        if self.posterior is None:
            return self.error or JointError.local(self.band)
        return JointError.of(self.band, self.covariance, self.posterior.on_carry)

    @cached_property
    def price_band(self) -> PriceBand | None:
        if (errors := self.surface.carry_errors) is None:
            return None
        k, times = band_points(self.band.total_vols), band_times(self.band.expiries)
        loadings = self.on_carry(k.ravel(), times.repeat(k.shape[1]))
        return price_band(self.band, errors, loadings.reshape(*k.shape, loadings.shape[1]))

    @cached_property
    def check(self) -> ArbitrageCheck:
        surface, moves = self.surface, self.diagnostics.projection
        if isinstance(surface.variance, VarianceSpline):
            check = by_proof(surface.variance, calendar_order=surface.calendar_order)
        else:
            check = by_scan(surface.variance, surface.coverage.expiries, calendar_order=surface.calendar_order)
        if amount := surface.quoting.displacement:
            check = replace(check, scope=f"{check.scope}; this holds for the underlying shifted by {amount:g}")
        return replace(check, largest_move=moves.largest_move, rms_move=moves.rms_move) if moves else check
