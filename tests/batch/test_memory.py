"""A batch finishes or stops with the cause, whatever becomes of its workers."""

import os
import re
import resource
import subprocess
import sys

import pandas as pd
import pytest
from distributed.core import Status

import volweave as vw
from volweave.batch import cluster, tasks
from volweave.lab.simulated import listed_chain


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(tasks, "POLL", 0.2)
    monkeypatch.setattr(tasks, "PATIENCE", 2.0)


@pytest.fixture
def panel(tmp_path):
    pd.concat(listed_chain(4, 6).assign(underlying=f"N{n}") for n in range(16)).to_csv(tmp_path / "panel.csv")
    return tmp_path / "panel.csv"


def pause(*workers):
    """What Dask does to a worker at 80% of its memory."""
    for worker in workers:
        worker.loop.add_callback(setattr, worker, "status", Status.paused)


@pytest.mark.parametrize(
    ("cores", "memory", "expected"), [(64, 2e9, 2), (2, 64e9, 2), (8, 4e8, 1), (16, 64e9, 16)], ids=str
)
def test_the_default_workers_fit_the_limits(cores, memory, expected, monkeypatch):
    monkeypatch.setattr(cluster, "CPU_COUNT", cores)
    monkeypatch.setattr(cluster, "MEMORY_LIMIT", int(memory))
    assert cluster.default_workers() == expected


@pytest.mark.parametrize("megabytes", [300, 200])
def test_a_local_run_ends_when_memory_is_tight(panel, tmp_path, megabytes):
    result = subprocess.run(
        [sys.executable, "-m", "volweave", "batch", panel, "-o", tmp_path / "out", "--workers", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_RSS, (megabytes * 10**6,) * 2),
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    has_stopped = result.returncode in (1, 2) and "memory" in result.stdout + result.stderr
    # A worker that is killed and retried finds some of its chains done.
    done = sum(map(int, re.findall(r"(\d+) (?:fitted|unchanged)", result.stdout)))
    assert has_stopped or done == 16, result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda cluster: pause(*cluster.workers.values()), "paused every worker"),
        (lambda cluster: cluster.scale(0), "no worker"),
        (lambda cluster: cluster.sync(cluster.scheduler.close), "scheduler stopped"),
    ],
)
def test_a_cluster_that_stalls_is_named(in_process, panel, tmp_path, mishap, cause, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT", 2)
    with pytest.raises(vw.InputError, match=cause):
        vw.fit_batch(
            panel,
            tmp_path / "out",
            scheduler=in_process.scheduler_address,
            progress=lambda done, _: done or mishap(in_process),
        )


def test_the_tasks_of_a_paused_worker_go_to_another(in_process, panel, tmp_path):
    in_process.sync(in_process.scheduler.extensions["stealing"].stop)  # Dask steals only some of them
    summary = vw.fit_batch(
        panel,
        tmp_path / "out",
        scheduler=in_process.scheduler_address,
        progress=lambda done, _: done or pause(in_process.workers[0]),
    )
    assert (len(summary), "failed" in set(summary.status)) == (16, False)


def test_tasks_that_kill_their_workers_fail_and_then_stop_the_run(monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "PATIENCE", 60.0)
    monkeypatch.setattr(tasks, "MOST_FATAL_TASKS", 2)
    monkeypatch.setitem(cluster.LOCAL_SETTINGS, "distributed.scheduler.allowed-failures", 0)
    with cluster.connect(None, 1, 1, tmp_path) as client:
        watched = tasks.Tasks(client)
        watched.submit("first", os._exit, 9)
        label, outcome = next(outcomes := watched.outcomes())
        assert (label, "memory" in str(outcome)) == ("first", True)
        watched.submit("second", os._exit, 9)
        with pytest.raises(vw.InputError, match="memory"):
            next(outcomes)
