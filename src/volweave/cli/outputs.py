"""Results into files and onto standard output."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

lazy import pandas as pd

import volweave as vw
from volweave.cli.running import as_flags, printable, say
from volweave.storage.atomic import write_text
lazy from volweave.report.csv_text import to_csv

LISTED_FAILURES = 10


def deliver(surface: vw.Surface, output: Path | None, report: Path | None, quotes: Path | None, as_json: bool) -> None:
    """Write the files that were asked for, and print the summary."""
    summary = surface.summary()
    if output:
        surface.save(output)
    if quotes:
        write_text(quotes, to_csv(surface.quotes))
    if report:
        surface.report(report)
    print(json.dumps(summary.to_dict(), indent=2) if as_json else printable(as_flags(summary)))
    for path in filter(None, (output, quotes, report)):
        say(f"Wrote {path}")


def put_table(rows: pd.DataFrame, output: Path | None, as_json: bool) -> None:
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("datetime"), "str"))
    text = rows.to_json(orient="records", double_precision=12) + "\n" if as_json else to_csv(rows)
    if output:
        write_text(output, text)
    else:
        print(text, end="")


def print_failures(failures: Iterable[tuple[str, str]]) -> None:
    """The first few, from pairs of a place and what went wrong there."""
    for place, reason in islice(failures, LISTED_FAILURES):
        print(printable(f"  {place}: {as_flags(reason)}"))
