"""A surface answers `delta=` in the convention that it was given. QuantLib says what each delta is."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from support import DATA, base, needs_real_files

import volweave as vw

FX = pd.DataFrame(
    {
        "expiry": ["2W", "6M", "1Y", "5Y"],
        "atm": [0.11, 0.12, 0.125, 0.14],
        "rr25": [-0.01, -0.02, -0.025, -0.03],
        "bf25": [0.002, 0.003, 0.0035, 0.004],
    }
)
MARKET = {"spot": 150.0, "rate": 0.01, "dividend_yield": 0.045}
CHANGING = {"delta_type": {0: "spot", "2Y": "forward"}, "premium_adjusted": True, "atm": {0: "dns", "3Y": "forward"}}


def quantlib_delta(surface, strike, years, sign, delta_type, premium_adjusted):
    convention = getattr(ql.DeltaVolQuote, "Pa" * premium_adjusted + {"spot": "Spot", "forward": "Fwd"}[delta_type])
    discounts = np.exp(-MARKET["rate"] * years), np.exp(-MARKET["dividend_yield"] * years)
    total_vol = surface.vol(strike=strike, expiry=years) * np.sqrt(years)
    return ql.BlackDeltaCalculator(int(sign), convention, MARKET["spot"], *discounts, total_vol).deltaFromStrike(strike)


@pytest.mark.parametrize(("atm", "strangle"), [("dns", "market"), ("forward", "smile")])
@pytest.mark.parametrize("premium_adjusted", [False, True])
@pytest.mark.parametrize("delta_type", ["spot", "forward"])
def test_a_surface_gives_back_the_brokers_quotes(delta_type, premium_adjusted, atm, strangle):
    said = {"delta_type": delta_type, "premium_adjusted": premium_adjusted}
    surface = vw.fit(FX, **MARKET, **said, atm=atm, strangle=strangle)
    table = surface.term_structure()[
        ["atm", "risk_reversal", "butterfly" if strangle == "smile" else "market_strangle"]
    ]
    np.testing.assert_allclose(table, FX[["atm", "rr25", "bf25"]], atol=2e-4)
    for years in surface.expiries:
        for delta in (-0.7, -0.25, -1e-4, 0.01, 0.25, 0.4):
            strike = float(surface.strike(delta=delta, expiry=years))
            assert quantlib_delta(surface, strike, years, np.sign(delta), **said) == pytest.approx(delta, rel=1e-7)


@pytest.fixture(scope="module")
def changing():
    return vw.fit(FX, **MARKET, **CHANGING, strangle="smile")


@pytest.mark.parametrize(
    ("years", "delta_type"), [(0.01, "spot"), (0.7, "spot"), (1.9, "spot"), (1.99, "forward"), (2.5, "forward")]
)
def test_a_convention_holds_from_its_own_start_though_nothing_is_quoted_there(changing, years, delta_type):
    strike = float(changing.strike(delta=0.25, expiry=years))
    assert quantlib_delta(changing, strike, years, 1, delta_type, True) == pytest.approx(0.25, abs=1e-5)


def test_every_query_takes_the_same_delta(changing):
    at = {"expiry": np.array([[0.5], [3]]), "delta": [-0.1, 0.25]}
    strike = changing.strike(**at)
    for name in ("vol", "vol_std", "vol_cov", "price", "price_std", "greeks", "density", "cdf", "local_vol"):
        query = getattr(changing, name)
        np.testing.assert_allclose(query(**at), query(strike=strike, expiry=at["expiry"]), rtol=1e-8, atol=1e-14)


def test_conventions_are_saved_and_shown(changing, tmp_path):
    changing.save(tmp_path / "fx.json")
    loaded = vw.load(tmp_path / "fx.json")
    pd.testing.assert_frame_equal(loaded.term_structure([0.1, 1, 3, 8]), changing.term_structure([0.1, 1, 3, 8]))
    text = " ".join(loaded.summary().split())
    assert "At first: spot deltas, premium-adjusted, ATM at the delta-neutral straddle, smile strangles" in text
    assert "From 2y: forward deltas" in text
    assert "From 3y: forward deltas, premium-adjusted, ATM at the forward" in text
    assert loaded.summary().to_dict()["delta_conventions"][-1]["atm"] == "forward"


def test_an_adjusted_call_is_the_one_past_the_peak_and_none_lies_above_it(changing):
    strikes = np.linspace(40, 160, 600)
    deltas = np.array([quantlib_delta(changing, strike, 3, 1, "forward", True) for strike in strikes])
    assert changing.strike(delta=deltas.max() - 1e-3, expiry=3) > strikes[deltas.argmax()]
    for delta, years in ((deltas.max() + 1e-3, 3), (0.99, 1)):
        with pytest.raises(vw.InputError, match="No strike has delta"):
            changing.vol(delta=delta, expiry=years)


def test_quotes_by_strike_take_a_convention_too():
    table = base().drop(columns="forward").assign(strike=1.5 * base().strike)
    surface = vw.fit(table, **MARKET, delta_type="spot", premium_adjusted=True)
    strike = float(surface.strike(delta=-0.25, expiry=1))
    assert quantlib_delta(surface, strike, 1, -1, "spot", True) == pytest.approx(-0.25, abs=1e-6)
    assert "Quoting" not in vw.fit(table, **MARKET).summary()


@needs_real_files
def test_a_terminals_sheet_comes_back_from_the_term_structure():
    path = DATA / "grids/eurusd_and_spx_sheets_2023-08-15.xlsx"
    said = {"delta_type": {0: "spot", "2Y": "forward"}, "premium_adjusted": False, "atm": "dns", "strangle": "smile"}
    surface = vw.fit(path, underlying="EURUSD", spot=1.09, rate=0.053, dividend_yield=0.037, **said)
    sheet = pd.read_excel(path, index_col=0, skiprows=[1])
    for size in (25, 10):
        found = surface.term_structure(delta=size / 100)[["atm", "risk_reversal", "butterfly"]]
        np.testing.assert_allclose(100 * found, sheet[["ATM", f"{size}D RR", f"{size}D BF"]], atol=0.02)


@needs_real_files
@pytest.mark.parametrize("name", ["clark_quotes", "eurgbp_2026-01-30", "reiswich_wystup_2009-01-20"])
def test_published_tables_come_back_from_the_term_structure(name):
    path = DATA / "fx" / f"{name}.csv"
    table = pd.read_csv(path).rename(columns=lambda c: c.replace("_dns", "").replace("market_strangle", "ms"))
    for pair, rows in table.groupby(table.get("pair", np.full(len(table), ""))):
        surface = vw.fit(path, underlying=pair) if pair else vw.fit(path, rate=0.037)
        for size in (size for size in (25, 10) if f"rr{size}_pct" in rows):
            found = surface.term_structure(delta=size / 100)[["atm", "risk_reversal", "market_strangle"]]
            np.testing.assert_allclose(100 * found, rows[["atm_pct", f"rr{size}_pct", f"ms{size}_pct"]], atol=0.02)
