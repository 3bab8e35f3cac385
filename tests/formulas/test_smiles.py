import numpy as np
import pytest
import QuantLib as ql
from support import central_difference

from volweave.formulas.hagan import SERIES_BELOW, hagan_vol, smile, time_factor
from volweave.formulas.heston import Heston
from volweave.formulas.ssvi import largest_eta, largest_eta_at, ssvi_variance
from volweave.lab.heston import REGIMES
from volweave.surface.spline import durrleman
from volweave.surface.total_variance import Predictor


@pytest.mark.parametrize(("beta", "rho", "nu"), [(0.5, -0.7, 0.9), (1.0, 0.6, 1.4), (0.0, -0.2, 0.3)])
def test_hagan_agrees_with_quantlib(beta, rho, nu):
    strikes = np.array([50, 80, 99.9999, 100, 120, 200])
    expected = [ql.sabrVolatility(strike, 100, 1.5, 0.3 * 100 ** (1 - beta), beta, nu, rho) for strike in strikes]
    np.testing.assert_allclose(hagan_vol(np.log(strikes / 100), 1.5, 0.3, beta, rho, nu), expected, rtol=1e-9)


@pytest.mark.parametrize("rho", [-0.9, 0.0, 0.5])
@pytest.mark.parametrize("z", [-20.0, -1.0, -1e-3, SERIES_BELOW / 3, 0.4, 7.0])
def test_the_smiles_derivatives(z, rho):
    by_rho = central_difference(lambda r: np.log(smile(z, r)[0]), rho, 1e-6)
    by_log_z = central_difference(lambda x: np.log(smile(z * np.exp(x), rho)[0]), 0, 1e-6)
    np.testing.assert_allclose(smile(z, rho)[1:], [by_log_z, by_rho], atol=1e-8)


@pytest.mark.parametrize("rho", [-0.999999, 0.999999])
@pytest.mark.parametrize("nu", [0.0, 1.0])
def test_sabr_is_continuous_at_its_limits(rho, nu):
    k = np.array([0, 1e-14, -1e-14, 1e-8, -1e-8])
    vols = hagan_vol(k, 1.0, 0.2, 0.5, rho, nu)
    np.testing.assert_allclose(vols, vols[0], rtol=1e-7)
    np.testing.assert_allclose([smile(z, rho)[1:] for z in -k * nu / 0.2], 0, atol=1e-7)


def test_hagans_time_factor_can_be_negative():
    assert time_factor(np.zeros(1), 20, 0.2, 1.0, -0.95, 1.5) == pytest.approx(-1.75, abs=0.01)


@pytest.mark.parametrize("model", [*list(REGIMES.values())[::3], Heston(3.0, 0.5, 1.5, 0.5, 0.3)])
@pytest.mark.parametrize("days", [30, 365, 1095])
def test_heston_agrees_with_quantlib(model, days):
    today, strikes = ql.Settings.instance().evaluationDate, np.array([0.7, 0.95, 1.0, 1.1, 1.3])
    flat = ql.YieldTermStructureHandle(ql.FlatForward(today, 0.0, ql.Actual365Fixed()))
    process = ql.HestonProcess(
        flat, flat, ql.makeQuoteHandle(1.0), model.v0, model.kappa, model.theta, model.vol_of_vol, model.rho
    )
    expected = []
    for strike in strikes:
        option = ql.VanillaOption(
            ql.PlainVanillaPayoff(1 if strike >= 1 else -1, strike), ql.EuropeanExercise(today + days)
        )
        option.setPricingEngine(ql.AnalyticHestonEngine(ql.HestonModel(process), 1e-13, 1_000_000))
        expected.append(option.NPV())
    np.testing.assert_allclose(model.time_value(np.log(strikes), days / 365), expected, atol=1e-12, rtol=0)


def test_hestons_far_wing_stays_smooth_where_prices_are_below_rounding():
    k = np.linspace(0.3, 0.7, 21)
    model = REGIMES["Strong Correlation"]
    assert model.time_value(k, 0.08)[-1] < 1e-30
    assert np.abs(np.diff(model.vol(k, 0.08), 4))[-5:].max() < 1e-6


@pytest.mark.parametrize(("rho", "gamma"), [(-0.9, 0.5), (0.0, 0.3), (0.7, 0.05)])
def test_ssvi_at_its_bound_has_no_butterfly(rho, gamma):
    model = Predictor(lambda k, t: np.sqrt(ssvi_variance(k, t, rho, largest_eta(rho, gamma), gamma) / t))
    k, theta = (grid.ravel() for grid in np.meshgrid(np.linspace(-6, 6, 401), np.geomspace(1e-3, 20, 30)))
    assert durrleman(k, *model.jet(k, theta)[:3]).min() > -1e-5


@pytest.mark.parametrize("rho", [-0.95, 0.0, 0.6])
def test_the_bound_for_all_slices_is_the_least_of_those_for_each(rho):
    each = largest_eta_at(np.geomspace(1e-8, 1e8, 4001), rho, 0.3)
    assert each.min() == pytest.approx(largest_eta(rho, 0.3), rel=1e-4)
