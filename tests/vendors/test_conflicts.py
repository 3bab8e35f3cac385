"""Two columns that state the same term."""

import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest

import volweave as vw

ROWS = pd.DataFrame(
    {"contract": ["XSP260313C00100000", "XSP260313P00105000"], "expiration": "2026-03-13", "strike": [100, 105]}
).assign(type=["call", "put"], price=6.0)
TODAY = {"as_of": "2026-03-11"}


@pytest.mark.parametrize(
    ("column", "field", "wrong", "result", "by_column", "by_symbol"),
    [
        ("expiration", "expiry", "2026-03-12", "expiry", 1 / 365, 2 / 365),
        ("strike", "strike", [100, 106], "strike", 106, 105),
        ("type", "kind", "call", "kind", "call", "put"),
    ],
)
def test_a_column_against_the_symbol(column, field, wrong, result, by_column, by_symbol):
    table = ROWS.assign(**{column: wrong})
    with pytest.raises(vw.InputError, match=f"disagree on the {field}") as refusal:
        vw.read_chain(table, **TODAY)
    for chosen, expected in (({column: field}, by_column), ({"contract": "symbol"}, by_symbol)):
        assert f"columns={chosen}" in str(refusal.value)
        chain = vw.read_chain(table, columns=chosen, **TODAY)
        assert chain.quotes[result][1] == expected
        assert any("disagree" in note for note in chain.notes)


def test_strikes_in_another_unit_than_the_symbols():
    table = ROWS.assign(strike=ROWS.strike * 1000)
    with pytest.raises(vw.InputError, match=r"strike_scale=0\.001"):
        vw.read_chain(table, **TODAY)
    assert list(vw.read_chain(table, strike_scale=0.001, **TODAY).quotes.strike) == [100, 105]


@pytest.mark.parametrize(
    ("day", "symbol"), [("2014-03-21", "140322"), ("2014-03-22", "140321"), ("2014-04-17", "140419")]
)
def test_a_saturday_expiry_agrees_with_its_last_trading_day(day, symbol):
    chain = vw.read_chain(ROWS[:1].assign(expiration=day, contract=f"XSP{symbol}C00100000"), as_of="2014-03-03")
    assert f"{chain.quotes.settlement[0]:%d %H}" == ("17 16" if "04" in day[5:7] else "21 16")


def test_dates_outrank_a_count_of_days():
    table = ROWS.drop(columns="contract").assign(dte=1)
    with pytest.raises(vw.InputError, match=r"count of days.*as_of="):
        vw.read_chain(table)
    chain = vw.read_chain(table, **TODAY)
    assert chain.quotes.expiry[0] == 2 / 365
    assert any("counts 1 days where its dates are 2 apart" in note for note in chain.notes)
    assert not any("counts" in note for note in vw.read_chain(table.assign(dte=2), as_of="2026-03-11 01:00").notes)


def test_years_against_days():
    table = pd.DataFrame({"expiry": [0.25], "dte": 30, "strike": 100, "vol": 0.2})
    with pytest.raises(vw.InputError, match=r"'expiry'.*'dte'.*time to expiry"):
        vw.read_chain(table)
    assert vw.read_chain(table, columns={"dte": "days"}).quotes.expiry[0] == 30 / 365
    assert vw.read_chain(table.assign(dte=91)).quotes.expiry[0] == 0.25


def test_td_ameritrade_is_timed_by_its_stamps():
    quoted, expires = (pd.Timestamp(f"2026-03-{day} 16:00", tz="America/New_York").value // 10**6 for day in (16, 20))
    put = {"putCall": "PUT", "symbol": "XYZ_032026P52.5", "bid": 1, "ask": 2, "strikePrice": 52.5}
    put |= {"quoteTimeInLong": quoted, "expirationDate": expires, "daysToExpiration": 3}
    chain = vw.read_chain(StringIO(json.dumps({"symbol": "XYZ", "putExpDateMap": {"2026-03-20:3": {"52.5": [put]}}})))
    assert (chain.underlying, chain.quotes.exercise.iloc[0]) == ("XYZ", "american")
    np.testing.assert_allclose(chain.quotes.expiry, 4 / 365)


def test_two_columns_mapped_to_one_field_are_refused():
    table = pd.DataFrame({"expiry": 1.0, "strike": [90, 100, 110], "a": 0.2, "b": 0.3, "forward": 100})
    with pytest.raises(vw.InputError, match="maps both 'a' and 'b' to 'vol'"):
        vw.read_chain(table, columns={"a": "vol", "b": "vol"})
