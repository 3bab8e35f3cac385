import numpy as np
import pandas as pd
import pytest
from support import EXAMPLE, as_prices, base, probe, textbook_black, vols

import volweave as vw
from volweave.lab import simulated


def prices(expiry, strike, kind, price, **more):
    return pd.DataFrame({"expiry": expiry, "strike": strike, "kind": kind, "price": price, **more})


def test_an_empty_book_is_refused_unless_last_prices_are_asked_for():
    live = as_prices(base())
    dead = live.assign(last=(live.bid + live.ask) / 2, bid=0.0, ask=0.0)
    with pytest.raises(vw.InputError, match="no live quotes"):
        vw.fit(dead)
    assert vw.fit(dead, use_last=True).vol(strike=100, expiry=1) == pytest.approx(0.21, abs=2e-4)
    is_dead = live.strike.isin([90, 110]) | ((live.strike == 80) & (live.kind == "call"))
    quotes = vw.fit(pd.concat([dead[is_dead], live[~is_dead]]).sort_index()).quotes
    assert list(quotes.reason == "no live quote") == list(is_dead)


@pytest.mark.parametrize("junk", [(0.0, 1e-5), (np.nan, np.inf)])
def test_a_missing_vol_is_the_same_as_no_row(junk):
    table = base()
    table.loc[[1, 3], "vol"] = junk
    surface = vw.fit(table)
    assert list(np.flatnonzero(~surface.quotes.used)) == [1, 3]
    assert "vol missing" in surface.summary()
    np.testing.assert_array_equal(probe(surface), probe(vw.fit(base().drop([1, 3]))))


def test_prices_outrank_a_vendors_vols():
    assert vw.fit(as_prices(base()).assign(vol=1e-5)).vol(strike=100, expiry=1) == pytest.approx(0.21, abs=2e-4)


def test_a_zero_bid_is_only_an_upper_bound():
    table = as_prices(vols(7 / 365, np.arange(96.0, 105), 0.2), 0.005)
    wing = pd.DataFrame({"expiry": [7 / 365], "strike": 50, "kind": "put", "bid": 0.0, "ask": 0.05})
    surface = vw.fit(pd.concat([table, wing]))
    assert surface.vol(strike=100, expiry=7 / 365) == pytest.approx(0.2, abs=1e-3)
    assert "upper bound" in surface.quotes.reason.iloc[-1]
    assert surface.price(strike=50, expiry=7 / 365, kind="put") <= 0.05


def test_an_upper_bound_holds_the_wing_down():
    table = as_prices(base()[:5])
    free = vw.fit(table).price(strike=60, expiry=0.25, kind="put")
    wing = pd.DataFrame({"expiry": [0.25], "strike": 60, "kind": "put", "bid": 0.0, "ask": 0.6 * free})
    assert vw.fit(pd.concat([table, wing])).price(strike=60, expiry=0.25, kind="put") <= 0.6 * free


def test_carry_is_implied_from_parity():
    values = [8.9268, 6.0253, 6.6639, 8.5664, 4.8689, 11.5753, 36.563]
    surface = vw.fit(prices(1.0, [95, 95, 100, 100, 105, 105, 60], ["call", "put"] * 3 + ["call"], values), spot=100)
    assert surface.forward(1) == pytest.approx(98.02, abs=0.005)
    assert surface.discount(1) == pytest.approx(0.9608, abs=1e-4)
    assert surface.quotes.used.iloc[-1]
    np.testing.assert_allclose(surface.quotes.vol, 0.2, atol=1e-3)


def test_parity_shrugs_off_stale_pairs():
    chain, random = simulated.listed_chain(10, 60), np.random.default_rng(0)
    is_stale = (chain.kind == "call") & (chain.strike < 4800) & (random.random(len(chain)) < 0.35)
    chain.loc[is_stale, ["bid", "ask"]] += random.uniform(20, 300, (is_stale.sum(), 1))
    surface = vw.fit(chain)
    years = surface.expiries
    np.testing.assert_allclose(
        surface.forward(years), simulated.SPOT * np.exp((simulated.RATE - simulated.DIVIDEND_YIELD) * years), rtol=5e-5
    )
    np.testing.assert_allclose(surface.discount(years), np.exp(-simulated.RATE * years), atol=4e-4)


