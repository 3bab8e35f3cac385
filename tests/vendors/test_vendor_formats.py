"""One chain, in the formats that vendors publish."""

from types import SimpleNamespace

import pandas as pd
import pytest
from one_chain import BY_DAY, DAYS, LONG, PRICES, TODAY, WIDE, assert_holds, by_kind, csv, labels, read

CLOSE = pd.Timestamp(f"{TODAY} 16:00", tz="America/New_York")
OCC = labels("XYZ{day:%y%m%d}{c}{k:05.0f}000")
# Each quote's last change: the first two are from days before.
STAMPS = [CLOSE.value // 10**6 - 86_400_000 * max(2 - at, 0) for at in range(len(LONG))]
ROWS = list(zip(LONG.itertuples(), OCC, STAMPS, strict=True))
DATASHOP = pd.DataFrame(
    {"underlying_symbol": "XYZ", "root": "XYZ", "expiration": LONG.expiry, "strike": LONG.strike}
    | {"option_type": LONG.kind.str[0].str.upper(), "close": 1}
)
THETA = pd.DataFrame({"right": LONG.kind.str[0].str.upper(), "bid_exchange": 1, "bid_condition": 50}).join(LONG[PRICES])


def snapshot(suffix, shift=0):
    sides = {f"{side}{suffix}": LONG[side] + shift for side in PRICES}
    return sides | {f"underlying_bid{suffix}": 99.5 + shift, f"underlying_ask{suffix}": 100.5 + shift}


def orats(*names):
    return WIDE.set_axis(["expirDate", "strike", *names], axis="columns").assign(ticker="XYZ")


POLYGON = [
    {
        "day": {"close": 7, "last_updated": 1},
        "details": {"contract_type": r.kind, "exercise_style": "american", "expiration_date": r.expiry}
        | {"shares_per_contract": 100, "strike_price": r.strike, "ticker": f"O:{symbol}"},
        "greeks": {},
        "implied_volatility": 0.3,
        "last_quote": {"ask": r.ask, "bid": r.bid, "last_updated": stamp * 10**6, "midpoint": 1},
        "last_trade": {"price": 3, "conditions": [209]},
        "underlying_asset": {"price": 100, "ticker": "XYZ"},
    }
    for r, symbol, stamp in ROWS
]
TRADIER = [
    {"symbol": symbol, "type": "option", "bid": r.bid, "ask": r.ask, "underlying": "XYZ", "strike": r.strike}
    | {"greeks": {"mid_iv": 0.3}, "trade_date": 0, "bid_date": stamp, "ask_date": stamp, "contract_size": 100}
    | {"expiration_date": r.expiry, "option_type": r.kind, "root_symbol": "XYZ"}
    for r, symbol, stamp in ROWS
]
SCHWAB = {"symbol": "XYZ", "underlying": {"bid": 99, "ask": 101}, "underlyingPrice": 100, "volatility": 29}
for r, symbol, stamp in ROWS:
    SCHWAB.setdefault(f"{r.kind}ExpDateMap", {}).setdefault(f"{r.expiry}:9", {})[str(r.strike)] = [
        {"putCall": r.kind.upper(), "symbol": symbol.replace("XYZ", "XYZ   "), "bid": r.bid, "ask": r.ask}
        | {"quoteTimeInLong": stamp, "optionDeliverablesList": [{"symbol": "XYZ"}], "strikePrice": r.strike}
        | {"expirationDate": f"{r.expiry}T20:00:00.000+00:00", "optionRoot": "XYZ", "exerciseType": "A"}
    ]
THETA_JSON = {
    "header": {"format": ["ms_of_day", "bid", "ask", "date"]},
    "response": [
        {"ticks": [[57_600_000, r.bid, r.ask, 20260306]]}
        | {
            "contract": {
                "root": "XYZ",
                "expiration": int(r.expiry.replace("-", "")),
                "strike": r.strike * 1000,
                "right": r.kind[0],
            }
        }
        for r in LONG.itertuples()
    ],
}
QUOTE = {"symbol": "XYZ", "regularMarketPrice": 100, "regularMarketTime": CLOSE.value // 10**9 + 2, "bid": 99}
YAHOO = [
    {"expirationDate": pd.Timestamp(day).value // 10**9, **by_kind(rows, ["strike", *PRICES])}
    for day, rows in LONG.groupby("expiry")
]
FRAMES = [rows[["strike", *PRICES, "contractSymbol"]] for _, rows in LONG.assign(contractSymbol=OCC).groupby("kind")]
OPENBB = LONG.rename(columns={"expiry": "expiration", "kind": "option_type"}).assign(
    underlying_symbol="XYZ", underlying_price=100, contract_symbol=OCC, eod_date=TODAY, dte=42
)
THINKORSWIM = "Stock quote and option quote for XYZ on 3/7/26 09:10:11\n\nUNDERLYING\nLAST,LX,BID,ASK\n100,N,99,101\n"
for day, rows in BY_DAY.items():
    written = f"{pd.Timestamp(day):%d %b %y}".upper()
    THINKORSWIM += f"\n{written}  (41)  100\n,,BID,BX,ASK,AX,Exp,Strike,BID,BX,ASK,AX,,\n"
    THINKORSWIM += "".join(f",,{a},X,{b},X,{written},{k},{c},X,{d},X,,\n" for k, a, b, c, d in rows.to_numpy())
VENDORS = {  # the source, the time of its quotes, and its spot
    "DataShop intervals": (csv(DATASHOP.assign(quote_datetime=f"{TODAY} 10:30:00", **snapshot(""))), "10:30", 100),
    "DataShop day": (csv(DATASHOP.assign(quote_date=TODAY, **snapshot("_1545", 1), **snapshot("_eod"))), "16:00", 100),
    "DataShop 15:45": (csv(DATASHOP.assign(quote_date=TODAY, **snapshot("_1545"))), "15:45", 100),
    "Polygon": ({"status": "OK", "results": POLYGON}, "16:00", 100),
    "Polygon, flattened": (pd.json_normalize(POLYGON), "16:00", 100),
    "Tradier": ({"options": {"option": TRADIER}}, "16:00", None),
    "Schwab": (SCHWAB, "16:00", 100),
    "ORATS file": (
        csv(orats("cBidPx", "cAskPx", "pBidPx", "pAskPx").assign(stkPx=100, spot_px="", trade_date="3/6/2026")),
        "15:46",
        100,
    ),
    "ORATS API": (
        {
            "data": orats("callBidPrice", "callAskPrice", "putBidPrice", "putAskPrice")
            .assign(stockPrice=101, spotPrice=100, tradeDate=TODAY)
            .to_dict("records")
        },
        "15:46",
        100,
    ),
    "ThetaData 2": (
        csv(
            THETA.assign(
                root="XYZ",
                expiration=LONG.expiry.str.replace("-", ""),
                strike=LONG.strike * 1000,
                ms_of_day=37_800_000,
                date=20260306,
            )
        ),
        "10:30",
        None,
    ),
    "ThetaData 2, JSON": (THETA_JSON, "16:00", None),
    "ThetaData 3": (
        csv(THETA.assign(symbol="XYZ", expiration=LONG.expiry, strike=LONG.strike, created=f"{TODAY}T17:15:03.1")),
        "16:00",
        None,
    ),
    "OpenBB": (SimpleNamespace(to_df=lambda: OPENBB), "16:00", 100),
    "Yahoo": (
        {"optionChain": {"result": [{"underlyingSymbol": "XYZ", "quote": QUOTE, "options": YAHOO}]}},
        "16:00",
        100,
    ),
    "yfinance": (SimpleNamespace(calls=FRAMES[0], puts=FRAMES[1], underlying=QUOTE), "16:00", 100),
    "thinkorswim": (THINKORSWIM, "16:00", 100),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendors_need_no_options(vendor):
    source, time, spot = VENDORS[vendor]
    chain = read(source)
    assert_holds(chain)
    assert (chain.underlying, chain.as_of, chain.spot) == ("XYZ", pd.Timestamp(f"{TODAY} {time}"), spot)
    assert set(chain.quotes.exercise) == {"american"}


def test_a_history_of_stamped_quotes_is_still_a_panel():
    earlier = [record | {"ask_date": STAMPS[0], "ask": 50} for record in TRADIER]
    later = [record | {"ask_date": STAMPS[-1]} for record in TRADIER]
    assert_holds(read(earlier + later, as_of=TODAY))


def test_an_exchanges_model_prices_are_not_quotes():
    text = "TradDt,TckrSymb,XpryDt,StrkPric,OptnTp,ClsPric,UndrlygPric,SttlmPric,TtlTradgVol\n" + "".join(
        f"{TODAY},XYZ,{DAYS[0]},{row}\n"
        for row in ("95,CE,7,100,7,3", "100,CE,4,100,4.4,3", "105,CE,2,100,2,0", ",,101,100,101,9")
    )
    assert read(text).quotes.used.tolist() == [True, False, False, False]
    assert read(text, use_last=True).quotes.price[:2].tolist() == [7, 4]
