"""Strikes, premiums, vols and expiries in other units and types."""

import json
from contextlib import suppress
from datetime import timedelta
from io import StringIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from support import as_prices, vols
from typer.testing import CliRunner

import volweave as vw
from volweave.cli import app
from volweave.vendors.options import ReadOptions

PRICES = as_prices(vols(0.25, np.linspace(0.6, 0.8, 9), 0.24, 0.7), half=1e-5)


@pytest.mark.parametrize("level", [{}, {"forward": 70, "spot": 70}, {"forward": 0.7, "spot": 0.7}])
def test_strikes_in_cents(level):
    surface = vw.fit(PRICES.assign(strike=PRICES.strike * 100, **level), strike_scale=0.01)
    assert surface.vol(strike=0.7, expiry=0.25) == pytest.approx(0.24, abs=1e-4)
    assert surface.spot == pytest.approx(0.7, rel=1e-3)


def test_premiums_in_dollars_on_the_command_line(tmp_path):
    PRICES.assign(strike=PRICES.strike * 100, forward=70).to_csv(tmp_path / "chain.csv")
    options = ["--premium-scale", "100", "--strike-scale", "1", "--venue", "cme", "-o", str(tmp_path / "out.json")]
    assert CliRunner().invoke(app, ["fit", str(tmp_path / "chain.csv"), *options]).exit_code == 0
    surface = vw.load(tmp_path / "out.json")
    assert surface.vol(strike=70, expiry=0.25) == pytest.approx(0.24, abs=1e-4)
    assert json.loads((tmp_path / "out.json").read_text())["surface"]["timeline"]["venue_name"] == "cme"


def book(root, forward, unit=1.0):
    """Options at 80% with four weeks to run, named as crypto venues name them."""
    table = as_prices(vols(28 / 365, forward * np.linspace(0.8, 1.2, 9), 0.8, forward), half=1e-5 * forward)
    names = [f"{root}-3APR26-{q.strike:g}-{q.kind[0].upper()}".replace(".", "d") for q in table.itertuples()]
    return pd.DataFrame({"instrument_name": names, "bid_price": table.bid / unit, "ask_price": table.ask / unit})


@pytest.mark.parametrize(
    ("root", "forward", "unit"), [("ETH", 2000, 2000), ("ETH", 2000, 1), ("SOL", 100, 1), ("XRP", 2, 1)]
)
def test_coins_are_told_from_dollars(root, forward, unit):
    surface = vw.fit(book(root, forward, unit), as_of="2026-03-06")
    assert surface.vol(strike=forward, expiry="2026-04-03") == pytest.approx(0.8, abs=1e-3)


def test_dollars_are_not_accepted_as_coins():
    with pytest.raises(vw.InputError, match="premium='cash'"):
        vw.read_chain(book("ETH", 2000), as_of="2026-03-06", premium="coin")


def test_a_usdc_book_may_start_with_its_perpetual():
    perpetual = pd.DataFrame({"instrument_name": ["AVAX_USDC-PERPETUAL"], "bid_price": 7.9, "ask_price": 8.1})
    surface = vw.fit(pd.concat([perpetual, book("AVAX_USDC", 8)]).assign(mark_price=1), as_of="2026-03-06")
    assert surface.vol(strike=8, expiry="2026-04-03") == pytest.approx(0.8, abs=1e-3)
    assert not surface.quotes.used.iloc[0]


def test_bybit_is_in_dollars():
    ticker = {"symbol": "ETH-3APR26-2000-C-USDT", "bid1Price": "0.5", "ask1Price": "0.7", "underlyingPrice": "1500"}
    quote = vw.read_chain(StringIO(json.dumps({"result": {"list": [ticker]}, "time": 1772784000000}))).quotes.iloc[0]
    assert (quote.bid, quote.ask, quote.forward, quote.expiry) == (0.5, 0.7, 1500, 28 / 365)


