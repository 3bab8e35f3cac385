"""The commands for one surface: fit, grid, table and check."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
lazy import numpy as np
lazy import pandas as pd

import volweave as vw
from volweave.cli.arguments import (
    MOST_GRID_POINTS,
    AsJson,
    CalendarOrder,
    Events,
    Files,
    NoEvents,
    Output,
    QuoteTable,
    Report,
    Saved,
    ShapeFile,
    SurfaceFile,
    declared_events,
    number_list,
    years_or_date,
)
from volweave.cli.outputs import deliver, put_table
from volweave.cli.running import FOUND_FAULT
from volweave.models.methods import Method
from volweave.storage.targets import check_outputs, files_read
lazy from volweave.fitting.diagnostics import Trade
lazy from volweave.numerics.arrays import Floats
lazy from volweave.report.summary import describe_trade, facts
lazy from volweave.storage.surface_file import is_surface_file, load

DEFAULT_DELTAS = "-0.1,-0.25,0.5,0.25,0.1"
LISTED_TRADES = 15


def fit(
    files: Files,
    reading: dict[str, Any],
    output: Saved = None,
    report: Report = None,
    quotes: QuoteTable = None,
    prior: Annotated[
        Path | None, Option(help="A saved surface to learn from: yesterday's, or a related name's.")
    ] = None,
    shape: ShapeFile = None,
    event: Events = None,
    no_events: NoEvents = False,
    method: Annotated[Method, Option(help="The default model, the paper's, or a baseline.")] = "mtgp",
    arbitrage_free: Annotated[
        bool, Option("--arbitrage-free", help="Project a baseline too, so that it can be saved.")
    ] = False,
    calendar_order: CalendarOrder = None,
    as_json: AsJson = False,
) -> None:
    """Fit a surface to a chain of quotes, and print a summary.

    Example: volweave fit spx_quotedata.csv -o spx.json --report spx.html
    """
    check_outputs(files_read([*files, *filter(None, [shape])], reading), output, report, quotes)
    if prior:  # only the new surface may take its place
        check_outputs([prior], report, quotes)
    if output and method != "mtgp" and not arbitrage_free:
        raise vw.InputError(f"A {method!r} surface is unrepaired, so it cannot be saved. Add --arbitrage-free.")
    events = declared_events(event, no_events)
    surface = vw.fit(
        [str(file) for file in files], method=method, prior=prior, events=events, arbitrage_free=arbitrage_free or None,
        shape=shape, calendar_order=calendar_order, **reading,
    )  # fmt: skip
    deliver(surface, output, report, quotes, as_json)


def _expiries(surface: vw.Surface, text: str) -> Floats:
    def years(item: str) -> Floats:
        is_range = item.count(":") == 2 and "-" not in item  # a date with its time has two colons too
        return number_list("--expiry", item) if is_range else surface.years([years_or_date(item)])

    return np.hstack([years(item.strip()) for item in text.split(",")])


def grid(
    file: SurfaceFile,
    strike: Annotated[str | None, Option(metavar="LIST", help="Strikes, as 90,100,110 or 80:120:5.")] = None,
    moneyness: Annotated[str | None, Option(metavar="LIST", help="Strikes over the forward, as 0.8:1.2:0.05.")] = None,
    log_moneyness: Annotated[str | None, Option(metavar="LIST", help="ln(strike / forward).")] = None,
    delta: Annotated[
        str | None, Option(metavar="LIST", help=f"Deltas, negative for puts. The default is {DEFAULT_DELTAS}.")
    ] = None,
    expiry: Annotated[
        str | None, Option(metavar="LIST", help="Years, tenors or dates. The default is the quoted expiries.")
    ] = None,
    normal: Annotated[bool, Option("--normal", help="Add a column of normal (Bachelier) vols.")] = False,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print vols and their bands on a grid, as CSV.

    Example: volweave grid spx.json --moneyness 0.8:1.2:0.05 --expiry 0.25,2024-12-20
    """
    check_outputs([file], output)
    axes = {"strike": strike, "moneyness": moneyness, "log_moneyness": log_moneyness, "delta": delta}
    given = {name: text for name, text in axes.items() if text is not None} or {"delta": DEFAULT_DELTAS}
    if len(given) > 1:
        raise vw.InputError("Give only one of --strike, --moneyness, --log-moneyness and --delta.")
    axis, text = given.popitem()
    surface, places = vw.load(file), number_list(f"--{axis.replace('_', '-')}", text)
    times = surface.expiries if expiry is None else _expiries(surface, expiry)
    if len(times) * len(places) > MOST_GRID_POINTS:
        raise vw.InputError(f"The grid has {len(times) * len(places):,} points. Ask for at most {MOST_GRID_POINTS:,}.")
    table = pd.DataFrame({"expiry": np.repeat(times, len(places)), axis: np.tile(places, len(times))})
    forward = surface.forward(table.expiry)
    where: Any = {"strike": table[axis] * forward} if axis == "moneyness" else {axis: table[axis]}
    at: Any = {"strike": surface.strike(expiry=table.expiry, **where), "expiry": table.expiry}
    low, high = surface.vol_band(**at)
    table = table.assign(strike=at["strike"], forward=forward, vol=surface.vol(**at), vol_std=surface.vol_std(**at))
    table = table.assign(vol_low=low, vol_high=high, extrapolated=surface.is_extrapolated(**at))
    if normal:
        table["normal_vol"] = surface.normal_vol(**at)
    if surface.as_of is not None:
        table.insert(
            0, "settlement", (surface.as_of + pd.to_timedelta(table.expiry * 365, "D")).dt.round("min").astype("str")
        )
    put_table(table, output, as_json)


