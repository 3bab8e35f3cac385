"""An earlier surface, or a related name's, as a source for today."""

from dataclasses import dataclass

import numpy as np

from volweave.market.observations import Coverage
from volweave.models.mtgp.forecast import Earlier, Forecast
from volweave.models.mtgp.movement import Movement
from volweave.models.mtgp.sabr_source import SabrSource
from volweave.models.mtgp.shape_prior import MovePrior, Relatedness
from volweave.numerics.arrays import Floats
from volweave.surface.joint_error import JointError
from volweave.surface.moved import Moved
from volweave.surface.spline import VarianceSpline


@dataclass(frozen=True, eq=False)
class SameName:
    """A surface that today's continues."""

    earlier: Earlier
    expected_spot: float
    coverage: Coverage  # of the expiries that it brings, from now
    is_superseded: bool  # today's quotes span them all, and show the events afresh
    noise: dict[str, float]  # the variances that it learned, over their typical values


@dataclass(frozen=True, eq=False)
class RelatedName:
    """A surface that lends only the shape of its smiles."""

    variance: VarianceSpline
    error: JointError
    elapsed: float  # years; zero if its expiries have all passed


@dataclass(frozen=True, eq=False)
class EarlierSource:
    moved: Moved
    error: JointError
    relatedness: Relatedness
    is_same_name: bool
    noise: dict[str, float]

    @classmethod
    def continuing(cls, prior: SameName, forecast: Forecast, move: MovePrior) -> "EarlierSource":
        """Its error holds the move, so it is typically very near the market, the more so the newer it is."""
        distance = move.distance * np.sqrt(np.clip(forecast.days, move.least_days, 1))
        relatedness = Relatedness(float(distance), move.tail_shape, move.most_cost)
        return cls(forecast.moved, forecast.error, relatedness, True, prior.noise)

    @classmethod
    def lent(cls, prior: RelatedName, sabr: SabrSource, expiries: Floats, move: MovePrior) -> "EarlierSource":
        """Its smiles, in total vols, at the level that SABR gives today's quotes. So its events stay behind."""
        times = sabr.parts.times
        theta = np.append(0.0, sabr.vol(0 * times[1:], times[1:]) ** 2 * times[1:])
        moved = Moved(prior.variance, prior.elapsed, times, theta, 0 * times)
        error = Movement(moved, prior.error, move, move.related_days, 0.0, []).joint_error(expiries)
        return cls(moved, error, Relatedness(move.related_distance, move.tail_shape, move.related_cost), False, {})

    def log_vol(self, k: Floats, years: Floats) -> Floats:
        return np.log(self.moved(k, years) / years) / 2