def test_prices_without_a_vol_keep_their_reasons():
    table = prices([0.5, 0.5, 0.5, 0.1], [80, 90, 100, 30], "call", [19.5, 101, 5.6372, 70], forward=100)
    quotes = vw.fit(table).quotes
    assert [reason.split(":")[0] for reason in quotes.reason] == [
        "price too low",
        "price too high",
        "fitted",
        "no time value, so no information on vol",
    ]
    assert quotes.vol[2] == pytest.approx(0.2, abs=1e-5)


@pytest.mark.parametrize("method", ["mtgp", "sabr", "spline"])
def test_the_forward_between_expiries_is_geometric(method):
    assert vw.fit(vols([1.0, 3.0], [100, 144], 0.2, forward=[100, 144]), method=method).forward(2) == pytest.approx(120)


def test_premiums_in_coin():
    table = prices([0.25], 52000, "call", 0.11924, forward=52000)
    assert vw.fit(table, premium="coin").quotes.vol[0] == pytest.approx(0.6, abs=1e-4)
    with pytest.raises(vw.InputError, match="premium='coin'"):
        vw.fit(table)


def test_a_forward_is_implied_from_premiums_in_coin():
    table = as_prices(base(), 0.001)
    surface = vw.fit(table.assign(bid=table.bid / 100, ask=table.ask / 100), premium="coin")
    assert (surface.forward(1), surface.vol(strike=100, expiry=1)) == pytest.approx((100, 0.21), abs=1e-4)


def test_percent_is_asked_for_and_a_real_600_percent_is_accepted(base_surface):
    percent = base().assign(vol=lambda table: 100 * table.vol)
    with pytest.raises(vw.InputError, match="vol_unit='percent'"):
        vw.fit(percent)
    np.testing.assert_allclose(probe(vw.fit(percent, vol_unit="percent")), probe(base_surface), atol=1e-7)
    assert vw.fit(prices([7 / 365], 20, "call", 6.4438, forward=20)).vol(strike=20, expiry=7 / 365) == pytest.approx(
        6, abs=2e-3
    )


def test_a_rate_in_percent_is_pointed_at():
    table = prices([0.5], 100, "put", 5.7972)
    assert vw.fit(table, spot=100, rate=-0.006).quotes.vol[0] == pytest.approx(0.2, abs=1e-5)
    with pytest.raises(vw.InputError, match=r"rate is -0\.6.*-0\.006"):
        vw.fit(table, spot=100, rate=-0.6)


def test_calls_alone_take_a_stated_carry():
    calls = pd.read_csv(EXAMPLE).query("kind == 'call'")
    surface = vw.fit(
        calls, rate={0.1: simulated.RATE, "2030-01-01": simulated.RATE}, dividend_yield=simulated.DIVIDEND_YIELD
    )
    assert surface.vol(strike=5000, expiry=0.5) == pytest.approx(vw.fit(EXAMPLE).vol(strike=5000, expiry=0.5), abs=5e-4)


def test_settlement_prices_at_the_minimum_tick_are_bounds():
    strikes = np.arange(60.0, 145, 5)
    signs = np.where(strikes < 100, -1, 1)
    settled = np.maximum(textbook_black(100, strikes, 0.1, 0.25, signs).round(2), 0.01)
    surface = vw.fit(prices(0.1, strikes, np.where(signs > 0, "C", "P"), settled), forward=100)
    assert surface.quotes.reason[settled == 0.01].str.contains("upper bound").all()
    np.testing.assert_allclose(surface.vol(strike=[90, 100, 110], expiry=0.1), 0.25, atol=1.5e-3)


def test_a_cash_dividend_leaves_the_forward_on_its_ex_date():
    surface = vw.fit(base().drop(columns="forward"), spot=100, rate=0.0, dividends={0.4: 2.0})
    np.testing.assert_allclose(surface.forward([0, 0.399, 0.4, 1, 2]), [100, 100, 98, 98, 98])


def test_a_stale_spot_is_noted_and_not_used(example):
    surface = vw.fit(EXAMPLE, spot=4800)
    assert "spot 4800 is stale" in surface.summary()
    assert surface.spot == pytest.approx(5000, abs=0.5)
    np.testing.assert_allclose(probe(surface), probe(example), rtol=1e-5)
