"""What a method is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from volweave.market.clock import Clock
from volweave.market.curves import HORIZON
from volweave.market.market import Market
from volweave.models.mtgp.earlier_source import EarlierSurface
from volweave.models.mtgp.posterior import Posterior
from volweave.models.paper.settings import PaperSettings
from volweave.numerics.arrays import Floats, Ints
from volweave.surface.total_variance import Pointwise

Details = dict[str, Any]  # what a method learned, as plain data; each method has its own keys
CALENDAR_CLOCK = Clock(np.array([0.0, HORIZON]), np.array([0.0, HORIZON]))


@dataclass(frozen=True, eq=False)
class Problem:
    market: Market
    events: Floats
    prior: EarlierSurface | None
    settings: PaperSettings


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's answer before any repair. Its functions are methods of plain data, so that it can be pickled."""

    vol: Pointwise
    log_vol_std: Pointwise
    details: Details
    notes: list[str] = field(default_factory=list)
    sabr_vol: Pointwise | None = None  # the SABR vols it learned from
    posterior: Posterior | None = None  # only the default method keeps one
    expiries: Floats | None = None  # where it knows the smile, if at more than the quoted expiries
    clock: Clock = CALENDAR_CLOCK
    outliers: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # rows of the chain
    left_out: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    unconverged: list[str] = field(default_factory=list)  # what an optimiser was seeking when it stopped short
