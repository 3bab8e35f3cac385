"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from volweave.market.carry.estimate import Carry
from volweave.market.clock import Clock
from volweave.market.curves import HORIZON
from volweave.market.market import Market
from volweave.market.observations import Coverage
from volweave.models.mtgp.earlier_source import RelatedName, SameName
from volweave.models.mtgp.posterior import Posterior, Tabulated
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.models.paper.settings import PaperSettings
from volweave.numerics.arrays import Floats, Ints, Pointwise
from volweave.surface.inferred import Event

type Details = dict[str, Any]  # what a method learned, as plain data; each method has its own keys
CALENDAR_CLOCK = Clock(np.array([0.0, HORIZON]), np.array([0.0, HORIZON]))


@dataclass(frozen=True, eq=False)
class Problem:
    market: Market
    events: Floats | None  # those declared; None if nothing is said of them
    prior: SameName | RelatedName | None
    settings: PaperSettings
    shape: ShapePrior
    last_pass: Estimate | None = None  # of these quotes, under a carry so near that all it learned still holds


class LeftOut(NamedTuple):
    """Some quotes' vols as all the other quotes predict them."""

    rows: Ints
    vol: Floats
    std: Floats  # of the quote about that prediction


class CarryRevision(NamedTuple):
    """What the smiles add to the estimate of the carry."""

    carry: Carry  # as the fit took it, with its errors narrowed
    better: Carry | None  # if the quotes call for one, under which they should be fitted again
    is_slight: bool = False  # against most of their spreads


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's answer before any repair. Its functions are methods of plain data, so that it can be pickled."""

    vol: Pointwise
    log_vol_std: Pointwise
    details: Details
    notes: list[str] = field(default_factory=list)
    sabr_vol: Pointwise | None = None  # the SABR vols it learned from
    posterior: Posterior | None = None  # only the default method keeps one
    tabulate: Callable[[Floats, Floats], Tabulated] | None = None  # faster than those functions one by one
    revision: CarryRevision | None = None
    events: list[Event] = field(default_factory=list)
    left_out: LeftOut | None = None
    expiries: Floats | None = None  # where it knows the smile, if at more than the quoted expiries
    coverage: Coverage | None = None  # likewise, where it has seen quotes
    clock: Clock = CALENDAR_CLOCK
    outliers: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # rows of the chain
    thinned: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    unconverged: list[str] = field(default_factory=list)  # what an optimiser was seeking when it stopped short
