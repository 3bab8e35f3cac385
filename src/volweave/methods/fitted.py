"""A fitted surface as plain data: all that is needed to answer queries, to report and to save."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from volweave.arbitrage.verdict import ArbitrageCheck, by_proof, by_scan
from volweave.market.american import EarlyExercise
from volweave.market.curves import Curves
from volweave.market.observations import Coverage
from volweave.market.vols import Market
from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline
from volweave.spline.model import Pointwise, VarianceModel
from volweave.spline.variance import VarianceSpline


@dataclass(frozen=True, eq=False)
class Fitted:
    model: VarianceModel
    band: Pointwise  # the standard deviation of the vol, over the vol
    curves: Curves
    early_exercise: EarlyExercise
    timeline: Timeline
    coverage: Coverage
    calendar_order: bool
    account: dict[str, Any]  # of the fit, as `methods.account` writes it
    market: Market | None = None  # these two are not saved
    source: Pointwise | None = None

    def vol(self, k: Floats, years: Floats) -> Floats:
        return np.sqrt(self.model.variance(k, years) / years)

    @cached_property
    def check(self) -> ArbitrageCheck:
        if isinstance(self.model, VarianceSpline):
            moves = self.account["projection"]
            check = by_proof(self.model, calendar_order=self.calendar_order)
            return replace(check, largest_move=moves["largest_move"], rms_move=moves["rms_move"])
        return by_scan(self.model, self.coverage.expiries, calendar_order=self.calendar_order)