def test_a_venue_in_coin_and_one_in_dollars_are_not_read_as_one(tmp_path):
    deribit = {"instrument_name": "ETH-3APR26-1900-C", "bid_price": 0.01, "ask_price": 0.011, "mark_price": 0.0105}
    bybit = {"symbol": "ETH-3APR26-2000-C-USDT", "bid1Price": 0.5, "ask1Price": 0.7, "underlyingPrice": 1500}
    with ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("deribit.csv", pd.DataFrame([deribit]).assign(underlying_price=1500).to_csv(index=False))
        archive.writestr("bybit.csv", pd.DataFrame([bybit]).to_csv(index=False))
    with pytest.raises(vw.InputError, match="in the unit of their premiums"):
        vw.read_chain(tmp_path / "both.zip", as_of="2026-03-06")


def test_vol_beside_last_prices_is_a_volume():
    table = PRICES.assign(Last=PRICES.ask - 1e-5, Vol=np.arange(18) + 20).drop(columns=["bid", "ask"])
    with pytest.raises(vw.InputError, match="use_last=True"):
        vw.read_chain(table)
    assert vw.fit(table, use_last=True).vol(strike=0.7, expiry=0.25) == pytest.approx(0.24, abs=1e-4)
    with pytest.raises(vw.InputError, match="as a volume would be"):
        vw.read_chain(table.drop(columns="Last"))


@pytest.mark.parametrize("days", [[1, 7, 14, 30], [1, 7, 30], [1, 2, 3, 7], [2, 9, 16], [7, 14, 21], [1, 30, 60]])
def test_whole_numbers_that_may_be_days_are_asked_about(days):
    table = vols(days, [100] * len(days), 0.2)
    with pytest.raises(vw.InputError, match=r"columns=\{'expiry': 'days'\}"):
        vw.read_chain(table)
    np.testing.assert_allclose(vw.read_chain(table, columns={"expiry": "days"}).quotes.expiry * 365, days)
    np.testing.assert_array_equal(vw.read_chain(table, columns={"expiry": "years"}).quotes.expiry, days)


@pytest.mark.parametrize("years", [[1, 2, 3], [1, 2, 3, 5, 7, 10], [1, 5, 10, 12, 20, 30], [0.5, 7, 14]])
def test_a_ladder_of_years_is_years(years):
    np.testing.assert_array_equal(vw.read_chain(vols(years, [100] * len(years), 0.2)).quotes.expiry, years)


@pytest.mark.parametrize("duration", [pd.Timedelta(hours=36), timedelta(hours=36), np.timedelta64(36, "h")])
def test_a_duration_is_an_expiry(duration):
    rest = PRICES.drop(columns="expiry")
    chains = [vw.read_chain(rest, expiry=duration)]
    for table in (rest.assign(**{name: duration}) for name in ("expiry", "dte", "ttm")):
        chains += [vw.read_chain(table), vw.read_chain(StringIO(table.to_csv()))]
    for chain in chains:
        np.testing.assert_allclose(chain.quotes.expiry * 8760, 36)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_missing_kind_sets_its_quote_aside(dtype):
    quotes = vw.read_chain(PRICES.assign(kind=pd.Series([pd.NA, *PRICES.kind[1:]], dtype=dtype))).quotes
    assert list(quotes.used) == [False] + [True] * 17
    assert pd.isna(quotes.kind[0])


@pytest.mark.parametrize("curve", [{"10Y": 0.04}, {pd.Timedelta(days=3650): 0.04}, pd.Series({"10 years": 0.04})])
def test_a_rate_curve_by_tenor(curve):
    assert list(vw.read_chain(PRICES, rate=curve).carry.rates.times) == [10]


ODD = [
    *(pd.NA, pd.NaT, None, np.nan, np.inf, -1, 0, 10**400, 1e308, True, 1j, "", "x", b"x", [1, 7], (), {"a": 1}),
    *(np.array([1.0, 2.0]), pd.Timedelta(0), np.timedelta64(1, "M"), np.datetime64("NaT", "s"), pd.Period("2026-03")),
]
FULL = PRICES[::5].assign(as_of="2026-03-06", spot=0.7, underlying="X", exercise="e", root="X", time="10:00", dte=91)


