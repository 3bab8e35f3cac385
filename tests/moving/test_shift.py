import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import price_arbitrage, probe, vols

import volweave as vw

TOTAL_VOLS = np.linspace(-2.5, 2, 10)


def formula(surface, k, years, *, spot=0.0, vol=0.0, days=0.0, sticky=1.0):
    """From the first surface's own queries. It has no cash dividends."""

    def variance(k, years):
        return surface.vol(log_moneyness=k, expiry=years) ** 2 * years

    then = years + days / 365
    left = 1 - (variance(0, days / 365) if days else 0) / variance(0, then)
    return np.sqrt(left * variance((k + sticky * np.log1p(spot)) / np.sqrt(left), then) / years) + vol


@settings(max_examples=40)
@given(
    st.floats(-0.3, 0.3), st.floats(-0.045, 0.5), st.just(0.0) | st.floats(0.01, 30), st.sampled_from([0.0, 1.0, 1.5])
)
def test_any_shift_is_proved_and_is_the_formula_unless_that_has_an_arbitrage(example, spot, vol, days, sticky):
    move = {"spot": spot, "vol": vol, "days": days, "sticky": sticky}
    scenario = example.shift(**move)
    assert scenario.check_arbitrage().proved
    assert price_arbitrage(scenario) == 0
    assert scenario.spot == pytest.approx(example.spot * (1 + spot), rel=1e-12)
    if "had an arbitrage" not in scenario.summary():
        years = np.geomspace(max(scenario.expiries[0], 0.01), scenario.expiries[-1], 17)[:, None]
        k = TOTAL_VOLS * scenario.vol(log_moneyness=0, expiry=years) * np.sqrt(years)
        wanted = formula(example, k, years, **move)
        np.testing.assert_allclose(scenario.vol(log_moneyness=k, expiry=years), wanted, atol=1.5e-4)


def test_no_move_changes_nothing(example):
    np.testing.assert_array_equal(probe(example.shift()), probe(example))


def test_vols_stick_to_strikes_or_to_moneyness(example):
    at, near = {"strike": [4500, 5000, 5300], "expiry": [[0.1], [1]]}, {"log_moneyness": [-0.1, 0], "expiry": 0.3}
    np.testing.assert_allclose(example.shift(spot=-0.03).vol(**at), example.vol(**at), atol=1e-9)
    np.testing.assert_allclose(example.shift(spot=-0.2, sticky="moneyness").vol(**near), example.vol(**near), atol=1e-9)
    np.testing.assert_allclose(example.shift(spot=-0.2).forward([0.01, 1]), 0.8 * example.forward([0.01, 1]))


def test_cash_dividends_stay_as_the_spot_falls(payer):
    scenario, at = payer.shift(spot=-0.1), {"strike": [85, 100], "expiry": payer.expiries[:, None]}
    assert scenario.forward(2.0) == pytest.approx(payer.forward(2.0) - 10 * np.exp(0.05 * 2), rel=1e-6)
    np.testing.assert_allclose(scenario.vol(**at), payer.vol(**at), atol=1e-4)


def test_a_day_costs_what_theta_says(example):
    at = {"strike": [4600, 5000, 5300], "expiry": np.array([["2026-04-06"], ["2026-09-23"]]), "kind": "put"}
    change = example.shift(days=1).price(**at) - example.price(**at)
    np.testing.assert_allclose(365 * change, example.greeks(**at).theta, rtol=5e-3)


def test_futures_stay_put_when_the_front_one_expires():
    table = [vols(years, [0.9 * level, level, 1.1 * level], 0.4, level) for years, level in ((0.05, 20), (0.3, 24))]
    surface = vw.fit(pd.concat(table), futures=True)
    assert surface.shift(days=30).forward(0.3 - 30 / 365) == pytest.approx(24, rel=1e-6)


def test_a_repair_is_reported_with_its_size(example):
    scenario = example.shift(spot=0.3, sticky=3)
    assert scenario.check_arbitrage().proved
    assert "had an arbitrage" in scenario.summary()
    assert scenario.check_arbitrage().largest_move > 1e-4


@pytest.mark.parametrize(
    ("move", "message"),
    [
        ({"spot": -5}, "-0.05 for a fall of 5%"),
        ({"spot": 5100}, "relative move"),
        ({"vol": 2}, "0.02 for two vol points"),
        ({"vol": -0.2}, "leave none of the lowest"),
        ({"days": -1}, "cannot be negative"),
        ({"days": 5000}, "every expiry has passed"),
        ({"sticky": "delta"}, "Choose from"),
        ({"spot": [0.1, 0.2]}, "finite number"),
    ],
)
def test_a_bad_move_is_refused_by_name(example, move, message):
    with pytest.raises(vw.InputError, match=message):
        example.shift(**move)


def test_a_move_that_leaves_every_knot_on_one_side_is_proved():
    years, z = np.repeat([1 / 52, 1 / 12, 0.5], 7), np.tile(np.linspace(-2, 2, 7), 3)
    calm = vw.fit(vols(years, 100 * np.exp(z * 0.006 * np.sqrt(years)), 0.006 * (1 + 0.08 * z * z - 0.05 * z)))
    for move in (-0.3, 0.3):
        scenario = calm.shift(spot=move)
        assert scenario.check_arbitrage().proved
        assert price_arbitrage(scenario) == 0
