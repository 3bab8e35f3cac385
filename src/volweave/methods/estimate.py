"""What a method is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from volweave.market.clock import Clock
from volweave.market.curves import HORIZON
from volweave.market.vols import Market
from volweave.numerics.arrays import Floats, Ints
from volweave.spline.model import Pointwise, VarianceModel

CALENDAR_CLOCK = Clock(np.array([0.0, HORIZON]), np.array([0.0, HORIZON]))


@dataclass(frozen=True)
class PaperSettings:
    """Settings of `method="paper"`. The SABR ones also apply to the `sabr` and `nn` baselines."""

    beta: float = 0.5
    source_noise: float = 0.01  # standard deviation, in vol
    grid: tuple[int, int] = (35, 35)  # strikes, then expiries
    alpha_bounds: tuple[float, float] = (0.01, 2.0)  # of alpha over F^(1 - beta), which is about the vol
    rho_bounds: tuple[float, float] = (-0.99, 0.0)
    nu_bounds: tuple[float, float] = (0.05, 1.5)
    embedding_size: int = 2
    seed: int = 0


@dataclass(frozen=True, eq=False)
class EarlierSurface:
    model: VarianceModel
    age: float  # years


@dataclass(frozen=True, eq=False)
class Problem:
    market: Market
    events: Floats
    prior: EarlierSurface | None
    settings: PaperSettings | None


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's answer before any repair."""

    vol: Pointwise
    relative_sd: Pointwise  # of the vol, over the vol
    details: dict[str, Any]  # plain data, for the summary and the saved file
    notes: list[str] = field(default_factory=list)
    source: Pointwise | None = None  # the SABR vols it learned from
    clock: Clock = CALENDAR_CLOCK
    outliers: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # rows of the chain
