"""Each vendor's layout, on made-up rows."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import volweave as vw

HOUR = 1 / 8760
CBOE_HEADER = "Expiration Date,Calls,Last Sale,Bid,Ask,IV,Strike,Puts,Last Sale,Bid,Ask,IV\n"


def read(text, **options):
    return vw.read_chain(io.StringIO(text), **options)


def cboe(stamp, *series, name="S&P 500 INDEX"):
    rows = (
        f"ignored,{s}C05000000,0,10,11,9,5000,{s}P05000000,0,20,21,9\n".replace("ignored", "20" + s[-6:])
        for s in series
    )
    return f'\n{name},Last: 4990.5,Change: 1\n"Date: {stamp}",Bid: 1,Ask: 2\n{CBOE_HEADER}{"".join(rows)}'


def terms(chain):
    return chain.quotes[["strike", "kind", "bid", "ask"]].to_numpy().tolist()


def test_cboe_rows_hold_a_call_and_a_put():
    chain = read(cboe("March 7, 2026 at 10:52 AM EST", "SPXW260320"))
    assert terms(chain) == [[5000, "call", 10, 11], [5000, "put", 20, 21]]
    assert (chain.underlying, chain.spot, list(chain.quotes.row)) == ("SPX", 4990.5, [5, 5])


@pytest.mark.parametrize(
    ("stamp", "series", "expected"),
    [
        ("March 7, 2026 at 10:52 AM EST", "SPXW260320", "2026-03-06 16:00"),
        ("March 5 2026, 11:55 AM EST", "SPXW260320", "2026-03-05 11:40"),
        ("April 3, 2026 at 1:00 PM EDT", "SPXW260420", "2026-04-02 16:00"),
        ("9 de marzo de 2026, 8:02 GMT-4", "SPXW260320", "2026-03-09 07:47"),
        ("9 mars 2026 à 13:02 UTC+1", "XYZ260320", "2026-03-06 16:00"),
        ("5. März 2026 um 17:15 MEZ", "SPXW260320", "2026-03-05 11:00"),
        ("March 8, 2026 at 10:42 PM EDT", "SPXW260306", "2026-03-06 16:00"),
    ],
)
def test_a_download_time_becomes_the_time_the_quotes_were_live(stamp, series, expected):
    assert read(cboe(stamp, series)).as_of == pd.Timestamp(expected)


def test_morning_and_evening_settlement_are_two_expiries():
    text = cboe("March 19, 2026 at 5:00 PM EDT", "SPX260320", "SPXW260320")
    np.testing.assert_allclose(read(text).quotes.expiry[::2] / HOUR, [17.5, 24])
    noon = read(text, as_of="2026-03-20 12:00").quotes
    assert list(noon.reason[::2]) == ["expired", "fitted"]
    assert noon.expiry[2] == pytest.approx(4 * HOUR)


def test_three_hours_are_three_hours():
    table = pd.DataFrame(
        {"expiry": ["2026-03-06", "2026-03-05"], "strike": 5000, "kind": "call", "price": 5.9062, "forward": 5000}
    )
    surface = vw.fit(table, as_of="2026-03-06 13:00")
    assert surface.vol(strike=5000, expiry="2026-03-06") == pytest.approx(0.16, abs=1e-4)
    assert surface.quotes.reason[1] == "expired"


def test_adjusted_roots_are_set_aside_and_stocks_are_american():
    chain = read(cboe("March 7, 2026 at 10:52 AM EST", "XYZ260320", "XYZ1260320", name='"Xyz, Inc."'))
    assert list(chain.quotes.used) == [True, True, False, False]
    assert (chain.underlying, set(chain.quotes.exercise)) == ("XYZ", {"american"})


def test_cboe_dat_and_json():
    dat = "^SPX (Index),4990.5,-1\nMar 07 2026 @ 18:24 ET,Bid,1,Ask,2\n" + cboe("", "SPXW260320").split("\n", 3)[3]
    options = [
        {"option": f"SPXW260320{kind}05000000", "bid": bid, "ask": bid + 1, "theo": 0}
        for kind, bid in (("C", 10), ("P", 20))
    ]
    document = {
        "timestamp": "2026-03-06 22:17:42",
        "data": {"options": options, "current_price": 4990.5, "bid": 0, "symbol": "^SPX"},
    }
    for chain in (read(dat), read(json.dumps(document))):
        assert terms(chain) == [[5000, "call", 10, 11], [5000, "put", 20, 21]]
        assert (chain.as_of, chain.spot) == (pd.Timestamp("2026-03-06 16:00"), 4990.5)


def test_ivydb_with_its_zero_curve(tmp_path):
    (tmp_path / "options.csv").write_text(
        "secid,date,ticker,exdate,cp_flag,strike_price,best_bid,best_offer,exercise_style\n"
        "1,20140102,SPX,20140322,C,1800000,60,61,E\n"
    )
    (tmp_path / "zero.csv").write_text(
        "date,days,rate\n20131231,30,9\n20140102,30,1.0\n20140102,90,2.0\n20140103,30,9\n"
    )
    for chain in (
        vw.read_chain(sorted(tmp_path.iterdir())),
        vw.read_chain(tmp_path / "options.csv", rate=tmp_path / "zero.csv"),
    ):
        assert terms(chain) == [[1800, "call", 60, 61]]
        assert chain.quotes.settlement[0] == pd.Timestamp("2014-03-21 09:30")
        np.testing.assert_allclose(chain.carry.rates.rates, [0.01, 0.02])


def test_ivydb_without_symbols_still_tells_its_series_apart():
    rows = "".join(
        f"1,20260306,20260320,C,5000000,60,61,{tail}\n"
        for tail in ("SPX,,0,100", "SPX,w,0,100", "SPX,w,0,10", "SPX,w,1,100")
    )
    header = "secid,date,exdate,cp_flag,strike_price,best_bid,best_offer,ticker,expiry_indicator,ss_flag,contract_size"
    quotes = read(f"{header}\n{rows}").quotes
    assert list(quotes.settlement.dt.hour[:2]) == [9, 16]
    assert list(quotes.used) == [True, True, False, False]


def test_optionsdx_with_brackets(tmp_path):
    path = tmp_path / "xyz_eod_202603.txt"
    path.write_text(
        "[QUOTE_READTIME], [QUOTE_DATE], [UNDERLYING_LAST], [EXPIRE_DATE], "
        "[C_BID], [C_ASK], [STRIKE], [P_BID], [P_ASK]\n"
        + "".join(f"2026-03-0{day} 16:00, 2026-03-0{day}, 99, 2026-04-17, {day}, 8, 100, 2, 3\n" for day in (5, 6))
    )
    with pytest.raises(vw.InputError, match=r"2 valuation times: 2026-03-05, 2026-03-06.*as_of="):
        vw.read_chain(path)
    chain = vw.read_chain(path, as_of="2026-03-06")
    assert (chain.underlying, terms(chain)) == ("XYZ", [[100, "call", 6, 8], [100, "put", 2, 3]])


def test_yfinance_frames_take_their_terms_from_the_symbols():
    calls, puts = (
        pd.DataFrame(
            {"contractSymbol": [f"XYZ260417{kind}00102500"], "bid": 1.0, "ask": 2.0, "impliedVolatility": 1e-5}
        )
        for kind in "CP"
    )
    with pytest.raises(vw.InputError, match="as_of="):
        vw.read_chain([calls, puts])
    chain = vw.read_chain(SimpleNamespace(calls=calls, puts=puts), as_of="2026-03-06")
    assert terms(chain) == [[102.5, "call", 1, 2], [102.5, "put", 1, 2]]
    assert chain.quotes.expiry[0].tolist() == [42 / 365] * 2


def test_deribit_is_in_coin_and_settles_at_eight_utc():
    common = {
        "mark_price": 0.1,
        "bid_price": 0.05,
        "ask_price": None,
        "creation_timestamp": 1772784000000,
        "underlying_price": 70000,
    }
    text = json.dumps({"result": [common | {"instrument_name": f"{coin}-3APR26-70000-C"} for coin in ("BTC", "ETH")]})
    with pytest.raises(vw.InputError, match=r"BTC, ETH.*underlying="):
        read(text)
    quote = read(text, underlying="btc").quotes.iloc[0]
    assert (quote.bid, quote.expiry, quote.exercise) == (3500, 28 / 365, "european")


def test_nse_has_its_expiry_in_the_name_and_mirrored_puts(tmp_path):
    path = tmp_path / "option-chain-ED-NIFTY-26-Mar-2026.csv"
    path.write_text(
        "CALLS,,PUTS\n,CHNG IN OI,LTP,BID,ASK,STRIKE,BID,ASK,LTP,CHNG IN OI,\n"
        ',"1,10,811",-,"2,190.00","2,290.80","20,250.00",0.55,-,-,-,\n'
    )
    chain = vw.read_chain(path, as_of="2026-03-06")
    np.testing.assert_array_equal(
        chain.quotes[["strike", "bid", "ask"]], [[20250, 2190, 2290.8], [20250, 0.55, np.nan]]
    )
    assert (chain.underlying, chain.quotes.settlement[0]) == ("NIFTY", pd.Timestamp("2026-03-26 15:30"))


def test_intraday_snapshots_are_told_apart():
    rows = pd.DataFrame(
        {"as_of": ["2026-03-06 10:00", "2026-03-06 10:01"], "expiry": "2026-04-17", "strike": 100, "vol": [0.2, 0.3]}
    )
    with pytest.raises(vw.InputError, match="10:00:00, 2026-03-06 10:01:00"):
        vw.read_chain(rows, as_of="2026-03-06")
    assert list(vw.read_chain(rows, as_of="2026-03-06 10:01").quotes.vol) == [0.3]
    assert len(vw.read_chain(rows.assign(strike=[100, 105]))) == 2


def test_crossed_negative_and_duplicate_quotes_have_reasons():
    chain = read("expiry,strike,kind,bid,ask\n1,90,c,5,4\n1,95,c,-1,4\n1,100,c,3,5\n1,100,c,3.5,4.5\n1,,c,1,2\n")
    assert [reason.split()[0] for reason in chain.quotes.reason] == [
        "crossed:",
        "negative",
        "duplicate",
        "fitted",
        "no",
    ]
