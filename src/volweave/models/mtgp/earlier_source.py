"""An earlier surface, or a related name's, as a source for today."""

from dataclasses import dataclass

import numpy as np

from volweave.market.observations import Coverage, Observations
from volweave.models.mtgp.forecast import Earlier, Forecast
from volweave.models.mtgp.movement import Movement
from volweave.models.mtgp.sabr_source import SabrSource, fit_sabr_source
from volweave.models.mtgp.shape_prior import MovePrior, Relatedness
from volweave.numerics.arrays import Floats
from volweave.surface.joint_error import JointError, mode_grid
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
class Reversion:
    """A part of a surface that no quote has reached for long gives way to the smooth shape of the rest."""

    sabr: SabrSource
    weights: Floats  # on it, at the points of the band


def _smoothed(forecast: Forecast, like: SabrSource) -> SabrSource:
    """SABR through the forecast, on the same clock, and nearest where the forecast is sure."""
    times, k = mode_grid(forecast.error.band)
    k, years = k[:, 1:-1].ravel(), times.repeat(len(k[0]) - 2)
    vol = np.sqrt(forecast.moved(k, years) / years)
    spread = vol * forecast.error.band(k, years) / like.prior.spread_noise
    return fit_sabr_source(Observations(np.arange(len(k)), k, years, vol, vol, vol, spread), like.parts, like.prior)


@dataclass(frozen=True, eq=False)
class EarlierSource:
    moved: Moved
    error: JointError
    relatedness: Relatedness
    reversion: Reversion | None  # only the same name has one
    noise: dict[str, float]
    least_variance: float = 0.0  # the share of its error's that remains, however well a few quotes agree with it

    @classmethod
    def continuing(cls, prior: SameName, forecast: Forecast, sabr: SabrSource, move: MovePrior) -> EarlierSource:
        """Its error holds the move, so it is typically very near the market, the more so the newer it is."""
        days, moved, error = forecast.movement.days, forecast.moved, forecast.error
        distance = float(move.distance * np.sqrt(np.clip(days, move.least_days, 1)))
        reversion = Reversion(_smoothed(forecast, sabr), forecast.reversion)
        relatedness = Relatedness(distance, move.tail_shape, move.most_cost)
        return cls(moved, error, relatedness, reversion, prior.noise, 1 / (1 + days / move.short_days))

    @classmethod
    def lent(cls, prior: RelatedName, sabr: SabrSource, expiries: Floats, move: MovePrior) -> EarlierSource:
        """Its smiles, in total vols, at the level that SABR gives today's quotes. So its events stay behind."""
        times = sabr.parts.times
        theta = np.append(0.0, sabr.vol(0 * times[1:], times[1:]) ** 2 * times[1:])
        moved = Moved(prior.variance, prior.elapsed, times, theta, 0 * times)
        error = Movement(moved, prior.error, move, move.related_days, 0.0, []).joint_error(expiries)
        return cls(moved, error, Relatedness(move.related_distance, move.tail_shape, move.related_cost), None, {})

    def log_vol(self, k: Floats, years: Floats) -> Floats:
        log_vol = np.log(self.moved(k, years) / years) / 2
        if self.reversion is None:
            return log_vol
        weight = self.error.band.interpolate(self.reversion.weights, k, years)
        return log_vol + weight * (np.log(self.reversion.sabr.vol(k, years)) - log_vol)
