"""A copy of the package is run, changed and run again, as an upgrade would do."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import volweave

HELPER = """
from volweave.numerics.compiled import inlined

@inlined
def helper(x):
    return {} * x
"""
CALLER = """
from volweave.helper import helper
from volweave.numerics.compiled import compiled

@compiled
def caller(x):
    return helper(x)
"""
RUN = "from volweave.caller import caller; print(caller(10), len(caller.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    copy = shutil.copytree(
        Path(volweave.__file__).parent, tmp_path / "volweave", ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "helper.py").write_text(HELPER.format(2))
    (copy / "caller.py").write_text(CALLER)
    return copy


def answer_and_cache_hits(package, before=""):
    environment = os.environ | {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(package.parent / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    return subprocess.check_output([sys.executable, "-B", "-c", before + RUN], env=environment, text=True).split()


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_change_to_an_inlined_helper_is_compiled_once(package, is_read_only):
    if is_read_only:
        (package / "__pycache__").touch()  # unlike a mode, this stops root too
    assert answer_and_cache_hits(package) == ["20", "0"]
    (package / "helper.py").write_text(HELPER.format(3))
    assert answer_and_cache_hits(package) == ["30", "0"]
    assert answer_and_cache_hits(package) == ["30", "1"]
    assert len(list(package.parent.rglob("*.nbc"))) == 1


def test_code_runs_with_no_folder_for_a_cache(package):
    for blocked in (package / "__pycache__", package.parent / "cache"):
        blocked.touch()
    assert answer_and_cache_hits(package) == ["20", "0"]


def test_code_runs_with_no_room_for_a_cache(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert answer_and_cache_hits(package, limit) == ["20", "0"]
