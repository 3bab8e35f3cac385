"""Timings of whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.timing import Row, side_by_side
from volweave.lab.simulated import listed_stock

BATCH_CHAINS = 5000
_PLAIN_LOOP = """
import pathlib, sys, pandas, volweave
for name, chain in pandas.read_parquet(sys.argv[1]).groupby("underlying"):
    volweave.fit(chain).save(pathlib.Path(sys.argv[2], name + ".json"))
"""
# A child's peak memory starts from its parent's, so a small process stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | environment).stdout


def _seconds_and_megabytes(*arguments: object, **environment: str) -> tuple[float, float]:
    """The memory is that of the largest single process."""
    start = time.perf_counter()
    peak = int(_python("-c", _PEAK, sys.executable, *arguments, **environment))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def command(file: Path) -> Iterator[Row]:
    imports, against = ("-c", "import pandas, scipy.linalg, numba"), "import pandas, scipy.linalg, numba"
    baseline = partial(_python, *imports)
    yield side_by_side("volweave --help", partial(_python, "-m", "volweave", "--help"), against, baseline)
    with TemporaryDirectory() as folder:
        fit = ("-m", "volweave", "fit", file, "-o", Path(folder, "surface.json"))
        yield side_by_side("volweave fit", partial(_python, *fit), against, baseline)
        (_, memory), (import_seconds, import_memory) = _seconds_and_megabytes(*fit), _seconds_and_megabytes(*imports)
        yield Row("volweave fit, peak memory", memory, against, import_memory, "MB")
        first_seconds, _ = _seconds_and_megabytes(*fit, NUMBA_CACHE_DIR=folder)
        yield Row("volweave fit, first run", first_seconds, against, import_seconds, "s")


def _market(count: int) -> pd.DataFrame:
    """Most listed names have a few expiries and strikes, and a few have thousands of quotes."""
    sizes = np.exp(np.random.default_rng(0).normal(0, 0.45, count))
    shapes = np.clip(np.outer(sizes, (7, 16)), (3, 6), (28, 90)).astype(int).tolist()
    return pd.concat(listed_stock(expiries, strikes, seed=seed) for seed, (expiries, strikes) in enumerate(shapes))


def batch(_: Path) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for count in (BATCH_CHAINS // 10, BATCH_CHAINS):
            (panel := _market(count)).to_parquet(folder / f"{count}.parquet", index=False)

        def run(count: int, workers: int) -> tuple[float, float]:
            output = folder / f"{count}-{workers}"
            return _seconds_and_megabytes(
                "-m", "volweave", "batch", folder / f"{count}.parquet", "-o", output, "--workers", workers
            )

        one, two, tenth = run(BATCH_CHAINS, 1), run(BATCH_CHAINS, 2), run(BATCH_CHAINS // 10, 2)
        loop = _seconds_and_megabytes("-c", _PLAIN_LOOP, folder / f"{BATCH_CHAINS // 10}.parquet", folder)
    work = f"{BATCH_CHAINS:,} stocks, {len(panel):,} quotes"
    yield Row(f"{work}, one worker", one[0], "a plain loop of a tenth, times ten", 10 * loop[0], "s")
    yield Row(f"{work}, two workers", two[0], "one worker", one[0], "s")
    yield Row(f"{work}, two workers", two[0], "a tenth as many", tenth[0], "s")
    yield Row(f"{work}, two workers", two[1], "a tenth as many", tenth[1], "MB")
