import io
import json

import numpy as np
import pandas as pd
import pytest
from support import book_value, random_book
from typer.testing import CliRunner

import volweave as vw
from volweave.cli import app


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def book(payer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    payer.save("surface.json")
    random_book(payer, 8).to_csv("book.csv", index=False)
    return pd.read_csv("book.csv")


def test_risk_gives_the_librarys_figures_and_a_ladder(payer, book):
    options = "--spot=-0.05,0 --vol 0:0.02:0.02 --sticky 1.5 --exercise american -o positions.csv --json"
    found = json.loads(run("risk", "surface.json", "-", *options.split(), input=book.to_csv()).stdout)
    risk = payer.risk(book, sticky=1.5, exercise="american")
    assert found["total"] == pytest.approx(risk.total.to_dict())
    assert found["value_std"] == pytest.approx(risk.value_std)
    np.testing.assert_allclose(pd.read_csv("positions.csv").delta, risk.positions.delta, rtol=1e-8)
    assert len(found["ladder"]) == 4
    for row in found["ladder"]:
        value = book_value(payer.shift(spot=row["spot"], vol=row["vol"], sticky=1.5), book, "american")
        assert row["pnl"] == pytest.approx(value - risk.total.value, abs=1e-8)


def test_a_scenario_that_leaves_no_vol_is_named_and_the_rest_are_printed(book):
    text = run("risk", "surface.json", "book.csv", "--spot", "0,0.1", "--vol=-0.5,0").stdout
    assert all(part in text for part in ("value_std", "Vega by expiry", "+10%", "A scenario is left out: vol is -0.5"))


def test_explain_prints_the_librarys_table(payer, book):
    (after := payer.shift(spot=0.02, days=1)).save("after.json")
    result = run("explain", "book.csv", "surface.json", "after.json")
    np.testing.assert_allclose(pd.read_csv(io.StringIO(result.stdout)).spot, vw.explain(book, payer, after).spot)
    assert "Total: pnl" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("risk surface.json book.csv -o book.csv", "also an input"),
        ("risk surface.json book.csv --spot=-5,5", "Give decimals"),
        ("risk surface.json book.csv --sticky delta", "sticky is 'delta'"),
        ("risk surface.json book.csv --column quantity=side", "--column"),
        ("explain book.csv surface.json surface.json --days 1", "does not apply"),
    ],
)
def test_bad_input_exits_with_2(book, arguments, message):
    result = run(*arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True)
