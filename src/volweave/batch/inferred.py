"""A batch's tables of carry, dividends and events, with the rows of every chain in the folder."""

import os
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from volweave.batch.folder import INFERRED, Folder
from volweave.batch.splitting import UNDATED
from volweave.errors import InputError
from volweave.report.csv_text import to_csv
from volweave.report.inferred import TABLES
from volweave.storage.surface_file import load
from volweave.surface.data import SurfaceData

_WINDOW = ["name", "date", "earliest", "latest"]
COLUMNS = {
    "carry": ["name", "date", "expiry", "years", "forward", "forward_std", "rate", "rate_std", "borrow"],
    "dividends": [*_WINDOW, "amount", "amount_std", "declared"],
    "events": [*_WINDOW, "move", "move_std", "declared"],
}
_TIMES = ("expiry", "earliest", "latest")


def inferred_rows(surface: SurfaceData) -> dict[str, list[list[Any]]]:
    """Each table's rows, for a result file."""
    rows = {}
    for kind, table_of in TABLES.items():
        table = table_of(surface)
        columns = [table[name] for name in COLUMNS[kind][2:]]
        cells = [map(str, map(pd.Timestamp, one)) if one.dtype.kind == "M" else one.tolist() for one in columns]
        rows[kind] = [list(row) for row in zip(*cells, strict=True)]
    return rows


def inferred_lines(folder: Folder, results: list[dict[str, Any]]) -> dict[str, str]:
    """Each table's CSV for these fitted chains, without its header."""
    rows: dict[str, list[list[Any]]] = {kind: [] for kind in COLUMNS}
    for result in results:
        chain = result["row"]
        # The records of 0.1.0 hold no such rows.
        found = result.get("inferred") or inferred_rows(load(folder.root / chain["path"]).surface)
        for kind, its_rows in found.items():
            rows[kind] += [[chain["name"], chain["date"], *row] for row in its_rows]
    return {kind: to_csv(pd.DataFrame(rows[kind], columns=COLUMNS[kind])).partition("\n")[2] for kind in COLUMNS}


def read_table(output: str | os.PathLike[str], name: Literal["carry", "dividends", "events"]) -> pd.DataFrame:
    """One table of the batch in this folder. If any of its chains is undated, the times stay as they are written."""
    if name not in COLUMNS:
        raise InputError(f"name is {name!r:.80}. Choose from: {', '.join(map(repr, COLUMNS))}.")
    path = Path(output).expanduser() / INFERRED[name]
    if not path.is_file():
        raise InputError(f"Cannot open {path}. Give the output folder of a batch that has finished.")
    table = pd.read_csv(path, dtype={"name": str, "date": str}, keep_default_na=False, na_values=[""])
    if table.date.str.startswith(UNDATED).any():
        return table
    return table.astype({column: "M8[s]" for column in _TIMES if column in table})
