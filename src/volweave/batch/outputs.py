"""A batch's tables: vols on a standard grid, what was inferred, a summary and an index. All cover the whole folder."""

import base64
import csv
import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from volweave.batch.folder import GRID, INDEX, INFERRED, SUMMARY, Folder
from volweave.batch.index import index_page, is_index, recorded_band
from volweave.batch.inferred import COLUMNS, inferred_lines
from volweave.fitting.result import Fit
from volweave.report.csv_text import to_csv
from volweave.report.scales import Z95, TypicalBand
from volweave.storage.atomic import replacing, write_text
from volweave.surface.delta import moneyness_at_delta

type Row = dict[str, Any]

# OptionMetrics' tenors and deltas. A put at -d is the call at 100 - d, as deltas are forward deltas.
DAYS, CALL_DELTAS = np.array([10, 30, 60, 91, 122, 152, 182, 273, 365, 547, 730]), np.arange(10, 95, 5)
_VALUES = ("strike", "forward", "vol", "vol_std", "vol_low", "vol_high", "extrapolated")
_TEXT = pd.Series(dtype=str).dtype  # before pandas 3, converting to "str" would spell a missing value "nan"
_SUMMARY = {"name": _TEXT, "date": _TEXT, "status": _TEXT, "quotes": "Int64", "used": "Int64", "expiries": "Int64"}
_SUMMARY |= {
    "inside_bid_ask": "float",
    "rmse": "float",
    "is_poor": "boolean",
    "seconds": "float",
    "path": _TEXT,
    "error": _TEXT,
}
_HEADERS = {SUMMARY: list(_SUMMARY)} | {INFERRED[kind]: columns for kind, columns in COLUMNS.items()}
_CHAINS_A_GROUP = 200


def standard_grid(fit: Fit) -> str:
    """The grid's calls, packed for a result file."""
    years = np.repeat(DAYS / 365, len(CALL_DELTAS))
    k = moneyness_at_delta(fit.surface.variance, np.tile(CALL_DELTAS / 100, len(DAYS)), years)
    forward, vol, band = fit.surface.curves.forward(years), fit.surface.vol(k, years), fit.surface.band(k, years)
    strike, forward = fit.surface.quoting.undisplaced([forward * np.exp(k), forward])
    values = [strike, forward, vol, vol * band, vol * np.exp(-Z95 * band), vol * np.exp(Z95 * band)]
    return base64.b64encode(np.array([*values, fit.surface.coverage.excludes(k, years)], "<f8").tobytes()).decode()


def _grid_table(results: list[dict[str, Any]]) -> pa.Table:
    packed = np.frombuffer(b"".join(base64.b64decode(result["grid"]) for result in results), "<f8")
    calls = packed.reshape(len(results), len(_VALUES), len(DAYS), len(CALL_DELTAS))
    values, deltas = np.concatenate([calls, calls], axis=3), np.append(CALL_DELTAS - 100, CALL_DELTAS)
    chain = np.repeat(np.arange(len(results)), len(DAYS) * len(deltas))
    columns = {
        key: pa.array([result["row"][key] for result in results], pa.string()).take(chain) for key in ("name", "date")
    }
    columns |= {"days": np.resize(np.repeat(DAYS, len(deltas)), len(chain)), "delta": np.resize(deltas, len(chain))}
    columns |= {name: values[:, at].ravel() for at, name in enumerate(_VALUES)}
    return pa.table(columns | {"extrapolated": columns["extrapolated"] > 0})


def summary_table(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_SUMMARY)).astype(_SUMMARY).sort_values(["name", "date"], ignore_index=True)


def is_batch_table(path: Path) -> bool:
    """Whether this is a table as a batch writes it, judged by its name and its columns."""
    with suppress(OSError, ValueError, csv.Error, pa.ArrowException):
        if path.name == GRID:
            return parquet.read_schema(path).names == ["name", "date", "days", "delta", *_VALUES]
        if path.name == INDEX:
            return is_index(path)
        if path.name in _HEADERS:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                return next(csv.reader(file), None) == _HEADERS[path.name]
    return False


def _results(folder: Folder) -> Iterator[dict[str, Any]]:
    """Of the chains that failed, and of those whose surface is still as it was written."""
    for name in sorted(folder.results.glob("*")):
        for path in sorted(name.glob("*.json")):
            with suppress(ValueError, FileNotFoundError):  # torn or gone; its next run writes it again
                result = json.loads(path.read_bytes())
                is_failed = "grid" not in result
                if is_failed or result["crc32"] == zlib.crc32((folder.root / result["row"]["path"]).read_bytes()):
                    yield result


def write_tables(folder: Folder, this_run: list[Row]) -> None:
    rows: dict[tuple[str, str], Row] = {}
    bands: dict[tuple[str, str], TypicalBand] = {}
    results = _results(folder)
    with ExitStack() as stack:
        scratch = {name: stack.enter_context(replacing(folder.root / name)) for name in (GRID, *INFERRED.values())}
        writer = stack.enter_context(parquet.ParquetWriter(scratch[GRID], _grid_table([]).schema))
        files = {kind: stack.enter_context(scratch[name].open("wb")) for kind, name in INFERRED.items()}
        for kind, file in files.items():
            file.write(",".join(COLUMNS[kind]).encode() + b"\n")
        for group in batched(results, _CHAINS_A_GROUP, strict=False):
            rows |= {(result["row"]["name"], result["row"]["date"]): result["row"] for result in group}
            fitted = [result for result in group if "grid" in result]
            writer.write_table(_grid_table(fitted))
            bands |= {(one["row"]["name"], one["row"]["date"]): recorded_band(folder, one) for one in fitted}
            for kind, lines in inferred_lines(folder, fitted).items():
                files[kind].write(lines.encode(errors="backslashreplace"))
    rows |= {(row["name"], row["date"]): row for row in this_run}
    summary = summary_table(list(rows.values()))
    write_text(folder.root / SUMMARY, to_csv(summary))
    write_text(folder.root / INDEX, index_page(summary, bands))
