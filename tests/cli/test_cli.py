import io
import json
import re
import shlex
import subprocess
import sys
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLE, base, probe, vols
from typer.testing import CliRunner

import volweave as vw
from volweave.cli import app, books
from volweave.cli.reading import read_options
from volweave.cli.running import as_flags
from volweave.vendors.book import BookOptions
from volweave.vendors.options import ReadOptions


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def saved(example, tmp_path):
    example.save(tmp_path / "surface.json")
    return tmp_path / "surface.json"


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "volweave", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "numba"}


def choices(owner):
    first = {name: next(iter(get_args(hint)), None) for name, hint in get_type_hints(owner).items()}
    return {name: get_args(hint) for name, hint in first.items() if get_origin(hint) is Literal}


def test_the_command_offers_the_readers_choices():
    by_expiry = ("delta_type", "atm", "strangle")  # free text, which the library checks
    assert choices(read_options) == {name: one for name, one in choices(ReadOptions).items() if name not in by_expiry}
    assert choices(books.risk) == choices(books.explain) == choices(BookOptions)


def test_fit_from_standard_input(example, tmp_path):
    result = run(
        "fit", "-", "-o", tmp_path / "s.json", "--quotes", tmp_path / "q.csv", "--json", input=EXAMPLE.read_text()
    )
    assert json.loads(result.stdout)["arbitrage"]["proved"]
    assert len(pd.read_csv(tmp_path / "q.csv")) == len(example.quotes)
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "s.json")), probe(example))


def test_options_reach_the_fit(saved, tmp_path):
    base().drop(columns="forward").rename(columns={"vol": "Sig"}).to_csv(tmp_path / "chain.csv")
    flags = [
        "--as-of",
        "2026-03-09",
        "--spot",
        "100",
        "--rate",
        "0.03",
        "--dividend",
        "2026-05-01=1",
        "--column",
        "Sig=vol",
        "--event",
        "2026-04-20",
    ]
    assert run("fit", tmp_path / "chain.csv", *flags, "--prior", saved, "-o", tmp_path / "s.json").exit_code == 0
    options = {
        "as_of": "2026-03-09",
        "spot": 100,
        "rate": 0.03,
        "dividends": {"2026-05-01": 1},
        "events": ["2026-04-20"],
    }
    expected = vw.fit(base().drop(columns="forward"), prior=saved, **options)
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "s.json")), probe(expected))


@pytest.mark.parametrize(
    ("flag", "text", "count"),
    [("--strike", "4000:6000:500", 5), ("--moneyness", "0.9,1.1", 2), ("--delta", "-0.25,0.25", 2)],
)
def test_grid(saved, example, flag, text, count):
    table = pd.read_csv(io.StringIO(run("grid", saved, flag, text, "--expiry", "0.5,2026-06-18").stdout))
    np.testing.assert_allclose(table.expiry, np.repeat([0.5, 104 / 365], count))
    np.testing.assert_allclose(table.vol, example.vol(strike=table.strike, expiry=table.expiry), rtol=1e-8)
    assert flag != "--moneyness" or np.allclose(table.strike / table.forward, table.moneyness)


@pytest.mark.parametrize("name", ["carry", "dividends", "events"])
def test_tables_of_quotes_and_of_a_saved_surface(name, tmp_path):
    base().drop(columns="forward").to_csv(quotes := tmp_path / "chain.csv", index=False)
    flags = ["--as-of", "2026-03-09", "--spot", 100, "--dividend", "2026-05-01=1", "--event", "2026-04-20"]
    run("fit", quotes, *flags, "-o", saved := tmp_path / "s.json")
    expected = getattr(vw.load(saved), name)
    run("table", name, quotes, *flags, "-o", tmp_path / "table.csv")
    printed = run("table", name, saved).stdout
    assert printed == (tmp_path / "table.csv").read_text()
    assert len(expected)
    for found in (
        pd.read_csv(io.StringIO(printed)),
        pd.DataFrame(json.loads(run("table", name, saved, "--json").stdout)),
    ):
        pd.testing.assert_frame_equal(found.astype(expected.dtypes), expected)
    assert "options cannot change" in run("table", name, saved, "--no-events").stderr


def test_no_events_stops_the_search(tmp_path):
    years = np.arange(1, 9) * 7 / 365
    levels = np.sqrt(0.09 + 0.08**2 * (years > 0.07) / years)
    chain = pd.concat(vols(t, [95, 100, 105], level) for t, level in zip(years, levels, strict=True))
    chain.assign(underlying="ACME", as_of="2026-03-06").to_csv(quotes := tmp_path / "chain.csv", index=False)
    assert len(json.loads(run("table", "events", quotes, "--json").stdout)) == 1
    run("fit", quotes, "--no-events", "-o", tmp_path / "s.json")
    assert run("table", "events", tmp_path / "s.json").stdout == "earliest,latest,move,move_std,declared\n"


@pytest.mark.parametrize("column", ["Px Bid", "it's", "a\\b", '"$(x)" it\'s', "spot=1", "a\N{NO-BREAK SPACE}b"])
def test_a_column_remedy_is_one_word_of_a_shell(column):
    assert shlex.split(as_flags(f"columns={ {column: 'bid'} }")) == ["--column", f"{column}=bid"]


def test_a_column_remedy_works_as_printed(tmp_path):
    base().rename(columns={"strike": "Basispreis"}).to_csv(quotes := tmp_path / "chain.csv", index=False)
    remedy = re.search(r"--column [^,]+", run("fit", quotes).stderr)[0]
    assert run("fit", quotes, *shlex.split(remedy)).exit_code == 0


def test_check_exits_with_one_on_arbitrage(saved, tmp_path):
    assert (run("check", saved).exit_code, run("check", EXAMPLE).exit_code) == (0, 0)
    vols(0.25, [95, 100, 105], [0.2, 0.24, 0.2]).to_csv(tmp_path / "chain.csv")
    result = run("check", tmp_path / "chain.csv")
    assert (result.exit_code, "butterfly: sell 0.25y 100 (row 3)" in result.stdout) == (1, True)
    document = json.loads(saved.read_text())
    document["surface"]["model"]["coefficients"][2][30] *= 1.5
    saved.write_text(json.dumps(document))
    result = run("check", saved)
    assert (result.exit_code, "ARBITRAGE" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "missing.csv"], "Cannot open missing.csv"),
        (["fit", EXAMPLE, "--as-of", "soon"], "'soon'"),
        (["fit", EXAMPLE, "--underlying", "SPX"], "Pick one with --underlying"),
        (["fit", EXAMPLE, "-o", EXAMPLE], "also an input"),
        (["fit", EXAMPLE, "-o", "no/such/folder.json"], "folder does not exist"),
        (["fit", EXAMPLE, "--method", "gp", "-o", "gp.json"], "--arbitrage-free"),
        (["fit", EXAMPLE, "--dividend", "3"], "2024-05-10=0.25"),
        (["fit", EXAMPLE, "--dividend", "2026-05-01=0.25", "--dividend", "2026-05-01=1"], "both 0.25 and 1"),
        (["fit", EXAMPLE, "--no-events", "--event", "0.1"], "contradict"),
        (["table", "carry", EXAMPLE, "-o", EXAMPLE], "also an input"),
        (["grid", EXAMPLE], "no saved surface"),
    ],
)
def test_bad_input_exits_with_two_and_a_remedy(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_advice_parts_a_flag_from_its_number():
    assert as_flags("Pass strike_scale=0.01, or a larger shift=.") == "Pass --strike-scale 0.01, or a larger --shift."
