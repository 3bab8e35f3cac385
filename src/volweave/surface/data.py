"""A surface as plain data: all that a query needs, and nothing of how it was fitted."""

from dataclasses import dataclass, field

import numpy as np

from volweave.formulas.bachelier import normal_from_black
from volweave.market.curves import Curves
from volweave.market.observations import Coverage
from volweave.numerics.arrays import Floats, Pointwise
from volweave.quotes.quoting import Quoting
from volweave.quotes.timeline import Timeline
from volweave.surface.inferred import CarryErrors, Dividend, Event
from volweave.surface.spline import VarianceSpline
from volweave.surface.total_variance import TotalVariance


@dataclass(frozen=True, eq=False)
class SurfaceData:
    variance: TotalVariance
    band: Pointwise  # the standard deviation of ln vol
    curves: Curves
    timeline: Timeline
    coverage: Coverage
    calendar_order: bool  # whether total variance must rise with expiry
    carry_errors: CarryErrors | None  # None in a file of format version 1
    dividends: list[Dividend]
    events: list[Event]
    quoting: Quoting = field(default_factory=Quoting)

    @property
    def spot(self) -> float:
        """In the user's units, as the next two are. The curves are those of the displaced underlying."""
        return float(self.quoting.undisplaced(self.curves.spot))

    def forward(self, years: Floats) -> Floats:
        return self.quoting.undisplaced(self.curves.forward(years))

    def strike(self, k: Floats, years: Floats) -> Floats:
        return np.exp(k + self.curves.log_forward_at(years)) - self.quoting.displacement

    def normal_vol(self, k: Floats, years: Floats, vol: Floats | None = None) -> Floats:
        """Bachelier's vol of the price that the surface gives, or that Black's `vol` does."""
        root = np.sqrt(years)
        total_vol = (self.vol(k, years) if vol is None else vol) * root
        return self.curves.forward(years) * normal_from_black(k, total_vol) / root

    @property
    def spline(self) -> VarianceSpline:
        """The variance of a surface that is known to have been projected."""
        assert isinstance(self.variance, VarianceSpline)
        return self.variance

    def vol(self, k: Floats, years: Floats) -> Floats:
        return np.sqrt(self.variance(k, years) / years)
