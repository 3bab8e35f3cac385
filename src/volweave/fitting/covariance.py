"""The covariance of a fitted surface's error in ln vol. The band is a table of its diagonal.

It is the sum of three terms: the model's own error, the distance that the projection moved the model's mean, and the
wandering of vol outside the expiries that the model knows.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from volweave.models.estimate import Estimate
from volweave.models.mtgp.posterior import Posterior
from volweave.numerics.arrays import Floats
from volweave.surface.band import COLUMNS, NARROWEST, WIDEST, Band, band_points, band_times, extrapolation_covariance
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors
from volweave.surface.price_band import PriceBand
from volweave.surface.total_variance import LOWEST_PREDICTION, Predictor, TotalVariance, in_chunks, on_grid

LARGEST_MOVE = 0.3  # of ln vol


class ModelBands(NamedTuple):
    band: Band  # of the model's own error
    given_carry: Band
    vols: Floats  # the model's, at the same points


def model_bands(estimate: Estimate, quoted: Floats) -> ModelBands:
    expiries, raw = quoted if estimate.expiries is None else estimate.expiries, Predictor(estimate.vol)
    total_vols = np.sqrt(raw(np.zeros(len(expiries)), expiries))
    at = band_points(total_vols).ravel(), band_times(expiries).repeat(COLUMNS)
    if estimate.tabulate:
        vols, *stds = in_chunks(estimate.tabulate, *at)
    else:
        vols, stds = estimate.vol(*at), [estimate.log_vol_std(*at)] * 2
    band, given_carry = (Band(expiries, total_vols, std.reshape(-1, COLUMNS).clip(NARROWEST, WIDEST)) for std in stds)
    return ModelBands(band, given_carry, vols)


def _moved(vols: Floats, projected: TotalVariance, k: Floats, years: Floats) -> Floats:
    ratio = projected(k, years) / (np.maximum(vols, LOWEST_PREDICTION) ** 2 * years)
    return (np.log(ratio) / 2).clip(-LARGEST_MOVE, LARGEST_MOVE)


def with_projection(model: ModelBands, projected: TotalVariance) -> Band:
    """Where the projection had to move the mean, the surface is that much less sure."""
    band = model.band
    moved = on_grid(partial(_moved, model.vols, projected), band_points(band.total_vols), band_times(band.expiries))
    return replace(band, table=np.sqrt(band.table**2 + moved**2))


def price_band(band: Band, errors: CarryErrors, loadings: Floats) -> PriceBand:
    """Regress the error of ln vol on those of ln F and ln D, given its loadings at the band's points."""
    of_carry = np.stack(errors.at(band_times(band.expiries)), axis=2)
    shared = loadings @ of_carry[:, : loadings.shape[2]]
    slopes = shared @ np.linalg.pinv(of_carry.mT @ of_carry, rcond=1e-8, hermitian=True)
    rest = np.sqrt(np.maximum(band.table**2 - np.vecdot(slopes, shared), NARROWEST**2))
    return PriceBand(errors, replace(band, table=rest), *np.ascontiguousarray(np.moveaxis(slopes, 2, 0)))


def summed_terms(surface: SurfaceData, posterior: Posterior, k: Floats, years: Floats) -> Floats:
    inside = years.clip(posterior.times[0], posterior.times[-1])
    moved = _moved(posterior.vol(k, inside), surface.variance, k, inside)
    by_projection = np.outer(moved, moved) * posterior.local_correlation(k, inside)
    return posterior.error_covariance(k, inside) + by_projection + extrapolation_covariance(np.log(years / inside))


def log_vol_covariance(surface: SurfaceData, posterior: Posterior, k: Floats, years: Floats) -> Floats:
    """The band interpolates its table, so the sum is scaled to agree with it at every point."""
    covariance = summed_terms(surface, posterior, k, years)
    scale = surface.band(k, years) / np.sqrt(covariance.diagonal())
    return (covariance + covariance.T) / 2 * np.outer(scale, scale)
