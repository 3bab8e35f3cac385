"""The paper's source task (section 3.2): SABR by slice, sampled with noise on a grid of strikes and expiries."""

from dataclasses import dataclass

import numpy as np

from volweave.market.market import Market
from volweave.models.estimate import Details
from volweave.models.paper.sabr_slices import NAMES, SlicedSabr, fit_slices
from volweave.models.paper.settings import Bounds, PaperSettings
from volweave.numerics.arrays import Floats
from volweave.surface.spline import durrleman
from volweave.surface.total_variance import LOWEST_PREDICTION, Predictor


@dataclass(frozen=True, eq=False)
class Synthetic:
    sabr: SlicedSabr
    expiries: Floats
    strikes: Floats
    k: Floats  # [expiry, strike]
    vols: Floats
    notes: list[str]

    @property
    def unconverged(self) -> list[str]:
        return [] if self.sabr.converged else ["SABR's parameters"]

    @property
    def details(self) -> Details:
        columns = dict(zip(NAMES, self.sabr.parameters.T.tolist(), strict=True))
        return {
            "sabr": {
                "beta": self.sabr.beta,
                "expiry": self.sabr.expiries.tolist(),
                **columns,
                "on_bounds": self.sabr.on_bounds,
            }
        }


def audit(sabr: SlicedSabr, k: Floats, years: Floats) -> list[str]:
    """What is wrong with the calibration, and with Hagan's expansion at these points."""
    negative = int((sabr.vol(k, years) <= LOWEST_PREDICTION).sum())
    butterflies = int((durrleman(k, *Predictor(sabr.vol).jet(k, years)[:3]) < 0).sum())
    notes = [
        f"SABR's {name} is on a bound at {n} of {len(sabr.expiries)} expiries." for name, n in sabr.on_bounds.items()
    ]
    if negative:
        notes.append(f"Hagan's vol is negative at {negative} of {len(k)} grid points, and is floored there.")
    if butterflies:
        notes.append(f"Hagan's smile has butterfly arbitrage at {butterflies} of {len(k)} grid points.")
    return notes


def synthesise(
    market: Market, settings: PaperSettings, bounds: tuple[Bounds, Bounds, Bounds], random: np.random.Generator
) -> Synthetic:
    """`bounds` apply where the settings give none."""
    quotes = market.observations.with_vol
    sabr = fit_slices(quotes, settings.beta, np.array(settings.bounds(bounds)))
    quoted = market.chain.table.strike[quotes.rows]
    strikes = np.unique(np.linspace(quoted.min(), quoted.max(), settings.grid[0]))
    expiries = np.unique(np.linspace(quotes.expiry[0], quotes.expiry[-1], settings.grid[1]))
    k, years = np.log(strikes / market.curves.forward(expiries)[:, None]), np.repeat(expiries, len(strikes))
    noise = settings.source_noise * random.standard_normal(k.size)
    vols = np.maximum(sabr.vol(k.ravel(), years), LOWEST_PREDICTION) + noise
    return Synthetic(sabr, expiries, strikes, k, vols.reshape(k.shape), audit(sabr, k.ravel(), years))
