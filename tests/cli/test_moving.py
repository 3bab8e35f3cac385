import numpy as np
import pandas as pd
import pytest
from support import probe
from typer.testing import CliRunner

import volweave as vw
from volweave.cli import app
from volweave.lab.simulated import listed_chain


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def saved(example, tmp_path):
    example.save(tmp_path / "surface.json")
    return tmp_path / "surface.json"


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        ("update --as-of 2026-03-09 --spot 4950", lambda one: one.update(as_of="2026-03-09", spot=4950)),
        (
            "mark --expiry 3M --delta=-0.25,0.25 --vol 0.2,0.14",
            lambda one: one.mark(expiry="3M", delta=[-0.25, 0.25], vol=[0.2, 0.14]),
        ),
        (
            "shift --spot=-0.1 --vol 0.05 --days 2 --sticky 1.5",
            lambda one: one.shift(spot=-0.1, vol=0.05, days=2, sticky=1.5),
        ),
    ],
)
def test_a_command_saves_what_the_method_returns(saved, tmp_path, arguments, call):
    result = run(*arguments.split(), saved, "-o", tmp_path / "out.json", "--report", tmp_path / "out.html")
    assert "Proved" in result.stdout
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "out.json")), probe(call(vw.load(saved))))


def test_only_an_update_may_replace_its_surface(saved, tmp_path):
    listed_chain(seed=2).sample(12, random_state=0).to_csv(tmp_path / "new.csv", index=False)
    before = saved.read_bytes()
    assert run("shift", saved, "--vol", 0.1, "-o", saved).exit_code == 2
    assert run("update", saved, tmp_path / "new.csv", "-o", tmp_path / "new.csv").exit_code == 2
    assert saved.read_bytes() == before
    assert "of 12 used" in run("update", saved, tmp_path / "new.csv", "-o", saved).stdout
    assert saved.read_bytes() != before


def test_lists_of_marks_must_pair_up(saved):
    assert "2 and 3 entries" in run("mark", saved, "--expiry", "1M,2M", "--strike", 5000, "--vol", "0.1,0.2,0.3").stderr


def test_a_batch_chains_the_snapshots_of_a_day(tmp_path):
    morning = listed_chain(6, 15).assign(as_of="2026-03-06 10:00")
    thin = [
        listed_chain(6, 15, seed=hour).sample(8, random_state=hour).assign(as_of=f"2026-03-06 {hour}:00")
        for hour in (14, 12)
    ]
    pd.concat([*thin, morning]).to_csv(tmp_path / "day.csv", index=False)
    summary = vw.fit_batch(tmp_path / "day.csv", tmp_path / "out", chain_days=True, workers=1)
    assert summary.expiries.tolist() == [6, 6, 6]
    wanted = vw.fit(morning).update(thin[1]).update(thin[0])
    np.testing.assert_allclose(probe(vw.load(tmp_path / "out" / summary.path.iloc[-1])), probe(wanted), atol=1e-5)
