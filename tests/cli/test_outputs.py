"""What the command does to files that exist, and when its output has nowhere to go."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLE
from typer.testing import CliRunner

import volweave as vw
from volweave.cli import app
from volweave.lab import experiments

COMMAND = [sys.executable, "-m", "volweave"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and setpriv")


def invoke(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def spawn(line, prefix=(), **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([*prefix, *COMMAND, *line.split()], check=False, **streams | options)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def desk(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(EXAMPLE, "chain.csv")
    example.save("p.json")
    Path("rates.csv").write_text("date,days,rate\n2026-03-06,30,4\n")
    Path("soft.csv").symlink_to("chain.csv")
    Path("hard.csv").hardlink_to("chain.csv")
    Path("locked.json").write_text("mine")
    Path("locked.json").chmod(0o444)
    Path("paper").mkdir()
    Path("paper/table3.csv").write_text("mine")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit chain.csv -o new.json --quotes paper/../chain.csv", "also an input"),
        ("fit chain.csv --quotes soft.csv", "also an input"),
        ("fit chain.csv --report hard.csv", "also an input"),
        ("fit chain.csv --prior p.json --quotes p.json", "also an input"),
        ("fit chain.csv --prior p.json -o new.json --report ./p.json", "also an input"),
        ("fit chain.csv --rate rates.csv -o rates.csv", "also an input"),
        ("compare chain.csv --rate rates.csv -o rates.csv", "also an input"),
        ("grid p.json -o p.json", "also an input"),
        ("fit chain.csv -o new.json --quotes new.json", "another output"),
        ("fit chain.csv -o new.json --quotes locked.json", "read-only"),
        ("grid p.json -o locked.json", "read-only"),
        ("reproduce -o paper", "table3.csv would be overwritten"),
    ],
)
def test_nothing_of_the_users_is_overwritten(line, message):
    before, result = contents(), invoke(line)
    assert (result.exit_code, contents()) == (2, before)
    assert message in result.stderr


def test_the_file_behind_standard_input_is_an_input():
    with Path("chain.csv").open() as chain:
        assert spawn("fit - --quotes chain.csv", stdin=chain).returncode == 2


@pytest.mark.parametrize("command", ["risk p.json -", "explain - p.json p.json"])
def test_a_book_behind_standard_input_is_an_input(command):
    (book := Path("book.csv")).write_text(text := "quantity,strike,expiry,kind\n1,100,0.5,call\n")
    with book.open() as stream:
        result = spawn(f"{command} -o book.csv", stdin=stream)
    assert (result.returncode, book.read_text()) == (2, text)
    assert b"also an input" in result.stderr
    assert Path("chain.csv").read_bytes() == EXAMPLE.read_bytes()


def test_saving_respects_a_read_only_file(example):
    with pytest.raises(vw.InputError, match="read-only"):
        example.save("locked.json")
    assert Path("locked.json").read_text() == "mine"


def test_a_surface_is_updated_in_place():
    vw.fit("chain.csv", prior="p.json").save("expected.json")
    assert invoke("fit chain.csv --prior p.json -o p.json").exit_code == 0
    assert Path("p.json").read_bytes() == Path("expected.json").read_bytes()


def test_a_reproduction_replaces_only_its_own_files(monkeypatch):
    monkeypatch.setattr(experiments, "SOURCE_NOISES", (0.01,))
    monkeypatch.setattr(experiments, "BETAS", (0.5,))
    line = "reproduce --seeds 1 --regimes 1 -o "
    assert (invoke(line + "out").exit_code, invoke(line + "out").exit_code) == (0, 0)
    for written in Path("out").iterdir():
        Path(written.stem).mkdir()
        Path(written.stem, written.name).write_text("mine")
        assert f"{written.name} would be overwritten" in invoke(line + written.stem).stderr


@on_linux
def test_a_log_that_standard_output_appends_to_is_kept():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        spawn("grid p.json -o /dev/stdout", stdout=log)
    assert Path("log").read_text() == "earlier\n" + invoke("grid p.json").stdout


@on_linux
@pytest.mark.parametrize(
    "line", ["--help", "check p.json", "grid p.json --strike 1:999:1", "grid p.json -o /dev/stdout"]
)
def test_a_full_disk_and_a_closed_pipe_end_plainly(line):
    with Path("/dev/full").open("w") as full:
        result = spawn(line, stdout=full)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in result.stderr
    reader, writer = os.pipe()
    os.close(reader)
    result = spawn(line, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@on_linux
@pytest.mark.parametrize("line", ["fit chain.csv -o p.json", "batch chain.csv -o out --workers 1"])
def test_a_disk_that_fills_up_loses_nothing(line):
    before = contents()
    result = spawn(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)))
    assert (result.returncode, contents()) == (2, before)
    assert b"Cannot write" in result.stderr
    assert b"Traceback" not in result.stderr


@on_linux
def test_a_read_only_batch_folder_is_refused():
    Path("out").mkdir(mode=0o555)
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    result = spawn("batch chain.csv -o out", as_user)
    assert (result.returncode, b"read-only" in result.stderr) == (2, True)


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    pd.read_csv("chain.csv").assign(underlying="日経").to_csv("nikkei.csv", index=False)
    result = spawn("fit nikkei.csv", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, rb"\u65e5\u7d4c" in result.stdout) == (0, True)


@pytest.mark.parametrize("error", [ZeroDivisionError, EOFError])
def test_an_unexpected_error_is_not_taken_for_arbitrage(error, monkeypatch):
    def fail(*arguments, **options):
        raise error("why")

    monkeypatch.setattr(vw, "check_quotes", fail)
    result = invoke("check chain.csv")
    assert (result.exit_code, f"Unexpected {error.__name__}" in result.stderr) == (3, True)
