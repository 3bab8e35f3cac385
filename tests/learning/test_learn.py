"""`learn` from files to a saved prior, and the uses of one."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import base, probe
from typer.testing import CliRunner

import volweave as vw
from volweave.api.queries import fit_of
from volweave.cli import app
from volweave.lab.simulated import listed_chain
from volweave.learning.moves import observed_move
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.storage.shape_file import DEFAULT, default_shape

BY_HAND = vw.Shape(ShapePrior())


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setattr("volweave.learning.tables.STEPS", 20)
    monkeypatch.setattr("volweave.learning.holdout.TRIALS", 4)
    monkeypatch.setattr("volweave.learning.derive.MOST_LESSONS", 20)


def test_the_command_and_the_function_give_the_same_file(tmp_path):
    (folder := tmp_path / "in").mkdir()
    days = [listed_chain(seed=day, expiries=7).assign(as_of=f"2026-03-0{day}") for day in range(2, 7)]
    pd.concat([*days, days[0].head(12).assign(underlying="SMALL")]).to_csv(folder / "panel.csv", index=False)
    (folder / "notes.csv").write_text("nothing,useful\n1,2\n")
    result = CliRunner().invoke(app, ["learn", str(folder), "-o", str(folder / "shape.json"), "--workers", "2"])
    assert result.exit_code == 0, result.output
    for words in ("Chains: 5.", "Held out: 2026-03-06", "a gain of", "Left out: 2.", "notes.csv", "SMALL"):
        assert words in result.output
    shape = vw.learn(folder, workers=1)
    shape.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (folder / "shape.json").read_bytes()
    assert list(shape.prior.names) == ["SIMULATED"]
    assert shape.prior.move != default_shape().move
    by_object, by_path = (vw.fit(days[0][::9], shape=given) for given in (shape, folder / "shape.json"))
    np.testing.assert_array_equal(probe(by_object), probe(by_path))
    assert fit_of(by_path).shape.embedding == shape.prior.names["SIMULATED"].embedding


def test_inputs_that_teach_nothing_are_refused(tmp_path):
    base().to_csv(tmp_path / "few.csv", index=False)
    with pytest.raises(vw.InputError, match=r"No chain can be learned from.*under 40"):
        vw.learn(tmp_path, workers=1)
    with pytest.raises(vw.InputError, match="save a frame"):
        vw.learn(base())
    for output in (tmp_path / "few.csv", tmp_path / "missing" / "shape.json"):
        result = CliRunner().invoke(app, ["learn", str(tmp_path), "-o", str(output)])
        assert result.exit_code == 2
        assert "Write somewhere else" in result.output


def test_a_move_is_the_miss_of_the_forecast():
    table = listed_chain(expiries=7)
    before, after = (fit_of(vw.fit(table.assign(as_of=f"2026-03-06 {hour}:00"))) for hour in (14, 15))
    move = observed_move(before, after, default_shape())
    # The prices are the same an hour later, so the variance that the forecast spent is still there.
    assert 0 < move.miss[2] < 0.03
    assert abs(move.miss[-3]) < 1e-3
    assert observed_move(after, before, default_shape()) is None


def test_an_update_keeps_its_shape_unless_given_another(tmp_path):
    table = listed_chain()
    moved = vw.fit(table, shape=BY_HAND).update(as_of="2026-03-09").shift(vol=0.01)
    moved.save(tmp_path / "moved.json")
    loaded, quotes = vw.load(tmp_path / "moved.json"), table[::15].assign(as_of="2026-03-09")
    for later in (loaded.update(quotes), vw.fit(quotes, prior=loaded)):
        assert fit_of(later).shape == BY_HAND.prior
    assert fit_of(vw.fit(table).update(shape=BY_HAND).update(spot=5001)).shape == BY_HAND.prior
    for given in (quotes, None):
        assert fit_of(loaded.update(given, spot=5001, shape=DEFAULT)).shape == default_shape().for_name("")
    assert fit_of(vw.fit(quotes.assign(underlying="OTHER"), prior=loaded)).shape.typical


def test_a_batch_fits_again_only_what_a_new_shape_changes(tmp_path):
    listed_chain(3, 9).to_csv(path := tmp_path / "chain.csv", index=False)
    BY_HAND.save(tmp_path / "shape.json")
    other_names = vw.Shape(replace(BY_HAND.prior, names={"OTHER": next(iter(default_shape().names.values()))}))
    runs = [vw.fit_batch(path, tmp_path / "out", shape=shape, workers=1) for shape in (None, BY_HAND, other_names)]
    assert [run.status[0] for run in runs] == ["fitted", "fitted", "unchanged"]
    assert fit_of(vw.load(tmp_path / "out" / runs[1].path[0])).shape == BY_HAND.prior


def test_a_shape_file_may_be_saved_again_by_an_editor(tmp_path):
    text = json.dumps(json.loads(DEFAULT.read_text()), indent=2, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "shape.json").write_bytes(text.encode("utf-8-sig"))
    assert vw.Shape.load(tmp_path / "shape.json").prior == default_shape()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:2000], "damaged"),
        (lambda text: text.replace('"spread":0.', '"spread":1.'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade"),
        (lambda text: "[]", "not a volweave shape"),
    ],
)
def test_a_bad_shape_file_is_refused(tmp_path, change, message):
    (tmp_path / "shape.json").write_text(change(DEFAULT.read_text()))
    with pytest.raises(vw.InputError, match=message):
        vw.fit(base(), shape=tmp_path / "shape.json")


def test_a_shape_is_for_the_default_method():
    with pytest.raises(vw.InputError, match="shape= does not apply"):
        vw.fit(base(), method="gp", shape=BY_HAND)
    with pytest.raises(vw.InputError, match="shape is a dict"):
        vw.fit(base(), shape={})