def table(
    name: Annotated[Literal["carry", "dividends", "events"], Argument(help="The table.", show_default=False)],
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="A saved surface, or quote files to fit.", show_default=False)
    ],
    reading: dict[str, Any],
    event: Events = None,
    no_events: NoEvents = False,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print a surface's forwards, rates and borrow, its dividends, or its events, as CSV.

    Example: volweave table dividends aapl.json
    """
    check_outputs(files_read(files, reading), output)
    events = declared_events(event, no_events)
    if len(files) > 1 or not is_surface_file(files[0]):
        surface = vw.fit([str(file) for file in files], events=events, **reading)
    elif reading or events is not None:
        raise vw.InputError(f"{files[0]} is a saved surface, which options cannot change. Drop them, or give quotes.")
    else:
        surface = vw.load(files[0])
    put_table(getattr(surface, name), output, as_json)


def check(files: Files, reading: dict[str, Any], calendar_order: CalendarOrder = None, as_json: AsJson = False) -> None:
    """Prove a saved surface free of arbitrage, or name the arbitrages in a quote file.

    Exits with 1 if the proof fails, or if quotes allow an arbitrage at tradable prices.
    """
    if len(files) == 1 and is_surface_file(files[0]):
        fitted = load(files[0], to_check=True)
        print(json.dumps(facts(fitted)["arbitrage"], indent=2) if as_json else fitted.check)
        raise typer.Exit(0 if fitted.check else FOUND_FAULT)
    trades = vw.check_quotes([str(file) for file in files], calendar_order=calendar_order, **reading)
    found = {
        prices: trades[trades.prices == prices].drop(columns="prices").to_dict("records")
        for prices in ("tradable", "mid")
    }
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        for prices, listed in found.items():
            more = f"; the largest {LISTED_TRADES} follow, and --json lists all" if len(listed) > LISTED_TRADES else ""
            print(f"Arbitrages at {prices} prices: {len(listed):,}{more}")
            for trade in listed[:LISTED_TRADES]:
                print(f"  {describe_trade(Trade(**trade))}")
    raise typer.Exit(FOUND_FAULT if found["tradable"] else 0)
