"""What a batch is told of each name, and the tables of what it found."""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from support import base, probe
from typer.testing import CliRunner

import volweave as vw
from volweave.batch import read_table
from volweave.batch.declared import read_declared
from volweave.cli import app
from volweave.lab.simulated import listed_chain

DAY, NAMES = "2026-03-06", ("A", "B", "NA")
EVENTS = pd.DataFrame({"underlying": ["a", "B"], "date": ["2026-04-22", "2026-01-28"]})
DIVIDENDS = pd.DataFrame({"underlying": ["NA", "B"], "date": ["2026-05-11", "2026-02-09"], "amount": [0.5, 0.4]})


@pytest.fixture
def batch(in_process, tmp_path, monkeypatch):
    """Fits three names from the working folder into it, and gives the first letter of each status."""
    monkeypatch.chdir(tmp_path)
    chain = base().drop(columns="forward").assign(spot=100, as_of=DAY)
    pd.concat(chain.assign(underlying=name) for name in NAMES).to_csv("panel.csv", index=False)

    def run(inputs=".", **options):
        summary = vw.fit_batch(inputs, ".", scheduler=in_process.scheduler_address, **options)
        assert list(summary.error.dropna()) == []
        return "".join(summary.status.str[0])

    return run


def assert_same(name, **options):
    single = vw.fit("panel.csv", underlying=name, **options)
    found = vw.load(f"{name}/{DAY}.json")
    np.testing.assert_array_equal(probe(found), probe(single))
    pd.testing.assert_frame_equal(found.carry, single.carry)


def test_each_name_takes_its_own_rows_and_the_tables_hold_them_all(batch):
    batch(events=EVENTS, dividends=DIVIDENDS)
    assert_same("A", events=["2026-04-22"])
    assert_same("B")
    assert_same("NA", dividends={"2026-05-11": 0.5})
    for kind in ("carry", "dividends", "events"):
        parts = {(name, DAY): getattr(vw.load(f"{name}/{DAY}.json"), kind) for name in NAMES}
        expected = pd.concat(parts, names=["name", "date"]).reset_index(["name", "date"]).reset_index(drop=True)
        assert len(expected)
        pd.testing.assert_frame_equal(read_table(".", kind), expected, check_dtype=False)


def test_a_rerun_redoes_only_the_names_whose_rows_changed(batch):
    assert batch() == "fff"
    assert batch(events=EVENTS, dividends=DIVIDENDS) == "fuf"  # B's rows are past, so they declare nothing
    history = pd.DataFrame({"underlying": "A", "date": pd.date_range("2000-01-05", "2025-12-01", freq="91D")})
    assert batch(events=pd.concat([history, EVENTS]), dividends=DIVIDENDS.assign(amount=0.6)) == "uuf"
    assert batch(events=EVENTS.assign(date="2026-04-23"), dividends=DIVIDENDS.assign(amount=0.6)) == "ffu"


@pytest.mark.parametrize("chain_days", [False, True])
def test_a_dividend_is_gone_from_the_open_of_its_ex_date(batch, chain_days):
    before_open = ["2026-03-05", "2026-03-05T200000", "2026-03-06T090000"]
    after_open = ["2026-03-06T093000", "2026-03-06T120000", "2026-03-06"]
    paid = {DAY: 0.5, "2026-06-05": 0.6}
    chain = base().drop(columns="forward").assign(spot=100, underlying="A")
    stamps = {when: str(pd.Timestamp(when if "T" in when else f"{when} 16:00")) for when in (*before_open, *after_open)}
    pd.concat(chain.assign(as_of=stamp) for stamp in stamps.values()).to_csv("panel.csv", index=False)
    table = pd.DataFrame({"underlying": "A", "date": list(paid), "amount": list(paid.values())})
    assert batch(dividends=table, chain_days=chain_days) == "f" * 6
    for when, stamp in stamps.items():
        found = vw.load(f"A/{when}.json").dividends
        opens = [f"{day} 09:30" for day in paid][0 if when in before_open else 1 :]
        assert list(found.earliest) == list(map(pd.Timestamp, opens))
        single = vw.fit("panel.csv", as_of=stamp, dividends=paid)
        pd.testing.assert_frame_equal(found, single.dividends)


def test_a_zero_curve_is_found_beside_quotes_that_need_options(batch):
    quotes = base().drop(columns="forward").assign(spot=100, as_of=DAY).rename(columns={"strike": "Basispreis"})
    with ZipFile("a.zip", "w") as archive:
        archive.writestr("quotes.csv", quotes.to_csv(index=False))
        archive.writestr("zero.csv", f"date,days,rate\n{DAY},30,3.5\n")
    assert batch("a.zip", columns={"Basispreis": "strike"}) == "f"
    np.testing.assert_allclose(read_table(".", "carry").rate, 0.035)


