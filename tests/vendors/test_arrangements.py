"""One chain, arranged in the ways that brokers arrange it. Each refusal's advice is followed."""

import io

import numpy as np
import pandas as pd
import pytest
import xlwt
from one_chain import (
    BY_DAY,
    CALLS,
    DAYS,
    LONG,
    PRICES,
    PUTS,
    TODAY,
    WIDE,
    assert_holds,
    by_kind,
    csv,
    labels,
    read,
)

import volweave as vw
from volweave.vendors import tables


def workbook(sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return io.BytesIO(buffer.getvalue())


def beside(*frames):
    return csv(pd.concat(frames, axis="columns"))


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


def test_a_short_row_with_a_dated_label_is_a_quote_and_no_caption():
    chain = read("Description,bid,ask\nXYZ Apr 17 2026 95 Call,,7\nXYZ Apr 17 2026 100 Call,4,5\n", as_of=TODAY)
    assert chain.quotes.ask.tolist() == [7, 5]


def test_columns_named_calls_and_puts_keep_their_prices_in_either_order():
    lines = [
        ["Calls", "Bid", "Ask", "Puts", "Bid", "Ask"],
        ["XYZ260619C00090000", "11", "12", "XYZ260619P00090000", "1", "2"],
        ["XYZ260619C00110000", "3", "4", "XYZ260619P00110000", "13", "14"],
    ]
    for step in (1, -1):
        text = "\n".join(",".join(cells[::step]) for cells in lines)
        quotes = vw.read_chain(io.StringIO(text), as_of="2026-03-06").quotes
        assert quotes.sort_values(["kind", "strike"]).bid.tolist() == [11, 3, 1, 13]
