"""The command for many names and many days."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import volweave as vw
from volweave.cli.arguments import (
    AsJson,
    CalendarOrder,
    Events,
    Inputs,
    NoEvents,
    ShapeFile,
    Workers,
    declared_events,
)
from volweave.cli.outputs import print_failures
from volweave.cli.running import FOUND_FAULT, progress_bar


def batch(
    inputs: Inputs,
    reading: dict[str, Any],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the surfaces and tables.", show_default=False)
    ],
    events: Annotated[
        Path | None, Option(metavar="FILE", help="Events by name: a table of underlying and date.")
    ] = None,
    dividends: Annotated[
        Path | None, Option(metavar="FILE", help="Cash dividends by name: a table of underlying, date and amount.")
    ] = None,
    shape: ShapeFile = None,
    event: Events = None,
    no_events: NoEvents = False,
    share_rates: Annotated[
        bool, Option(help="With no rate given, each name starts from the rate that the day's other names imply.")
    ] = True,
    chain_days: Annotated[bool, Option("--chain-days", help="Each snapshot of a name updates the one before.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers share these folders.")
    ] = None,
    workers: Workers = None,
    calendar_order: CalendarOrder = None,
    as_json: AsJson = False,
) -> None:
    """Fit every underlying and date in the inputs. A rerun skips what is finished and unchanged.

    Writes NAME/DATE.json, grid.parquet, summary.csv, fitted_carry.csv, fitted_dividends.csv and fitted_events.csv,
    and index.html, which lists the worst names first. Exits with 1 if any chain or file failed.
    """
    options = reading | {"events": declared_events(event, no_events)}
    for name, singular, table in (("events", "event", events), ("dividends", "dividend", dividends)):
        if table and options.get(name) is not None:
            raise vw.InputError(f"--{name} contradicts --{singular} and --no-{name}. Give one of them.")
        if table:
            options[name] = table
    with progress_bar("Fitting") as advance:
        summary = vw.fit_batch(
            inputs, output, chain_days=chain_days, scheduler=scheduler, workers=workers, calendar_order=calendar_order,
            share_rates=share_rates, shape=shape, progress=advance, **options,
        )  # fmt: skip
    failed = summary[summary.status == "failed"]
    if as_json:
        print(summary.to_json(orient="records", indent=2))
    else:
        counts = ", ".join(
            f"{(summary.status == status).sum():,} {status}" for status in ("fitted", "unchanged", "failed")
        )
        print(f"{counts}; {summary.is_poor.sum():,} flagged as poor fits. See {output / 'index.html'}")
        print_failures((f"{row.name} {row.date}", row.error) for row in failed.itertuples())
    raise typer.Exit(FOUND_FAULT if len(failed) else 0)
