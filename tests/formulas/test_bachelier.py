"""Bachelier's formula and its inverse against QuantLib, and far beyond where its prices underflow."""

import numpy as np
import pytest
import QuantLib as ql

from volweave.formulas import bachelier


def test_prices_and_their_inverse_agree_with_quantlib():
    random = np.random.default_rng(0)
    forward, total_vol = random.uniform(-0.01, 0.05, 300), 10 ** random.uniform(-4, -1, 300)
    strike = forward + total_vol * np.append(random.uniform(-5, 5, 299), 0)
    terms = [(ql.Option.Call if k >= f else ql.Option.Put, k, f) for k, f in zip(strike, forward, strict=True)]
    prices = np.array([ql.bachelierBlackFormula(*term, s) for term, s in zip(terms, total_vol, strict=True)])
    distance = np.abs(strike - forward)
    np.testing.assert_allclose(np.exp(bachelier.log_time_value(distance, total_vol)), prices, rtol=1e-8)
    theirs = [ql.bachelierBlackFormulaImpliedVol(*term, 1.0, price) for term, price in zip(terms, prices, strict=True)]
    np.testing.assert_allclose(bachelier.implied_total_vol(distance, np.log(prices)), theirs, rtol=1e-8)


def test_the_inverse_holds_at_any_distance():
    distance = np.append(np.geomspace(1e-12, 1e9, 400), bachelier.SERIES_ABOVE * np.array([1 - 1e-12, 1 + 1e-12]))
    logs = bachelier.log_time_value(distance, np.ones(len(distance)))
    np.testing.assert_allclose(bachelier.implied_total_vol(distance, logs), 1, rtol=1e-12)
    assert logs[-1] == pytest.approx(logs[-2], abs=1e-7)


@pytest.mark.parametrize("total_vol", [0.01, 0.3, 2.5])
def test_the_two_vols_give_one_price(total_vol):
    k = total_vol * np.linspace(-4, 4, 17)
    for ratio, normal in zip(np.exp(k), bachelier.normal_from_black(k, np.full(17, total_vol)), strict=True):
        kind = ql.Option.Call if ratio >= 1 else ql.Option.Put
        expected = ql.blackFormula(kind, ratio, 1.0, total_vol)
        assert ql.bachelierBlackFormula(kind, ratio, 1.0, normal) == pytest.approx(expected, rel=1e-8)


def test_vols_convert_where_the_price_underflows():
    """There Hagan's expansion in the total vol is nearly exact."""
    k, total_vol = np.array([-2, -0.5, -0.3, -0.2, 0.2, 0.4, 3]), np.full(7, 0.008)
    normal = bachelier.normal_from_black(k, total_vol)
    expansion = total_vol * np.expm1(k) / k * (1 - total_vol**2 * np.log(np.sinh(k / 2) / (k / 2)) / k**2)
    np.testing.assert_allclose(normal, expansion, rtol=1e-8)
    np.testing.assert_allclose(bachelier.black_from_normal(k, normal), total_vol, rtol=1e-12)


def test_a_put_worth_more_than_its_strike_has_no_black_vol():
    assert np.isnan(bachelier.black_from_normal(np.array([-3.0]), np.array([1.0]))).all()
