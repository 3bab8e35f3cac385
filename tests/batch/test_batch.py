import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, needs_real_files, probe

import volweave as vw
from volweave.batch.folder import folder_name
from volweave.batch.splitting import snapshots, split
from volweave.lab.simulated import listed_chain
from volweave.vendors import tables

DAYS = ["2026-03-04", "2026-03-05", "2026-03-06"]


def panel(names):
    chains = [listed_chain(4, 6, seed=seed) for seed in range(7)]
    return pd.concat(
        chains[(n + d) % 7].assign(underlying=name, as_of=day)
        for n, name in enumerate(names)
        for d, day in enumerate(DAYS)
    )


def surfaces(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob("[!.]*/*.json")}


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(*arguments):
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def cluster():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    worker = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", *local)
    with running("dask", "scheduler", "--port", port, *local), running(*worker) as first, running(*worker):
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2)
        yield address, first


@pytest.fixture(scope="module")
def scheduler():
    with cluster() as (address, _):
        yield address


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A local run, and every address that it listened on."""
    folder, listening = tmp_path_factory.mktemp("reference"), set()
    panel([f"N{n}" for n in range(80)]).to_csv(folder / "panel.csv", index=False)
    with running("volweave", "batch", folder / "panel.csv", "-o", folder / "out", "--workers", 2) as driver:
        wait_for(lambda: surfaces(folder / "out"))
        for process in (root := psutil.Process(driver.pid), *root.children(recursive=True)):
            listening |= {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"}
        assert driver.wait() == 0
    return folder, listening


def test_a_local_run_matches_single_fits_and_listens_on_loopback_only(reference):
    folder, listening = reference
    single = vw.fit(folder / "panel.csv", underlying="N7", as_of=DAYS[1])
    np.testing.assert_array_equal(probe(vw.load(folder / "out/N7" / f"{DAYS[1]}.json")), probe(single))
    grid = pd.read_parquet(folder / "out/grid.parquet")
    rows = grid[(grid.name == "N7") & (grid.date == DAYS[1])]
    np.testing.assert_allclose(rows.vol, single.vol(delta=rows.delta / 100, expiry=rows.days / 365), rtol=1e-9)
    assert (len(grid), len(rows), listening) == (240 * 374, 374, {"127.0.0.1"})


def test_a_cluster_gives_the_same_though_a_worker_is_killed(reference, tmp_path):
    with cluster() as (address, worker):
        summary = vw.fit_batch(
            reference[0] / "panel.csv", tmp_path, scheduler=address, progress=lambda done, _: done and worker.kill()
        )
    assert "failed" not in set(summary.status)
    assert surfaces(tmp_path) == surfaces(reference[0] / "out")


def test_a_killed_driver_loses_tears_and_doubles_nothing(reference, scheduler, tmp_path):
    with running("volweave", "batch", reference[0] / "panel.csv", "-o", tmp_path, "--workers", 2):
        wait_for(lambda: len(surfaces(tmp_path)) > 10)
    summary = vw.fit_batch(reference[0] / "panel.csv", tmp_path, scheduler=scheduler)
    assert set(summary.status) == {"fitted", "unchanged"}
    assert surfaces(tmp_path) == surfaces(reference[0] / "out")
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(folder / "grid.parquet") for folder in (tmp_path, reference[0] / "out"))
    )
    assert not list(tmp_path.rglob("*.partial"))


def test_a_rerun_redoes_only_what_changed(scheduler, tmp_path):
    def statuses(table, **options):
        table.to_csv(tmp_path / "panel.csv", index=False)
        return "".join(
            vw.fit_batch(tmp_path / "panel.csv", tmp_path / "out", scheduler=scheduler, **options).status.str[0]
        )

    table = panel(["A", "B"]).reset_index(drop=True)
    assert statuses(table) == "ffffff"
    table.loc[(table.underlying == "B") & (table.as_of == DAYS[1]), "ask"] += 0.05
    (tmp_path / "out/A" / f"{DAYS[0]}.json").write_text("torn")
    assert statuses(table) == "fuuufu"
    assert statuses(table[table.underlying == "B"]) == "uuu"
    assert len(pd.read_csv(tmp_path / "out/summary.csv")) == 6
    assert statuses(table, chain_days=True) == "uffuff"
    first, second = (vw.load(tmp_path / "out/A" / f"{day}.json") for day in DAYS[:2])
    np.testing.assert_array_equal(probe(second), probe(vw.fit(table, underlying="A", as_of=DAYS[1], prior=first)))
    assert statuses(table, chain_days=True, rate=0.04) == "ffffff"


def test_bad_chains_files_and_names_stop_nothing(scheduler, tmp_path):
    (inputs := tmp_path / "in").mkdir()
    table = panel(["../../ESCAPE", "=CMD()", "DEAD", "A/B", "A_B"]).query("as_of == @DAYS[0]")
    table.assign(
        bid=table.bid.where(table.underlying != "DEAD", 0), ask=table.ask.where(table.underlying != "DEAD", 0)
    ).to_csv(inputs / "panel.csv")
    (inputs / "notes.txt").write_text("not quotes")
    command = [
        sys.executable,
        "-m",
        "volweave",
        "batch",
        inputs,
        "-o",
        tmp_path / "out",
        "--scheduler",
        scheduler,
        "--json",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    errors = [row["error"] for row in json.loads(result.stdout) if row["status"] == "failed"]
    assert (result.returncode, len(errors), len(surfaces(tmp_path / "out"))) == (1, 2, 4)
    assert "no live quotes" in errors[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    assert "'=CMD()" in set(pd.read_csv(tmp_path / "out/summary.csv").name)


def test_intraday_snapshots_carry_their_time(scheduler, tmp_path):
    pd.concat(listed_chain(4, 6).assign(as_of=f"2026-03-06 {hour}:30") for hour in (10, 11)).to_csv(
        tmp_path / "day.csv"
    )
    assert list(vw.fit_batch(tmp_path / "day.csv", tmp_path / "out", scheduler=scheduler).path) == [
        f"SIMULATED/2026-03-06T{hour}3000.json" for hour in (10, 11)
    ]


def test_files_with_no_underlying_are_never_merged(scheduler, tmp_path):
    for name in ("BRK.A.csv", "BRK.B.csv", "x/chain.csv", "y/chain.csv"):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        listed_chain(4, 6).drop(columns="underlying").to_csv(path)
    summary = vw.fit_batch(tmp_path / "in", tmp_path / "out", scheduler=scheduler)
    assert dict(zip(summary.name, summary.status, strict=True)) == {
        "BRK.A": "fitted",
        "BRK.B": "fitted",
        "CHAIN": "failed",
    }


def test_a_chain_that_spans_parts_of_a_long_file_is_rejoined(tmp_path, monkeypatch):
    table = panel(["A", "B"]).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "panel.csv", index=False)
    monkeypatch.setattr(tables, "PART_ROWS", 50)
    pieces = [piece for piece in split([tmp_path / "panel.csv"], {}, tmp_path).pieces if piece[:2] == ("B", DAYS[2])]
    (records,) = snapshots(pieces)
    assert len(pieces) > 3
    np.testing.assert_array_equal(records["ask"], table.query("underlying == 'B' and as_of == @DAYS[2]").ask)


NAMES = st.text(max_size=5) | st.sampled_from(
    ["..", ".", "CON", "con", "SUMMARY.CSV", "FITTED_CARRY.CSV", "%2E", "A", "a", "A.", "é" * 200, "é" * 201, "%"]
)


@given(NAMES, NAMES)
def test_names_stay_inside_the_folder_and_apart(one, other):
    name = folder_name(one)
    assert not set(name) & set("/\\:\0")
    assert name == name.strip(".") != ""
    assert len(name) <= 80
    assert name.lower() not in ("con", "summary.csv", "grid.parquet", "fitted_carry.csv")
    assert (one == other) == (name.lower() == folder_name(other).lower())


@needs_real_files
def test_vendors_panels_match_single_fits(scheduler, tmp_path):
    files = [next(DATA.glob(pattern)) for pattern in ("optionsdx/*", "ivolatility/*", "yfinance/etfs*")]
    summary = vw.fit_batch(files, tmp_path, scheduler=scheduler, as_of="2026-04-10")
    assert list(summary.status) == ["fitted"] * 28
    for file, name, day in zip(files, ("AAPL", "SPX", "VOO"), ("2016-01-26", "2011-01-05", "2026-04-10"), strict=True):
        np.testing.assert_array_equal(
            probe(vw.load(tmp_path / name / f"{day}.json")), probe(vw.fit(file, underlying=name, as_of=day))
        )
