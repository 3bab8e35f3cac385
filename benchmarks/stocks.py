"""Timings of a day of stocks, from raw American quotes to proved surfaces."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import volweave as vw
from benchmarks import peers
from benchmarks.library import priced_quotes
from benchmarks.timing import TURNS, Row, side_by_side
from volweave.lab.simulated import listed_stock

# Each version is timed in a process of its own, on the better of two runs, as the first loads code.
_FIT_ALL = """
import sys, time, pandas, volweave
chains = [chain for _, chain in pandas.read_parquet(sys.argv[1]).groupby("underlying")]
def run():
    start = time.perf_counter()
    for chain in chains:
        try:
            volweave.fit(chain)
        except volweave.InputError:
            pass
    return time.perf_counter() - start
print(1e3 * min(run() for _ in range(2)), volweave.__version__)
"""


def _one_day(panel: Path | None) -> pd.DataFrame:
    if panel is None:
        return pd.concat(listed_stock(18, 45, seed=seed) for seed in range(20))
    quotes = pd.read_parquet(panel)
    return quotes[quotes.as_of == quotes.as_of.max()]


def _fit_all(python: Path | str, file: Path) -> tuple[float, str]:
    command = [str(python), "-I", "-c", _FIT_ALL, str(file)]
    elapsed, version = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    return float(elapsed), version


def _quantlib_route(quotes: pd.DataFrame, spot: float) -> list[float]:
    vols = quotes.assign(vol=peers.quantlib_american_vols(quotes, spot))
    return peers.quantlib_sabr(vols[vols.groupby("expiry").vol.transform("size") > 3])


def _against_release(work: str, day: pd.DataFrame, other_python: Path) -> Row:
    with TemporaryDirectory() as folder:
        day.to_parquet(file := Path(folder, "day.parquet"))
        turns = [(_fit_all(sys.executable, file), _fit_all(other_python, file)) for _ in range(TURNS)]
    (ours, _), (theirs, version) = (min(runs) for runs in zip(*turns, strict=True))
    return Row(work, ours, f"volweave {version}", theirs)


def stocks(panel: Path | None, other_python: Path | None) -> Iterator[Row]:
    """QuantLib is handed our forwards and rates, and inverts only the mids that we fitted."""
    day = _one_day(panel)
    work = f"{day.underlying.nunique()} stocks, {len(day):,} American quotes"
    if other_python:
        yield _against_release(work, day, other_python)
    chains = [chain for _, chain in day.groupby("underlying")]
    surfaces = [vw.fit(chain) for chain in chains]
    jobs = [(priced_quotes(one).query("reason == 'fitted'").sort_values("strike"), one.spot) for one in surfaces]
    yield side_by_side(
        work,
        lambda: [vw.fit(chain) for chain in chains],
        "QuantLib QdFp, then SABR by slice",
        lambda: [_quantlib_route(*job) for job in jobs],
    )