def test_one_list_or_mapping_holds_for_every_name(batch):
    for options in ({"events": ["2026-04-22"], "dividends": {"2026-05-11": 0.5}}, {"events": [], "dividends": []}):
        assert batch(**options) == "fff"
        assert_same("B", **options)
    assert batch(dividends=pd.Series({"2026-05-11": 0.5})) == "fff"


def test_the_command_reads_tables_that_lie_among_the_quotes(batch, in_process):
    def run(*flags):
        return CliRunner().invoke(app, ["batch", ".", "-o", ".", "--scheduler", in_process.scheduler_address, *flags])

    batch(events=EVENTS, dividends=DIVIDENDS)
    EVENTS.to_csv("events.csv")
    Path("dividends.csv").write_text("Ticker;Ex-Date;Amount\nNA;11.05.2026;0,50\n;;\nB;19.01.2026;0,40\n", "utf-16")
    assert "0 fitted, 3 unchanged, 0 failed" in run("--events", "events.csv", "--dividends", "dividends.csv").stdout
    assert "contradicts" in run("--events", "events.csv", "--no-events").stderr
    assert "contradicts" in run("--dividends", "dividends.csv", "--no-dividends").stderr
    Path("events.csv").rename("summary.csv")
    assert "also an input" in run("--events", "summary.csv").stderr


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,soon,1", "line 3, column 'date' holds 'soon'"),
        ("A,,1", "line 3, column 'date' is empty"),
        (",2026-06-01,1", "line 3, column 'underlying' is empty"),
        ("A,2026-06-01,", "line 3, column 'amount' is empty"),
        ("A,2026-06-01,-1", "line 3, column 'amount' holds '-1'"),
        ("A,2026-06-01,2%", "line 3, column 'amount' holds '2%'"),
        ("A,2026-06-01,much", "line 3, column 'amount' holds 'much'"),
        ("a,2026-05-11,1", "line 3, column 'date' gives A a second dividend"),
        ("A,06/01/2026,1", "date_order="),
    ],
)
def test_a_bad_row_is_named_before_anything_is_written(rows, message, tmp_path):
    (table := tmp_path / "paid.csv").write_text(f"underlying,date,amount\nA,2026-05-11,1\n{rows}\n")
    with pytest.raises(vw.InputError, match=message):
        vw.fit_batch(tmp_path, tmp_path / "out", dividends=table)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (EVENTS.drop(columns="date"), "needs the columns underlying, date"),
        ("missing.csv", "Cannot open missing.csv"),
        ({"A": ["2026-04-22"]}, "Give a table"),
    ],
)
def test_what_is_no_table_of_events_is_refused(events, message):
    with pytest.raises(vw.InputError, match=message):
        read_declared(events, None, {})


def test_a_file_of_bare_dates_or_of_two_tables_is_refused(tmp_path):
    EVENTS.date.to_csv(tmp_path / "dates.csv", index=False)
    with pytest.raises(vw.InputError, match=r"underlying, date\. Add them to dates\.csv\.$"):
        read_declared(tmp_path / "dates.csv", None, {})
    with pd.ExcelWriter(book := tmp_path / "calendar.xlsx") as writer:
        EVENTS.to_excel(writer, sheet_name="events")
        DIVIDENDS.to_excel(writer, sheet_name="dividends")
    with pytest.raises(vw.InputError, match="Save the sheet of events"):
        read_declared(book, None, {})
    assert read_declared(None, book, {}) == read_declared(None, DIVIDENDS, {})


def test_a_surface_or_its_file_lends_its_rate(batch, example):
    example.save("index.json")
    assert batch(rate=example) == "fff"
    assert_same("A", rate=example)
    assert batch(rate="index.json") == "uuu"
    vw.fit(listed_chain(4, 6), rate=0.039).save("index.json")
    assert batch(rate="index.json") == "fff"
    np.testing.assert_allclose(read_table(".", "carry").rate, 0.039)


def test_chains_whose_records_hold_no_tables_are_in_them_all_the_same(batch):
    batch(events=EVENTS, dividends=DIVIDENDS)
    before = {kind: read_table(".", kind) for kind in ("carry", "dividends", "events")}
    for record in Path(".volweave/results").glob("*/*.json"):
        record.write_text(json.dumps({k: v for k, v in json.loads(record.read_text()).items() if k != "inferred"}))
    base().to_csv("undated.csv", index=False)
    assert batch("undated.csv") == "f"
    for kind, table in before.items():
        assert list(read_table(".", kind).query("name != 'UNDATED'").iloc[:, -2].fillna(0)) == list(
            table.iloc[:, -2].fillna(0)
        )
    assert list(read_table(".", "carry").query("name == 'UNDATED'").expiry.astype(float)) == [0.25, 1.0]
