"""Books as users keep them."""

import io

import numpy as np
import pandas as pd
import pytest
from support import smiles

import volweave as vw

CLEAN = "expiry,strike,kind,quantity\n2026-06-18,4512.5,put,-1200\n2026-09-18,5200,call,300\n"
FORMS = {
    "OCC symbols": "symbol,qty\nSPXW  260618P04512500,-1200\nSPXW260918C05200000,300\n",
    "a statement": "Positions as of today\n\nSymbol,Description,Quantity,Price,Delta,Date,P/L\n"
    'SPXW260618P04512500,index put,"-1,200.00",$12.10,n/a,last week,(3)\nSPXW260918C05200000,,+300,7.5,,,\nEnd\n',
    "labels": "Description,Position\nSPXW Jun 18 2026 4512.5 Put,-1200\nSPXW Sep 18 2026 5200 Call,300\n",
    "German Excel": "\ufeffExpiry;Strike;Type;Quantity\r\n18.06.2026;4.512,5;P;-1.200\r\n18.09.2026;5.200;C;300\r\n",
    "sides and multipliers": "expiry,strike,right,contracts,side,multiplier\n"
    "06/18/2026,4512.5,P,12,Short,100\n09/18/2026,5200,C,3,Long,100\n",
    "JSON": '{"positions": [{"symbol": "SPXW260618P04512500", "quantity": -1200},'
    '{"symbol": "SPXW260918C05200000", "quantity": 300}]}',
}


@pytest.fixture(scope="module")
def spx():
    return vw.fit(smiles([0.25, 1], level=5000), spot=5000, as_of="2026-03-06", underlying="SPX")


def positions(surface, text, **options):
    return surface.risk(io.StringIO(text), **options).positions


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_books_positions(spx, form):
    pd.testing.assert_frame_equal(positions(spx, FORMS[form]), positions(spx, CLEAN))


def test_files_frames_and_renamed_columns_agree(spx, tmp_path):
    frame, expected = pd.read_csv(io.StringIO(CLEAN), parse_dates=["expiry"]), positions(spx, CLEAN)
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    frame.to_parquet(tmp_path / "book.parquet")
    for source in (frame, tmp_path / "book.xlsx", tmp_path / "book.parquet"):
        pd.testing.assert_frame_equal(spx.risk(source).positions, expected)
    renamed = positions(spx, CLEAN.replace("quantity", "Bestand"), columns={"Bestand": "quantity"})
    pd.testing.assert_frame_equal(renamed, expected)


def test_a_root_tells_the_hour_and_a_tenor_counts_from_the_surface(spx):
    found = positions(spx, "symbol,quantity\nSPX260918C05200000,1\nSPXW260918C05200000,1\n")
    assert list(found.settlement.dt.strftime("%H:%M")) == ["09:30", "16:00"]
    np.testing.assert_allclose(positions(spx, "expiry,strike,kind,quantity\n6M,5000,c,1\n").expiry, spx.years("6M"))


def test_a_bare_date_means_what_it_does_in_a_query():
    table = smiles([0.1]).assign(expiry="2026-03-20 09:30")
    surface = vw.fit(table, spot=100, as_of="2026-03-06")
    assert positions(surface, "expiry,strike,kind,quantity\n2026-03-20,100,c,1\n").expiry[0] == surface.expiries[0]


def test_a_stocks_symbols_take_the_style_of_its_quotes():
    quotes = pd.DataFrame({"expiry": "2026-09-18", "strike": [90, 100, 110], "kind": "put", "price": [2.6, 6.4, 12.5]})
    book = "symbol,quantity\nXYZ260918P00100000,1\n"
    for style in ("american", "european"):
        surface = vw.fit(quotes, spot=100, rate=0.04, as_of="2026-03-06", underlying="XYZ", exercise=style)
        assert positions(surface, book).exercise[0] == style
        assert positions(surface, book, exercise="american").exercise[0] == "american"


def test_other_names_are_left_out_only_when_asked(spx):
    book = FORMS["OCC symbols"] + "AAPL260918C00200000,5\n"
    with pytest.raises(vw.InputError, match=r"AAPL, SPX, and this surface is of SPX\. Pass underlying="):
        positions(spx, book)
    risk = spx.risk(io.StringIO(book), underlying="SPX")
    assert len(risk.positions) == 2
    assert "on other names than SPX are left out" in risk.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("expiry,strike,kind\n1,5000,call\n", "no quantity"),
        ("expiry,strike,quantity\n1,5000,1\n", "no kind"),
        ("expiry,strike,kind,quantity\n", "no positions"),
        (CLEAN + "2026-09-18,5000,call,\n", "row 4: the quantity is missing"),
        (CLEAN + "2026-09-18,5000,call,many\n", "line 4, column 'quantity' holds 'many'"),
        (CLEAN + "2026-09-18,-5,call,1\n", "row 4: the strike is out of range"),
        (CLEAN + "2026-03-05,5000,call,1\n", "row 4: the option has expired"),
        (FORMS["OCC symbols"] + "SPX,100\n", "row 4: this is no option"),
        (FORMS["OCC symbols"] + "SPXW260918C05000000,\n", "an option with no quantity"),
        (FORMS["OCC symbols"] + "SPX1260918C05000000,1\n", "adjusted"),
        ("expiry,strike,kind,quantity,exercise\n1,5000,c,1,american\n2,5000,c,1,\n", "row 3: the exercise is missing"),
        ("expiry,strike,kind,quantity,side\n1,5000,call,-1,long\n", "is negative"),
    ],
)
def test_a_bad_book_is_named(spx, text, message):
    with pytest.raises(vw.InputError, match=message):
        positions(spx, text)


def test_dates_need_a_dated_surface(base_surface):
    with pytest.raises(vw.InputError, match="Give years, or fit it with as_of="):
        positions(base_surface, CLEAN)
