"""A batch replaces what a batch wrote, and nothing else."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import volweave as vw
from volweave.lab.simulated import listed_chain

SURFACE, RECORD = Path("A/2026-03-06.json"), Path(".volweave/results/A/2026-03-06.json")


@pytest.fixture
def batch(in_process, tmp_path, monkeypatch):
    """Fits A and B from the working folder into it, and gives the first letter of each status."""
    monkeypatch.chdir(tmp_path)
    pd.concat(listed_chain(4, 6).assign(underlying=name) for name in "AB").to_csv("panel.csv", index=False)

    def run(inputs=".", **options):
        return "".join(vw.fit_batch(inputs, ".", scheduler=in_process.scheduler_address, **options).status.str[0])

    return run


def assert_refused(run, message):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    for _ in range(2):  # a refusal must not make the folder look like a batch's
        with pytest.raises(vw.InputError, match=message):
            run()
    assert contents() == before


@pytest.mark.parametrize(
    "name",
    [
        "summary.csv",
        "grid.parquet",
        "index.html",
        "fitted_events.csv",
        "A",
        "B/2026-03-06.json",
        "B/2026-03-06T103000.json",
    ],
)
def test_a_users_file_in_the_way_is_refused(batch, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text('{"mine": 1}')
    assert_refused(lambda: batch("panel.csv"), "a batch did not write it")


def test_an_input_in_the_way_is_refused(batch):
    Path("panel.csv").rename("summary.csv")
    assert_refused(lambda: batch("summary.csv"), "also an input")
    assert_refused(batch, "also an input")
    Path("summary.csv").rename("panel.csv")
    Path("summary.csv").write_text("date,days,rate\n2026-03-06,30,4\n")
    assert_refused(lambda: batch("panel.csv", rate="summary.csv"), "also an input")


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_surface_saved_by_the_user_is_refused(batch, example, is_recorded):
    assert batch() == "ff"
    if not is_recorded:
        RECORD.unlink()
    example.save(SURFACE)
    assert_refused(batch, "a batch did not write it")
    SURFACE.unlink()
    assert batch() == "fu"
    SURFACE.chmod(0o444)
    assert_refused(lambda: batch(rate=0.01), "read-only")


def test_its_own_output_is_no_input_and_other_files_stay(batch):
    Path(".notes.partial").write_text("mine")
    assert batch() == "ff"
    SURFACE.write_text("torn")
    assert batch() == "fu"
    shutil.rmtree(".volweave")
    assert batch() == "ff"
    assert Path(".notes.partial").read_text() == "mine"


def test_a_chain_that_fails_and_recovers_keeps_its_place(batch):
    table = pd.read_csv("panel.csv")
    batch()
    table.assign(bid=0, ask=0).to_csv("dead.csv", index=False)
    assert (batch("dead.csv"), len(pd.read_parquet("grid.parquet")), SURFACE.exists()) == ("ff", 0, True)
    batch("panel.csv")
    summary = pd.read_csv("summary.csv", keep_default_na=False)
    assert (list(summary.status), list(summary.error)) == (["fitted"] * 2, [""] * 2)


def test_a_stopped_run_of_the_first_layout_is_resumed(batch):
    batch()
    for record in Path(".volweave/results").glob("*/*.json"):
        result = json.loads(record.read_text())
        del result["old_crc32"]
        record.write_text(json.dumps(result))
    for path in (RECORD, ".volweave/layout", "summary.csv", "grid.parquet"):
        Path(path).unlink()
    assert batch() == "fu"
