import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import price_arbitrage

import volweave as vw


@settings(max_examples=12)
@given(st.floats(0.005, 4), st.floats(-2, 1.5), st.floats(0.8, 1.3))
def test_the_surface_passes_through_any_one_mark_and_stays_proved(thin, years, total_vols, ratio):
    at = {"log_moneyness": total_vols * 0.18 * years**0.5, "expiry": years}
    marked = thin.mark(**at, vol=ratio * thin.vol(**at))
    assert marked.vol(**at) == pytest.approx(ratio * thin.vol(**at), abs=2e-5)
    assert marked.check_arbitrage().proved
    assert price_arbitrage(marked) == 0


def test_neighbours_move_and_narrow_as_the_covariance_says(thin):
    at = {"log_moneyness": [-0.3, -0.35, -0.25, -0.3, 0.0], "expiry": [0.5, 0.5, 0.5, 0.7, 1.5]}
    vol, covariance = thin.vol(**at), thin.vol_cov(**at)
    step = 1.5 * np.sqrt(covariance[0, 0])
    marked = thin.mark(log_moneyness=-0.3, expiry=0.5, vol=vol[0] + step)
    np.testing.assert_allclose(marked.vol(**at) - vol, step * covariance[0] / covariance[0, 0], atol=0.05 * step)
    left = np.sqrt(np.maximum(covariance.diagonal() - covariance[0] ** 2 / covariance[0, 0], 0))
    np.testing.assert_allclose(marked.vol_std(**at), left, atol=0.15 * np.sqrt(covariance[0, 0]))


def test_a_mark_far_outside_the_band_leaves_distant_points_and_their_bands_alone(example):
    far = {"log_moneyness": [-0.3, 0.0], "expiry": 1.8}
    marked = example.mark(expiry="1M", log_moneyness=0, vol=0.2)
    np.testing.assert_allclose(marked.vol(**far), example.vol(**far), atol=2e-4)
    np.testing.assert_allclose(marked.vol_std(**far), example.vol_std(**far), atol=5e-4)


def test_a_delta_is_taken_at_the_marked_vol_and_earlier_marks_hold(example):
    marked = example.mark(expiry="3M", delta=[-0.25, 0.25], vol=[0.2, 0.14]).mark(expiry="3M", strike=5000, vol=0.17)
    np.testing.assert_allclose(marked.vol(expiry="3M", delta=[-0.25, 0.25]), [0.2, 0.14], atol=2e-5)
    assert marked.mark(expiry="3M", strike=5000, vol=0.165).vol(expiry="3M", strike=5000) == pytest.approx(
        0.165, abs=2e-5
    )


def test_a_whole_smile_can_be_marked(example):
    at = {"strike": np.arange(4400, 5500, 25), "expiry": "2026-06-19"}
    np.testing.assert_allclose(
        example.mark(**at, vol=example.vol(**at) + 0.01).vol(**at), example.vol(**at) + 0.01, atol=2e-5
    )


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"expiry": [0.25, 0.5], "log_moneyness": 0, "vol": [0.3, 0.1]}, r"calendar arbitrage: 30.00% .*; 10.00% at"),
        ({"expiry": 0.25, "strike": [4900, 5000, 5100], "vol": [0.15, 0.25, 0.15]}, "25.00% at strike 5000"),
        ({"expiry": 0.25, "strike": 5000, "vol": [0.15, 0.16]}, "one point two vols"),
        ({"expiry": [0.25, 0.26], "strike": [5000, 5040], "vol": [0.4, 0.1]}, "cannot hold.* at strike 50"),
        ({"expiry": 0.25, "strike": 5000, "vol": 14.2}, "0.142 for 14.2%"),
        ({"expiry": 0.25, "vol": 0.15}, "exactly one"),
        ({"expiry": 0.25, "strike": np.arange(4000, 6000), "vol": 0.2}, "at most 200"),
    ],
)
def test_marks_that_cannot_hold_are_refused_by_name(example, marks, message):
    with pytest.raises(vw.InputError, match=message):
        example.mark(**marks)
