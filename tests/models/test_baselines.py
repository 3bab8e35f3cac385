import numpy as np
import pytest
from support import base, price_arbitrage, probe, vols

import volweave as vw
from volweave.formulas.hagan import hagan_vol
from volweave.formulas.ssvi import ssvi_variance

OTHERS = ["paper", "sabr", "gp", "ssvi", "spline", "nn"]


@pytest.mark.parametrize("method", OTHERS)
def test_each_answers_the_same_queries_unrepaired(method, tmp_path):
    surface, at = vw.fit(base(), method=method), {"strike": 100, "expiry": 0.25}
    assert surface.vol(**at) == pytest.approx(0.2, abs=0.006)
    assert surface.greeks(**at).delta == pytest.approx(0.52, abs=0.01)
    assert surface.vol_std(**at) > 0
    assert surface.cdf(strike=surface.strike(delta=0.25, expiry=0.25), expiry=0.25) == pytest.approx(0.76, abs=0.05)
    assert "unrepaired" in surface.summary()
    assert not surface.check_arbitrage().is_proof
    with pytest.raises(vw.InputError, match="arbitrage_free=True"):
        surface.save(tmp_path / "surface.json")


@pytest.mark.parametrize("method", OTHERS)
def test_each_can_be_projected_and_saved(method, tmp_path):
    surface = vw.fit(base(), method=method, arbitrage_free=True)
    surface.save(tmp_path / "surface.json")
    assert surface.check_arbitrage().proved
    assert price_arbitrage(surface) == 0
    assert surface.vol(strike=100, expiry=0.25) == pytest.approx(0.2, abs=0.006)
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "surface.json")), probe(surface))


@pytest.mark.parametrize("method", OTHERS)
def test_each_takes_a_single_quote(method):
    assert vw.fit(vols(1.0, [100], 0.2), method=method).vol(strike=100, expiry=1) == pytest.approx(0.2, abs=0.01)


def test_sabr_recovers_its_own_parameters():
    k = np.linspace(-0.3, 0.3, 9)
    sabr = vw.fit(vols(0.5, 100 * np.exp(k), hagan_vol(k, 0.5, 0.25, 0.5, -0.4, 0.9)), method="sabr").details["sabr"]
    np.testing.assert_allclose([sabr[name][0] for name in ("alpha", "rho", "nu")], [0.25, -0.4, 0.9], atol=1e-4)


def test_ssvi_recovers_its_own_parameters():
    k, years = np.tile(np.linspace(-0.3, 0.3, 9), 3), np.repeat([0.2, 0.5, 2.0], 9)
    table = vols(years, 100 * np.exp(k), np.sqrt(ssvi_variance(k, 0.04 * years, -0.6, 1.1, 0.4) / years))
    assert vw.fit(table, method="ssvi").details == pytest.approx({"rho": -0.6, "eta": 1.1, "gamma": 0.4}, abs=1e-3)


def test_a_baseline_shows_its_arbitrage():
    check = vw.fit(vols(0.25, [95, 100, 105], [0.2, 0.24, 0.2]), method="spline").check_arbitrage()
    assert not check
    assert "density is negative" in str(check)


def test_options_of_another_method_are_refused(base_surface):
    with pytest.raises(vw.InputError, match="prior= does not apply"):
        vw.fit(base(), method="gp", prior=base_surface)
    with pytest.raises(vw.InputError, match="Choose from"):
        vw.fit(base(), method="svi")


@pytest.mark.parametrize("method", ["sabr", "nn"])
def test_stating_a_default_setting_changes_nothing(method):
    k = np.linspace(-0.3, 0.3, 9)
    call_skew = vols(0.5, 100 * np.exp(k), hagan_vol(k, 0.5, 0.25, 0.5, 0.6, 2.0))
    stated = vw.fit(call_skew, method=method, settings=vw.PaperSettings(beta=0.5))
    np.testing.assert_array_equal(probe(stated), probe(vw.fit(call_skew, method=method)))
    np.testing.assert_allclose(stated.quotes.fitted_vol, call_skew.vol, atol=2e-3)


def test_a_stated_bound_holds_for_a_baseline():
    settings = vw.PaperSettings(rho_bounds=(-0.1, 0.9))
    assert vw.fit(base(), method="sabr", settings=settings).details["sabr"]["rho"] == pytest.approx([-0.1, -0.1])


def test_ssvi_follows_a_correlation_that_changes_with_expiry():
    k, years = np.tile(np.linspace(-0.3, 0.3, 9), 3), np.repeat([0.2, 0.5, 2.0], 9)
    truth = np.sqrt(ssvi_variance(k, 0.04 * years, np.repeat([-0.7, -0.5, -0.2], 9), 1.1, 0.4) / years)
    surface = vw.fit(vols(years, 100 * np.exp(k), truth), method="ssvi")
    np.testing.assert_allclose(surface.vol(log_moneyness=k, expiry=years), truth, atol=1e-4)
