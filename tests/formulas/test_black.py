import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import textbook_black

import volweave as vw
from volweave.formulas.black import SERIES_BELOW, black


def exact_price(strike, total_vol, sign):
    with mpmath.workdps(60):
        strike, total_vol = mpmath.mpf(strike), mpmath.mpf(total_vol)
        d1 = -mpmath.log(strike) / total_vol + total_vol / 2
        return float(sign * (mpmath.ncdf(sign * d1) - strike * mpmath.ncdf(sign * (d1 - total_vol))))


@pytest.mark.parametrize("total_vol", [1e-4, 2 * SERIES_BELOW * 0.999, 2 * SERIES_BELOW * 1.001, 0.2, 1.0, 1.4, 4.0])
def test_prices_and_vols_to_1e_12_out_to_eight_deviations(total_vol):
    strikes = np.exp(total_vol * np.linspace(-8, 8, 33))
    signs = np.where(strikes >= 1, 1, -1)
    prices = [exact_price(strike, total_vol, sign) for strike, sign in zip(strikes, signs.tolist(), strict=True)]
    np.testing.assert_allclose(black(np.log(strikes), total_vol, signs), prices, rtol=1e-11)
    vols = vw.implied_vol(price=prices, strike=strikes, forward=1, expiry=1, kind=np.where(signs > 0, "call", "put"))
    np.testing.assert_allclose(vols, total_vol, rtol=1e-12)


@given(st.floats(0.02, 4), st.floats(1e-3, 3), st.floats(-3, 3), st.sampled_from(["call", "put"]), st.floats(0.5, 1.1))
def test_a_price_gives_its_vol_back(vol, years, total_vols, kind, discount):
    strike = 100 * np.exp(total_vols * vol * np.sqrt(years) / (1 + vol * np.sqrt(years)))
    price = discount * textbook_black(100, strike, years, vol, 1 if kind == "call" else -1)
    assert vw.implied_vol(
        price=price, strike=strike, forward=100, expiry=years, kind=kind, discount=discount
    ) == pytest.approx(vol, rel=1e-8)


def test_each_price_without_a_vol_has_a_status():
    vol, status = vw.invert_prices(
        price=[19.5, 101, 5.6372, np.nan], strike=[80, 90, 100, 100], forward=100, expiry=0.5
    )
    assert list(status) == ["too_low", "too_high", "ok", "missing"]
    np.testing.assert_allclose(vol, [np.nan, np.nan, 0.2, np.nan], atol=1e-5)


def test_intrinsic_value_says_nothing_of_vol():
    assert set(vw.invert_prices(price=[70, 70 - 1e-14], strike=30, forward=100, expiry=0.1).status) == {"no_time_value"}


def test_an_answer_does_not_depend_on_its_neighbours():
    prices = np.random.default_rng(0).uniform(0.1, 30, 20_001)
    together = vw.implied_vol(price=prices, strike=105, forward=100, expiry=1)
    assert [vw.implied_vol(price=price, strike=105, forward=100, expiry=1) for price in prices[::1000]] == list(
        together[::1000]
    )


def test_bad_terms_are_named():
    with pytest.raises(vw.InputError, match=r"strike\[1\] is -5"):
        vw.implied_vol(price=1, strike=[100, -5], forward=100, expiry=1)
    with pytest.raises(vw.InputError, match="'straddle'"):
        vw.implied_vol(price=1, strike=100, forward=100, expiry=1, kind="straddle")