@pytest.mark.parametrize("column", [*FULL, "symbol", "forward", "am_settlement", "contract_size"])
def test_odd_cells_give_a_result_or_an_input_error(column):
    for value in ODD:
        for cells in ([value] * len(FULL), [value, *FULL.get(column, FULL.spot)[1:]]):
            with suppress(vw.InputError):
                table = FULL.assign(**{column: pd.Series(cells, FULL.index, object)})
                assert len(vw.read_chain(table).quotes) == len(FULL)


@pytest.mark.parametrize("option", ReadOptions.__annotations__)
def test_odd_options_give_a_result_or_an_input_error(option):
    table, needed = PRICES.drop(columns="expiry"), {"expiry": 0.25, "as_of": "2026-03-06"}
    for value in (*ODD, *({0.5: odd} for odd in ODD), {pd.NA: 0.01}, {(1, 2): 0.01}, {None: 0.01}, {10**400: 0.01}):
        with suppress(vw.InputError):
            assert len(vw.read_chain(table, **needed | {option: value}).quotes) == len(table)


def test_a_dated_zero_curve_asks_undated_quotes_for_their_date(tmp_path):
    quotes = pd.DataFrame({"expiry": 0.5, "strike": [90, 100, 110], "vol": 0.2, "forward": 100})
    (curve := tmp_path / "zero.csv").write_text("date,days,rate\n2026-03-06,30,3.5\n")
    with pytest.raises(vw.InputError, match=r"zero\.csv has curves by date, but the quotes have none\. Pass as_of="):
        vw.read_chain(quotes, rate=curve)
    assert list(vw.read_chain(quotes, rate=curve, as_of="2026-03-06").carry.rates.rates) == [0.035]


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_a_rate_file_that_is_no_curve_is_told_what_a_curve_has(write, tmp_path):
    getattr(pd.DataFrame({"tenor": ["1M"], "yield": [4.0]}), write)(path := tmp_path / "yields")
    with pytest.raises(vw.InputError, match=r"yields is no saved surface and no zero curve.*days, rate"):
        vw.read_chain(PRICES, rate=path)


@pytest.mark.parametrize(
    ("curve", "rate"), [({0: 0.05, 1: 0.03}, 0.045), ({"2026-03-05": 0.01, "2026-03-06": 0.05}, 0.05)]
)
def test_a_rate_curve_may_start_at_the_valuation_time(curve, rate):
    quotes = vols(0.25, np.linspace(80, 120, 9), 0.2, 100).drop(columns=["forward", "discount"], errors="ignore")
    surface = vw.fit(quotes, spot=100, rate=curve, as_of="2026-03-06")
    assert surface.discount(0.25) == pytest.approx(np.exp(-rate * 0.25), rel=1e-12)
    assert surface.forward(0.25) == pytest.approx(100 * np.exp(rate * 0.25), rel=1e-12)


def test_a_rate_curve_that_lies_in_the_past_is_refused():
    with pytest.raises(vw.InputError, match="rate ends before the valuation time"):
        vw.read_chain(PRICES, rate={"2026-03-05": 0.05}, as_of="2026-03-06")


@pytest.mark.parametrize("line", [2, 9])
def test_a_percentage_among_strikes_is_refused_wherever_it_stands(line):
    strikes = ["80", "85", "90", "95", "100", "105", "110", "115"]
    strikes[line - 2] += "%"
    text = pd.DataFrame({"expiry": 1, "strike": strikes, "vol": 0.2, "forward": 100}).to_csv(index=False)
    with pytest.raises(vw.InputError, match=f"line {line}, column 'strike'.*a percentage"):
        vw.read_chain(StringIO(text))
