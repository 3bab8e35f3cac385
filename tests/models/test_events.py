"""Events that nobody declared, in chains whose variance is known exactly."""

import numpy as np
import pandas as pd
import pytest
from support import vols, with_spread

import volweave as vw

DAYS = np.array([7, 14, 21, 28, 35, 49, 77])


def true_vol(days, event_day, move):
    return np.sqrt(0.3**2 + move**2 * (days >= event_day) * 365 / days)


def stock(event_day, move):
    days, x = np.repeat(DAYS, 7), np.tile(np.linspace(-1.5, 1.5, 7), len(DAYS))
    level = true_vol(days, event_day, move)
    table = vols(days / 365, 100 * np.exp(x * level * np.sqrt(days / 365)), level * (1 - 0.04 * x + 0.01 * x**2))
    return with_spread(table, 0.003).assign(exercise="american")


@pytest.mark.parametrize(("event_day", "move"), [(10, 0.08), (24, 0.05), (40, 0.1)])
def test_an_event_is_found_with_its_window_and_its_size(event_day, move, tmp_path):
    surface = vw.fit(stock(event_day, move))
    (event,) = surface.events.itertuples()
    assert event.earliest <= event_day / 365 <= event.latest <= event.earliest + 14.01 / 365
    assert event.move == pytest.approx(move, rel=0.1)
    assert not event.declared
    surface.save(tmp_path / "stock.json")
    pd.testing.assert_frame_equal(vw.load(tmp_path / "stock.json").events, surface.events)


@pytest.mark.parametrize("event_day", [8, 13])
def test_the_band_allows_for_the_event_on_either_side_of_a_day(event_day):
    low, high = vw.fit(stock(event_day, 0.08)).vol_band(log_moneyness=0, expiry=10 / 365)
    assert low < true_vol(10, event_day, 0.08) < high


def test_none_is_found_in_a_quiet_name_or_when_none_is_declared():
    assert vw.fit(stock(10, 0.0)).events.empty
    assert vw.fit(stock(10, 0.08), events=[]).events.empty


def test_a_declared_event_keeps_its_day():
    surface = vw.fit(stock(10, 0.08), events=[10 / 365])
    assert list(surface.events.declared) == [True]
    days = np.array([9, 11])
    np.testing.assert_allclose(surface.vol(log_moneyness=0, expiry=days / 365), true_vol(days, 10, 0.08), atol=0.015)
