import numpy as np
import pytest

import volweave as vw
from volweave.api.queries import fit_of
from volweave.fitting.covariance import summed_terms
from volweave.lab.simulated import listed_chain
from volweave.surface.band import band_points, band_times

AT = {"log_moneyness": np.linspace(-0.6, 0.3, 10), "expiry": np.array([[0.004], [0.03], [0.3], [0.31], [1.2], [6]])}


@pytest.fixture(scope="module", params=["full", "thin", "with a prior"])
def surface(request, example):
    if request.param == "full":
        return example
    few = listed_chain(seed=1).query("4500 < strike < 5400").groupby("expiry").tail(6)
    return vw.fit(few, prior=example if request.param == "with a prior" else None, events=["2026-04-22"])


def test_the_band_is_a_table_of_the_covariances_diagonal(surface):
    fit = fit_of(surface)
    band = fit.surface.band
    k, years = band_points(band.total_vols)[:, 8:-8:8], band_times(band.expiries)
    covariance = summed_terms(fit.surface, fit.posterior, k.ravel(), np.repeat(years, k.shape[1]))
    np.testing.assert_allclose(np.sqrt(covariance.diagonal()), band.table[:, 8:-8:8].ravel(), rtol=1e-4)


def test_the_covariance_is_one_and_agrees_with_the_band(surface):
    covariance, std = surface.vol_cov(**AT), surface.vol_std(**AT).ravel()
    np.testing.assert_allclose(covariance.diagonal(), std**2, rtol=1e-12)
    np.testing.assert_array_equal(covariance, covariance.T)
    assert np.linalg.eigvalsh(covariance / np.outer(std, std)).min() > -1e-9


def test_neighbours_err_together(surface):
    covariance = surface.vol_cov(log_moneyness=[-0.9, -0.89, 0.0], expiry=[0.3, 0.3, 1.5])
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert correlation[0, 1] > 0.98
    assert abs(correlation[0, 2]) < 0.3


def test_a_loaded_surface_has_the_same_covariance(surface, tmp_path):
    surface.save(tmp_path / "surface.json")
    np.testing.assert_allclose(vw.load(tmp_path / "surface.json").vol_cov(**AT), surface.vol_cov(**AT), rtol=1e-9)


def test_the_process_covariance_is_that_of_a_dense_solve(thin):
    posterior = fit_of(thin).posterior
    field, observed = posterior.field, posterior.observed
    k, years = (axis.ravel() for axis in np.meshgrid(np.linspace(-0.3, 0.2, 6), [0.03, 0.3, 0.31, 1.2]))
    times, slot = np.unique(np.append(years, observed.years), return_inverse=True)
    asked = field.points(k, times, slot[: len(k)]).design
    design = np.vstack([asked, field.points(observed.k, times, slot[len(k) :], observed.exposures).design])
    prior = sum(term.gram(design, field.coordinates(times), slot) for term in posterior._terms)
    cross, quoted = prior[: len(k), len(k) :], prior[len(k) :, len(k) :] + np.diag(observed.noise**2)
    dense = prior[: len(k), : len(k)] - cross @ np.linalg.solve(quoted, cross.T)
    np.testing.assert_allclose(posterior._process_covariance(k, years), dense, atol=1e-6 * dense.max())
