"""One chain, arranged in the ways that brokers arrange it. Each refusal's advice is followed."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xlwt
from support import as_prices, vols

import volweave as vw
from volweave.vendors import tables

TODAY, DAYS = "2026-03-06", ["2026-04-17", "2026-06-18"]
LONG = pd.concat(
    [
        as_prices(vols(t, [90.0, 95, 100, 105, 110], 0.3)).assign(expiry=day)
        for t, day in zip((0.115, 0.285), DAYS, strict=True)
    ],
    ignore_index=True,
).round(2)
CALLS, PUTS = (LONG[LONG.kind == kind].drop(columns="kind").reset_index(drop=True) for kind in ("call", "put"))
WIDE = CALLS.merge(PUTS, on=["expiry", "strike"]).set_axis(
    ["expiry", "Strike", "Call Bid", "Call Ask", "Put Bid", "Put Ask"], axis="columns"
)
BY_DAY = {day: rows.drop(columns="expiry") for day, rows in WIDE.groupby("expiry")}


def read(source, **options):
    source = json.dumps(source) if isinstance(source, dict) else source
    return vw.read_chain(io.StringIO(source) if isinstance(source, str) else source, **options)


def assert_holds(chain, expected=LONG):
    found = chain.quotes.assign(expiry=chain.quotes.settlement.dt.strftime("%Y-%m-%d")).fillna({"bid": 0})
    assert sorted(found[list(LONG)].to_numpy().tolist()) == sorted(expected.to_numpy().tolist())


def csv(frame):
    return frame.to_csv(index=False)


def workbook(sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return io.BytesIO(buffer.getvalue())


def beside(*frames):
    return csv(pd.concat(frames, axis="columns"))


PRICES = ["bid", "ask"]
SIDE_BY_SIDE = {
    "around the strike": beside(CALLS[PRICES], CALLS[["expiry", "strike"]], PUTS[PRICES]),
    "mirrored": beside(CALLS[PRICES], CALLS[["expiry", "strike"]], PUTS[PRICES[::-1]]),
    "puts first": beside(PUTS[PRICES], CALLS[["expiry", "strike"]], CALLS[PRICES]),
    "after the strike": beside(CALLS, PUTS[PRICES]),
    "two whole tables": beside(CALLS, PUTS[::-1].reset_index(drop=True)),
    "each with its kind": beside(PUTS.assign(type="Put"), CALLS.assign(type="Call")),
}


@pytest.mark.parametrize("form", SIDE_BY_SIDE)
def test_calls_beside_puts(form):
    assert_holds(read(SIDE_BY_SIDE[form], as_of=TODAY))
    assert_holds(read(pd.read_csv(io.StringIO(SIDE_BY_SIDE[form])), as_of=TODAY))


def test_a_second_bid_beside_one_symbol_is_no_put():
    with pytest.raises(vw.InputError, match="two columns named"):
        read("symbol,bid,ask,bid,ask\nXYZ260417C00100000,4,5,99,101\n", as_of=TODAY)


@pytest.mark.parametrize("caption", ["%Y-%m-%d", "%B %d, %Y", "Expiry:,%d %b %y", "%Y%m%d", "%d.%m.%Y (weekly)"])
@pytest.mark.parametrize("repeats_header", [True, False])
def test_a_block_for_each_expiry(caption, repeats_header, monkeypatch):
    monkeypatch.setattr(tables, "PART_ROWS", 9)
    header = "" if repeats_header else ",".join(WIDE.columns[1:]) + "\n"
    blocks = [
        f"{pd.Timestamp(day):{caption}}\n{rows.to_csv(index=False, header=repeats_header)}"
        for day, rows in BY_DAY.items()
    ]
    assert_holds(read(f"Quotes as of {TODAY}\n{header}" + "\n".join(blocks), as_of=TODAY))


def test_blocks_may_differ_in_their_columns_and_be_split_by_kind():
    first, second = BY_DAY.values()
    assert_holds(read(f"{DAYS[0]}\n{csv(first)}{DAYS[1]}\n{csv(second[second.columns[::-1]])}", as_of=TODAY))
    assert_holds(read(f"Calls\n{csv(CALLS)}\nPuts\n{csv(PUTS)}", as_of=TODAY))
    assert_holds(read(workbook({"Calls": CALLS, "Puts": PUTS}), as_of=TODAY))


def test_the_date_in_a_title_is_an_expiry_only_if_it_says_so():
    rows = csv(BY_DAY[DAYS[0]])
    with pytest.raises(vw.InputError, match="expiry="):
        read(f"XYZ {TODAY}\n{rows}", as_of=TODAY)
    for chain in (
        read(f"XYZ {TODAY}\n{rows}", as_of=TODAY, expiry=DAYS[0]),
        read(f"XYZ {TODAY} expiring {DAYS[0]}\n{rows}", as_of=TODAY),
    ):
        assert_holds(chain, LONG[LONG.expiry == DAYS[0]])


def test_sheets_of_several_expiries_are_never_merged():
    for names, options, advice in (
        (("Near", "Far"), {}, "in its sheet's name"),
        (("Near", "Far"), {"expiry": DAYS[0]}, "in its sheet's name"),
        (("XYZ 17Apr26", "XYZ 18Jun26"), {"expiry": DAYS[0]}, "Drop it"),
    ):
        with pytest.raises(vw.InputError, match=advice):
            read(workbook(dict(zip(names, BY_DAY.values(), strict=True))), as_of=TODAY, **options)
    chain = read(workbook({"Notes": pd.DataFrame({"About": ["marks"]})} | BY_DAY), as_of=TODAY)
    assert_holds(chain)
    assert "['Notes']" in " ".join(chain.notes)


def test_sheets_may_be_underlyings_or_days():
    fx = pd.DataFrame({"tenor": ["1M"], "atm": 7.0, "rr25": 0.3, "bf25": 0.1})
    sheets = {"EURUSD vols": fx, "XYZ 17Apr26": BY_DAY[DAYS[0]], "XYZ 18Jun26": BY_DAY[DAYS[1]]}
    with pytest.raises(vw.InputError, match="EURUSD, XYZ with underlying="):
        read(workbook(sheets), as_of=TODAY)
    assert_holds(read(workbook(sheets), as_of=TODAY, underlying="xyz"))
    days = {"2026-03-05": LONG.assign(ask=LONG.ask + 1), TODAY: LONG}
    assert_holds(read(workbook(days), as_of=TODAY))


def test_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    for day, rows in BY_DAY.items():
        sheet = book.add_sheet(day)
        for (row, column), cell in np.ndenumerate(np.vstack([rows.columns, rows.to_numpy(object)])):
            sheet.write(row, column, cell)
    book.save(tmp_path / "chain.xls")
    assert_holds(read(tmp_path / "chain.xls", as_of=TODAY))
    with pytest.raises(vw.InputError, match="not a readable workbook"):
        read(io.BytesIO((tmp_path / "chain.xls").read_bytes()[:700]))


def records(frame, columns):
    return frame[columns].to_dict("records")


def by_kind(rows, columns):
    return {f"{kind}s": records(some, columns) for kind, some in rows.groupby("kind")}


NESTED = {
    "lists by kind": {
        "result": [{"expiry": day, **by_kind(rows, ["strike", *PRICES])} for day, rows in LONG.groupby("expiry")],
        "quote": {"bid": 99, "ask": 101},
    },
    "keys for dates": {day: by_kind(rows, ["strike", *PRICES]) for day, rows in LONG.groupby("expiry")},
    "keys for everything": {
        day: {
            str(k): {r.kind: {"bid": r.bid, "ask": r.ask} for r in two.itertuples()}
            for k, two in rows.groupby("strike")
        }
        for day, rows in LONG.groupby("expiry")
    },
    "a call and a put in each row": {
        "rows": [
            {"expiry": day, "strike": k, **{r.kind: {"bid": r.bid, "ask": r.ask} for r in two.itertuples()}}
            for (day, k), two in LONG.groupby(["expiry", "strike"])
        ]
    },
    "objects in each record": {
        "data": [
            {"stock": {"bid": 99}, "terms": {"expiry": r.expiry, "strike": r.strike, "type": r.kind}}
            | {"book": {"bid": r.bid, "ask": r.ask}}
            for r in LONG.itertuples()
        ]
    },
    "names and rows": LONG.to_dict("split"),
    "columns": {"status": "ok", **LONG.to_dict("list")},
}


@pytest.mark.parametrize("form", NESTED)
def test_nested_json(form):
    assert_holds(read(NESTED[form], as_of=TODAY))
    assert_holds(vw.read_chain(NESTED[form], as_of=TODAY))


def test_json_that_is_too_deep_or_has_other_names():
    with pytest.raises(vw.InputError, match="levels of nesting"):
        read('{"a":' * 40 + "[1]" + "}" * 40)
    odd = {"rows": LONG.rename(columns={"strike": "Basis", "bid": "Geld", "ask": "Brief"}).to_dict("records")}
    with pytest.raises(vw.InputError, match=r"Basis.*columns="):
        read(odd)
    assert_holds(read(odd, as_of=TODAY, columns={"Basis": "strike", "Geld": "bid", "Brief": "ask"}))


def labels(form):
    def label(row):
        day = pd.Timestamp(row.expiry)
        letter = chr(ord("A") + day.month - 1 + 12 * (row.kind == "put"))
        return form.format(day=day, k=row.strike, c=row.kind[0].upper(), kind=row.kind.title(), letter=letter)

    return [label(row) for row in LONG.itertuples()]


@pytest.mark.parametrize("column", ["Symbol", "Description"])
@pytest.mark.parametrize(
    "form",
    [
        "XYZ|{day:%Y%m%d}|{k:.2f}{c}",
        "{day:%y %b} {k:.2f} (XYZ{day:%y%d}{letter}{k:g}-E)",
        "XYZ {day:%b %d %Y} ${k:.2f} {kind}",
        "XYZ {day:%m/%d/%Y} {k:.2f} {c}",
        "XYZ US {day:%m/%d/%y} {c}{k:g} Equity",
        "XYZ {day:%d%b%y} {k:g} {c}",
        "XYZ-{day:%y%m%d}-{k:g}-{c}",
        "OPTSTKXYZ{day:%d-%m-%Y}{c}E{k:.2f}",
    ],
)
def test_terms_that_only_a_label_gives(form, column):
    chain = read(csv(LONG[PRICES].assign(**{column: labels(form)})), as_of=TODAY)
    assert_holds(chain)
    assert chain.underlying == "XYZ"


@pytest.mark.parametrize(
    "form", ["XYZ6{letter}{k:g}", "XYZ6{letter}{day:%d}Y{k:g}", "XYZ{day:%y%b}{k:g}{c}E", "{kind} {k:g}"]
)
def test_a_kind_that_only_a_label_gives(form):
    assert_holds(read(LONG.drop(columns="kind").assign(name=labels(form)), as_of=TODAY))


def test_a_letter_that_is_not_the_month_gives_no_kind():
    table = CALLS.assign(name=[f"XYZ6P{k:g}" for k in CALLS.strike])
    with pytest.raises(vw.InputError, match="kind="):
        read(table, as_of=TODAY)
    assert_holds(read(table, as_of=TODAY, kind="call"), LONG[LONG.kind == "call"])


def test_a_symbol_in_an_unknown_form_may_still_be_the_options():
    table = LONG.assign(symbol=labels("XYZ.{c}.{k:g}.{day:%m}"))
    assert read(table, as_of=TODAY).underlying == "XYZ"
    with pytest.raises(vw.InputError, match="2 underlyings"):
        read(LONG.assign(symbol=np.where(LONG.expiry == DAYS[0], "7203", "6758")), as_of=TODAY)


def test_kind_is_for_a_file_that_does_not_say():
    with pytest.raises(vw.InputError, match="kind="):
        read(PUTS, as_of=TODAY)
    assert_holds(read(PUTS, as_of=TODAY, kind="put"), LONG[LONG.kind == "put"])
    with pytest.raises(vw.InputError, match="Drop it"):
        read(LONG, as_of=TODAY, kind="put")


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


def test_a_short_row_with_a_dated_label_is_a_quote_and_no_caption():
    chain = read("Description,bid,ask\nXYZ Apr 17 2026 95 Call,,7\nXYZ Apr 17 2026 100 Call,4,5\n", as_of=TODAY)
    assert chain.quotes.ask.tolist() == [7, 5]
