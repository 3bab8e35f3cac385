"""The covariance of a fitted surface's error in ln vol. The band is a table of its diagonal.

It is the sum of three terms: the model's own error, the distance that the projection moved the model's mean, and the
wandering of vol outside the expiries that the model knows.
"""

from dataclasses import replace

import numpy as np

from volweave.models.estimate import Estimate
from volweave.models.mtgp.posterior import Posterior
from volweave.numerics.arrays import Floats
from volweave.surface.band import NARROWEST, WIDEST, Band, band_points, band_times, extrapolation_covariance
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors
from volweave.surface.price_band import PriceBand
from volweave.surface.total_variance import Predictor, TotalVariance, on_grid

LARGEST_MOVE = 0.3  # of ln vol


def model_band(estimate: Estimate, quoted: Floats) -> Band:
    """Of the model's own error."""
    expiries = quoted if estimate.expiries is None else estimate.expiries
    total_vols = np.sqrt(Predictor(estimate.vol)(np.zeros(len(expiries)), expiries))
    table = on_grid(estimate.log_vol_std, band_points(total_vols), band_times(expiries))
    return Band(expiries, total_vols, table.clip(NARROWEST, WIDEST))


def _moved(raw: TotalVariance, projected: TotalVariance, k: Floats, years: Floats) -> Floats:
    return (np.log(projected(k, years) / raw(k, years)) / 2).clip(-LARGEST_MOVE, LARGEST_MOVE)


def with_projection(band: Band, raw: TotalVariance, projected: TotalVariance) -> Band:
    """Where the projection had to move the mean, the surface is that much less sure."""
    moved = on_grid(lambda *at: _moved(raw, projected, *at), band_points(band.total_vols), band_times(band.expiries))
    return replace(band, table=np.hypot(band.table, moved))


def price_band(band: Band, errors: CarryErrors, loadings: Floats) -> PriceBand:
    """Regress the error of ln vol on those of ln F and ln D, given its loadings at the band's points."""
    of_carry = np.stack(errors.at(band_times(band.expiries)), axis=2)
    shared = loadings @ of_carry[:, : loadings.shape[2]]
    slopes = shared @ np.linalg.pinv(of_carry.mT @ of_carry, rcond=1e-8, hermitian=True)
    rest = np.sqrt(np.maximum(band.table**2 - np.vecdot(slopes, shared), NARROWEST**2))
    return PriceBand(errors, replace(band, table=rest), *np.ascontiguousarray(np.moveaxis(slopes, 2, 0)))


def summed_terms(surface: SurfaceData, posterior: Posterior, k: Floats, years: Floats) -> Floats:
    inside = years.clip(posterior.times[0], posterior.times[-1])
    moved = _moved(Predictor(posterior.vol), surface.variance, k, inside)
    by_projection = np.outer(moved, moved) * posterior.local_correlation(k, inside)
    return posterior.error_covariance(k, inside) + by_projection + extrapolation_covariance(np.log(years / inside))


def log_vol_covariance(surface: SurfaceData, posterior: Posterior, k: Floats, years: Floats) -> Floats:
    """The band interpolates its table, so the sum is scaled to agree with it at every point."""
    covariance = summed_terms(surface, posterior, k, years)
    scale = surface.band(k, years) / np.sqrt(covariance.diagonal())
    return (covariance + covariance.T) / 2 * np.outer(scale, scale)
