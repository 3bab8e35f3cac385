import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import volweave as vw
from volweave.api.queries import fit_of
from volweave.market import american_vols

DAYS = ql.Actual365Fixed()


def quantlib_price(spot, strike, days, vol, kind, rate, dividend_yield=0.0, dividends=None):
    today = ql.Settings.instance().evaluationDate
    curves = [ql.YieldTermStructureHandle(ql.FlatForward(today, level, DAYS)) for level in (dividend_yield, rate)]
    flat = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), vol, DAYS))
    process = ql.BlackScholesMertonProcess(ql.makeQuoteHandle(spot), *curves, flat)
    option = ql.VanillaOption(
        ql.PlainVanillaPayoff(1 if kind == "call" else -1, float(strike)), ql.AmericanExercise(today, today + days)
    )
    due = {day: cash for day, cash in (dividends or {}).items() if day <= days}
    if due:
        schedule = ql.DividendVector([today + day for day in due], list(due.values()))
        scheme, escrowed = ql.FdmSchemeDesc.Douglas(), ql.FdBlackScholesVanillaEngine.Escrowed
        option.setPricingEngine(
            ql.FdBlackScholesVanillaEngine(process, schedule, 400, 300, 0, scheme, False, -1e300, escrowed)
        )
    else:
        option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.accurateScheme()))
    return option.NPV()


def american_chain(rate, dividend_yield, dividends=None, level=0.25, expiries=(21, 60, 180, 365, 730)):
    rows = []
    for days in expiries:
        for x in np.linspace(-1.8, 1.8, 11):
            strike, vol = (
                round(100 * np.exp(x * level * np.sqrt(days / 365)), 1),
                level * (1 - 0.08 * x + 0.015 * x * x),
            )
            for kind in ("call", "put"):
                price = quantlib_price(100, strike, days, vol, kind, rate, dividend_yield, dividends)
                rows.append((days / 365, strike, kind, price - 0.005, price + 0.005, vol))
    return pd.DataFrame(rows, columns=["expiry", "strike", "kind", "bid", "ask", "truth"]).assign(
        exercise="american", spot=100
    )


def worst_miss(surface, chain):
    return (surface.quotes.vol - chain.truth)[surface.quotes.used].abs().max()


QUARTERLY = {45 + 91 * n: 0.8 for n in range(8)}
CASES = [
    (0.06, 0.0, None, 0.25),
    (0.06, 0.03, None, 0.15),
    (0.02, 0.06, None, 0.3),
    (0.0, 0.0, None, 0.3),
    (0.05, 0.01, None, 0.7),
    (0.05, 0.0, QUARTERLY, 0.25),
]


@pytest.mark.parametrize(("rate", "dividend_yield", "dividends", "level"), CASES)
def test_quantlibs_prices_give_the_true_vols_back(rate, dividend_yield, dividends, level):
    chain = american_chain(rate, dividend_yield, dividends, level)
    cash = {day / 365: amount for day, amount in (dividends or {}).items()}
    assert worst_miss(vw.fit(chain, rate=rate, dividend_yield=dividend_yield, dividends=cash), chain) < 5e-4
    implied = vw.fit(chain, dividends=cash)
    assert worst_miss(implied, chain) < 1e-3
    assert -np.log(implied.discount(1)) == pytest.approx(rate, abs=1.5e-3)


@pytest.mark.parametrize("rate", [0.0, 0.001, -0.005])
@pytest.mark.parametrize("dividend_yield", [0.0, 0.002])
def test_a_rate_near_zero_is_found_although_premiums_have_a_kink_there(rate, dividend_yield):
    chain = american_chain(rate, dividend_yield, None, 0.2)
    surface = vw.fit(chain, dividends={})
    assert worst_miss(surface, chain) < 2e-4
    assert -np.log(surface.discount(1)) == pytest.approx(rate, abs=3e-4)


def test_american_puts_alone_show_no_false_skew():
    table = pd.DataFrame({"expiry": 1.0, "strike": [90, 100, 110], "kind": "put", "price": [3.745, 7.656, 13.376]})
    surface = vw.fit(table, spot=100, rate=0.06, exercise="american")
    np.testing.assert_allclose(surface.quotes.fitted_vol, 0.25, atol=5e-4)
    np.testing.assert_allclose(
        surface.price(strike=table.strike, expiry=1, kind="put", exercise="american"), table.price, atol=0.01
    )


def test_a_large_cash_dividend_and_its_model_are_recorded(tmp_path):
    price = quantlib_price(50, 50, 182, 0.3, "call", 0.03, dividends={73: 4.0})
    table = pd.DataFrame({"expiry": [182 / 365], "strike": 50, "kind": "call", "price": price, "exercise": "american"})
    vw.fit(table, spot=50, rate=0.03, dividends={0.2: 4}).save(tmp_path / "surface.json")
    surface, at = vw.load(tmp_path / "surface.json"), {"strike": 50, "expiry": 182 / 365}
    assert surface.vol(**at) == pytest.approx(0.3, abs=5e-4)
    assert surface.price(**at, exercise="american") == pytest.approx(price, abs=2e-3)
    assert "escrowed" in surface.summary()


