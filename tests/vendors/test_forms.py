"""One chain, saved in the ways that people save it."""

import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLE, base, probe

import volweave as vw
from volweave.vendors import limits, tables

TABLE = pd.read_csv(EXAMPLE)
TEXT = EXAMPLE.read_text()


def dated(form):
    return TABLE.assign(**{name: pd.to_datetime(TABLE[name]).dt.strftime(form) for name in ("expiry", "as_of")}).to_csv(
        index=False
    )


def grouped(mark, other):
    return TABLE.to_csv(index=False, sep=";", float_format=lambda x: f"{x:,.2f}".translate({46: mark, 44: other}))


TEXTS = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands": grouped(".", ","),
    "continental thousands": grouped(",", "."),
    "spaced thousands": grouped(",", "\N{NARROW NO-BREAK SPACE}"),
    "dollars": TABLE.to_csv(index=False, float_format="${:.2f}".format),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "byte-order mark and CRLF": "\N{ZERO WIDTH NO-BREAK SPACE}" + TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "upper case": TEXT.upper(),
    "padding": TEXT.replace(",", " , "),
    "empty rows": TEXT.replace("\n", "\n\n,,,,\n", 9),
    "title and footer": "Option quotes, close\n\nsep=,\n" + TEXT + "Downloaded today\n",
    "repeated header": TEXT + TEXT.splitlines()[0] + "\n",
    "trailing separators": TEXT.replace("\n", ",,\n"),
    "a date on the first row only": TABLE.assign(as_of=TABLE.as_of[:1]).to_csv(index=False),
    "index column": TABLE.to_csv(),
    **{
        form: dated(form)
        for form in ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%Y%m%d", "%d-%b-%Y", "%B %d, %Y", "%Y-%m-%d 00:00:00")
    },
    "common names": TABLE.rename(
        columns={"expiry": "Expiration Date", "kind": "Put/Call", "ask": "Best Offer", "as_of": "QuoteDate"}
    ).to_csv(index=False),
    "records": TABLE.to_json(orient="records"),
    "columns": TABLE.to_json(),
}


def same_quotes(chain):
    columns = ["expiry", "strike", "kind", "bid", "ask", "used"]
    pd.testing.assert_frame_equal(chain.quotes[columns].reset_index(drop=True), vw.read_chain(EXAMPLE).quotes[columns])
    return (chain.spot, chain.as_of) == (5000, pd.Timestamp("2026-03-06 16:00"))


@pytest.mark.parametrize("form", TEXTS)
def test_text_forms(form, tmp_path):
    (tmp_path / "chain.txt").write_bytes(TEXTS[form].encode())
    assert same_quotes(vw.read_chain(tmp_path / "chain.txt"))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("SOCIÉTÉ€", "Nestlé", "Münchener Rück", "Ørsted", "Telefónica", "£ FUND")),
        *((name, "utf-8") for name in ("SOCIÉTÉ€", "Münchener Rück", "日経平均", "Сбербанк")),
        *(("Nestlé", encoding) for encoding in ("utf-16", "utf-8-sig")),
    ],
)
def test_encodings(name, encoding):
    table = TABLE.assign(underlying=name)
    for text in (table.to_csv(index=False, sep="\t"), table.to_json(orient="records", force_ascii=False)):
        for content in (text.encode(encoding), gzip.compress(text.encode(encoding))):
            chain = vw.read_chain(io.BytesIO(content))
            assert same_quotes(chain)
            assert chain.underlying == name.upper()


def test_an_accent_may_be_typed_in_two_ways():
    table = TABLE.assign(underlying=["Nestle\N{COMBINING ACUTE ACCENT}"] + ["Nestlé"] * (len(TABLE) - 1))
    assert vw.read_chain(table).underlying == "NESTLÉ"


def test_a_character_may_straddle_the_end_of_the_sample(monkeypatch):
    content = TABLE.assign(underlying="日経平均").to_csv(index=False).encode()
    monkeypatch.setattr(tables, "_SAMPLE_BYTES", content.index("日".encode(), 2000) + 1)
    assert vw.read_chain(io.BytesIO(content)).underlying == "日経平均"


