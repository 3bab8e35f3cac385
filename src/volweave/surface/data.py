"""A surface as plain data: all that a query needs, and nothing of how it was fitted."""

from dataclasses import dataclass, field

import numpy as np

from volweave.market.curves import Curves
from volweave.market.observations import Coverage
from volweave.numerics.arrays import Floats
from volweave.quotes.quoting import Quoting
from volweave.quotes.timeline import Timeline
from volweave.surface.inferred import CarryErrors, Dividend, Event
from volweave.surface.total_variance import Pointwise, TotalVariance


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

    def vol(self, k: Floats, years: Floats) -> Floats:
        return np.sqrt(self.variance(k, years) / years)
