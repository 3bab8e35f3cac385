"""A surface with the record of the fit that made it."""

from dataclasses import dataclass, replace
from functools import cached_property

from volweave.arbitrage.verdict import ArbitrageCheck, by_proof, by_scan
from volweave.fitting.covariance import model_band, price_band
from volweave.fitting.diagnostics import Diagnostics
from volweave.market.market import Market
from volweave.models.estimate import Estimate, LeftOut
from volweave.models.mtgp.posterior import Posterior
from volweave.surface.band import Band
from volweave.surface.data import SurfaceData
from volweave.surface.price_band import PriceBand
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import Pointwise


@dataclass(frozen=True, eq=False)
class Fit:
    surface: SurfaceData
    diagnostics: Diagnostics
    posterior: Posterior | None = None  # of the default method
    market: Market | None = None  # these three are not saved
    sabr_vol: Pointwise | None = None
    left_out: LeftOut | None = None

    @cached_property
    def price_band(self) -> PriceBand | None:
        surface = self.surface
        if surface.carry_errors is None:
            return None
        band = surface.band
        if not isinstance(band, Band):
            band = model_band(Estimate(surface.vol, band, {}), surface.coverage.expiries)
        return price_band(band, surface.carry_errors, self.posterior)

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