def test_containers(tmp_path):
    (tmp_path / "chain.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "chain.zip", "w") as archive:
        archive.writestr("a.csv", TABLE[:100].to_csv(index=False))
        archive.writestr("__MACOSX/._a.csv", "junk")
        archive.writestr("b.csv", TABLE[100:].to_csv(index=False))
    typed = TABLE.assign(expiry=pd.to_datetime(TABLE.expiry))
    typed.to_excel(tmp_path / "chain.xlsx", index=False, startrow=3)
    typed.to_parquet(tmp_path / "chain.parquet")
    frames = [typed, polars.from_pandas(typed), typed.set_index(["expiry", "strike"]), [TABLE[:7], TABLE[7:]]]
    for source in (*tmp_path.iterdir(), *frames, io.StringIO(TEXT)):
        assert same_quotes(vw.read_chain(source))


@pytest.mark.parametrize("index", [[7, 7, 3, 40, 1, 0, 9, 9, 2, 5], pd.MultiIndex.from_product([["a", "b"], range(5)])])
def test_results_follow_the_input_rows(index, base_surface):
    shuffled = base().sample(frac=1, random_state=0).set_axis(index)
    surface = vw.fit(shuffled)
    assert surface.quotes.index.equals(shuffled.index)
    np.testing.assert_array_equal(surface.quotes.strike, shuffled.strike)
    np.testing.assert_array_equal(probe(surface), probe(base_surface))


def test_columns_maps_the_rest():
    odd = TABLE.rename(columns={"strike": "Basispreis", "bid": "Geld", "ask": "Brief"})
    with pytest.raises(vw.InputError, match="columns="):
        vw.read_chain(odd)
    assert same_quotes(
        vw.read_chain(io.StringIO(odd.to_csv()), columns={"Basispreis": "strike", "Geld": "bid", "Brief": "ask"})
    )


HEAD = "as_of,expiry,strike,vol,forward\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "01/02/2024,03/04/2024,100,0.2,100", r"line 2, column 'as_of' holds '01/02/2024'.*date_order="),
        ("expiry;strike;vol;forward\n1;4,500;0,2;4,5\n1;4,600;0.3;4.5\n1;4,7;0.3;4.5", "not a number"),
        ("expiry;strike;vol;forward\n1;4,500;20%;4,500", "decimal='.'"),
        (
            HEAD + "2024-01-02,2024-03-15,100,0.2,100\n2024-01-02,2024-03-15,1O5,0.2,100",
            "line 3, column 'strike' holds '1O5'",
        ),
        (HEAD + "2024-01-02,2024-02-30,100,0.2,100", "'2024-02-30': not a date"),
        (HEAD + "2024-01-02,Mar 2024,100,0.2,100", "'Mar 2024': not a date"),
        (HEAD + "2024-01-02,2024-03-15,4,500,0.2,4500", "line 2 has more than the header's 5 fields"),
        (HEAD + ",2024-03-15,100,0.2,100", "as_of="),
        (HEAD + ",30,100,0.2,100\n,90,100,0.2,100", "looks like days"),
        (HEAD + ",1,100,0.2,-3", "forward is -3"),
        ("expiry,strike,bid,ask\n1,100,7,8", "calls from puts"),
        ("expiry,strike,kind,bid,ask\n1,100,x,7,8", "write call or put"),
        ("expiry,bid,ask,strike,bid,ask,kind\n1,7,8,100,7,8,c", "two columns named"),
        (HEAD + "2024-01-02,240315,100,0.2,100", "'240315': not a date"),
        (HEAD + ",1,90%,0.2,100", "a percentage"),
        ("ttm,strike,vol\n7,100,0.2\n31,100,0.2", "looks like days"),
        ("expiry,strike,Vol\n1,90,1\n1,100,3\n1,110,2", "as a volume would be"),
        ("expiry;strike;vol\n1;4.500;20%", "decimal='.'"),
        (HEAD, "no rows"),
        ("", "no header"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message):
    with pytest.raises(vw.InputError, match=message):
        vw.read_chain(io.StringIO(text))


def test_an_option_settles_an_ambiguous_date():
    chain = vw.read_chain(io.StringIO(HEAD + "01/02/2024,03/04/2024,100,0.2,100"), date_order="dmy")
    assert chain.quotes.settlement[0] == pd.Timestamp("2024-04-03 16:00")


def test_limits_hold_for_what_an_archive_unpacks_to(tmp_path, monkeypatch):
    (tmp_path / "chain.gz").write_bytes(gzip.compress(TEXT.encode() * 3))
    monkeypatch.setattr(limits, "FILE_BYTES", 2 * len(TEXT))
    with pytest.raises(vw.InputError, match="bytes unpacked"):
        vw.read_chain(tmp_path / "chain.gz")
    monkeypatch.setattr(limits, "ROWS", 100)
    with pytest.raises(vw.InputError, match="over 100 quotes"):
        vw.read_chain(EXAMPLE)


def test_too_many_expiries_are_refused():
    with pytest.raises(vw.InputError, match="over 1,000 expiries"):
        vw.read_chain(pd.DataFrame({"expiry": np.linspace(0.1, 2, 1001), "strike": 100, "vol": 0.2}))


def workbook():
    buffer = io.BytesIO()
    TABLE[:30].to_excel(buffer, index=False)
    return buffer.getvalue()


SMALL = TABLE[TABLE.strike.between(4800, 5200)][:40]
SOUND = [
    *(
        text.encode()
        for text in (SMALL.to_csv(index=False), SMALL.to_json(orient="records"), base().to_csv(sep=";", decimal=","))
    ),
    gzip.compress(SMALL.to_csv().encode()),
    SMALL.to_parquet(),
    workbook(),
]
JUNK = st.binary(max_size=3) | st.sampled_from(
    [b",", b'"', b"\n", b"-", b"1e308", b"e-300", b"inf", b"null", b"[]", b"99999999999999999999", b"T25:00Z"]
)


@settings(max_examples=400)
@given(st.sampled_from(SOUND), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), JUNK), min_size=1, max_size=4))
def test_damage_gives_a_result_or_an_input_error(content, edits):
    for place, cut, junk in edits:
        at = int(place * len(content))
        content = content[:at] + junk + content[at + cut :]
    with suppress(vw.InputError):
        assert vw.fit(io.BytesIO(content)).check_arbitrage().proved


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("expiry,strike,Vol,IV\n1,100,3,0.046", {}),
        ("expiry,strike,IV (%)\n1,100,4.6", {}),
        ("expiry,strike,vol\n1,100,4.6%", {"vol_unit": "percent"}),
    ],
)
def test_vols_are_told_from_volumes_and_scaled_once(text, options):
    assert vw.read_chain(io.StringIO(text), **options).quotes.vol[0] == pytest.approx(0.046)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("date,time,expiry,strike,vol\n2026-03-05,10:00,2026-03-06,100,0.2", 30),
        ("as_of,expiry,strike,vol\n2026-03-05 16:00,2026-03-06 16:00-05:00,100,0.2", 24),
        ("timestamp,instrument_name,mark_iv\n2026-03-06T00:00:00Z,BTC-6MAR26-70000-C,0.5", 8),
    ],
)
def test_times_of_day_count(text, hours):
    assert vw.read_chain(io.StringIO(text)).quotes.expiry[0] * 8760 == pytest.approx(hours)