def test_options_on_futures():
    strikes = np.arange(80.0, 125, 5)
    rows = [
        (1.0, strike, kind, quantlib_price(100, strike, 365, 0.3, kind, 0.05, 0.05))
        for strike in strikes
        for kind in ("call", "put")
    ]
    surface = vw.fit(
        pd.DataFrame(rows, columns=["expiry", "strike", "kind", "price"]), futures=True, exercise="american"
    )
    np.testing.assert_allclose(surface.vol(strike=strikes, expiry=1), 0.3, atol=5e-4)
    assert surface.check_arbitrage().calendar_free is None


def test_a_foreign_table_must_say_its_exercise_style_unless_parity_does():
    def foreign(rate):
        return american_chain(rate, 0.0).drop(columns="exercise").rename(columns={"kind": "Type", "expiry": "T"})

    with pytest.raises(vw.InputError, match="exercise='american'"):
        vw.fit(foreign(0.05))
    assert "parity holds" in vw.fit(foreign(0.0)).summary()


def test_an_american_price_is_never_under_exercise_or_the_european(example):
    at = {"strike": np.linspace(2000, 9000, 29), "expiry": 1.5, "kind": "put"}
    assert (
        example.price(**at, exercise="american") >= np.maximum(example.price(**at), at["strike"] - 5000) - 0.5
    ).all()


def test_a_large_unstated_dividend_is_found():
    chain = american_chain(0.05, 0.0, {35: 4.0})
    surface = vw.fit(chain)
    (dividend,) = surface.dividends.itertuples()
    assert dividend.earliest <= 35 / 365 <= dividend.latest
    assert dividend.amount == pytest.approx(4.0, abs=0.05)
    assert worst_miss(surface, chain) < 2e-3


def test_quarterly_dividends_are_found_and_saved(tmp_path):
    chain = american_chain(0.05, 0.0, QUARTERLY, expiries=(14, 30, 60, 90, 120, 180, 270, 365))
    surface = vw.fit(chain)
    found, ex_dates = surface.dividends, np.array(list(QUARTERLY)[:4]) / 365
    assert len(found) == len(ex_dates)
    assert ((found.earliest <= ex_dates) & (ex_dates <= found.latest) & ~found.declared).all()
    assert found.amount[0] == pytest.approx(0.8, abs=0.01)
    assert ((found.amount - 0.8).abs() < np.minimum(3 * found.amount_std, 0.1)).all()
    assert worst_miss(surface, chain) < 1e-3
    surface.save(tmp_path / "stock.json")
    loaded = vw.load(tmp_path / "stock.json")
    pd.testing.assert_frame_equal(loaded.dividends, found)
    pd.testing.assert_frame_equal(loaded.carry, surface.carry)


def test_no_dividend_is_found_where_none_is_paid():
    assert vw.fit(american_chain(0.05, 0.0)).dividends.empty


def test_declared_dividends_rule():
    found = vw.fit(american_chain(0.05, 0.0, {35: 4.0}), dividends={35 / 365: 3.9}).dividends
    assert (list(found.amount), list(found.declared)) == ([3.9], [True])


def test_declaring_the_next_dividend_leaves_room_for_later_ones():
    chain = american_chain(0.05, 0.0, QUARTERLY, expiries=(14, 30, 60, 90, 120, 180, 270, 365))
    surface = vw.fit(chain, dividends={45 / 365: 0.8})
    assert list(surface.dividends.declared) == [True, False, False, False]
    assert worst_miss(surface, chain) < 1e-3


@pytest.mark.parametrize("dividends", [None, QUARTERLY, {35: 4.0}], ids=["none", "quarterly", "large"])
def test_the_shortcut_out_of_the_money_gives_the_vols_of_a_search(dividends, monkeypatch):
    chain = american_chain(0.05, 0.0, dividends).assign(bid=lambda t: 0.98 * t.bid, ask=lambda t: 1.02 * t.ask)
    known = {"rate": 0.05, "dividends": {day / 365: cash for day, cash in (dividends or {}).items()}}
    fit = fit_of(vw.fit(chain, **known))
    monkeypatch.setattr(american_vols, "SMALL_SHARE", -1)
    searched, used = fit.market.all_vols, fit.market.ledger.in_use
    assert np.nanmax(np.abs(fit.market.vols.mid - searched.mid)[used]) < 1e-4
    for side in ("bid", "ask"):
        misses = getattr(fit.market.vols, side) - getattr(searched, side)
        assert np.nanmax(np.abs(misses / searched.half_spread)[used]) < 0.1


def test_a_put_in_the_money_is_fitted_at_its_own_vol_when_the_call_has_a_stub_ask():
    rows = []
    for strike in (115, 120, 125):
        call, put = (quantlib_price(100, strike, 730, 0.25, kind, 0.06) for kind in ("call", "put"))
        rows += [(strike, "call", call - 0.05, 105), (strike, "put", put - 0.05, put + 0.05)]
    table = pd.DataFrame(rows, columns=["strike", "kind", "bid", "ask"]).assign(expiry=2.0, exercise="american")
    surface = vw.fit(table, spot=100, rate=0.06, forward=100 * np.exp(0.12))
    np.testing.assert_allclose(surface.vol(strike=[115, 120, 125], expiry=2), 0.25, atol=0.003)
