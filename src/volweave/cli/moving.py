"""The commands that make one saved surface from another: update, mark and shift."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import volweave as vw
from volweave.cli.arguments import (
    AsJson,
    Events,
    NoEvents,
    QuoteTable,
    Report,
    Saved,
    ShapeFile,
    Sticky,
    SurfaceFile,
    declared_events,
    number_list,
    stickiness_of,
    years_or_date,
)
from volweave.cli.outputs import deliver
from volweave.storage.targets import check_outputs, files_read


def update(
    surface: SurfaceFile,
    reading: dict[str, Any],
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="New quotes, if there are any.", show_default=False)
    ] = None,
    output: Saved = None,
    report: Report = None,
    quotes: QuoteTable = None,
    shape: ShapeFile = None,
    event: Events = None,
    no_events: NoEvents = False,
    as_json: AsJson = False,
) -> None:
    """Bring a saved surface up to new quotes, a later --as-of or a new --spot. -o may name the surface itself.

    Example: volweave update spx.json new_quotes.csv --spot 4712 -o spx.json
    """
    check_outputs(files_read([*(files or []), *filter(None, [shape])], reading), output, report, quotes)
    check_outputs([surface], report, quotes)
    new_quotes = [str(file) for file in files] if files else None
    updated = vw.load(surface).update(new_quotes, events=declared_events(event, no_events), shape=shape, **reading)
    deliver(updated, output, report, quotes, as_json)


def mark(
    surface: SurfaceFile,
    expiry: Annotated[str, Option(metavar="LIST", help="Years, tenors or dates.", show_default=False)],
    vol: Annotated[str, Option(metavar="LIST", help="The marked vols, as decimals.", show_default=False)],
    strike: Annotated[str | None, Option(metavar="LIST", help="Strikes.")] = None,
    log_moneyness: Annotated[str | None, Option(metavar="LIST", help="ln(strike / forward).")] = None,
    delta: Annotated[str | None, Option(metavar="LIST", help="Deltas, negative for puts.")] = None,
    output: Saved = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Make a saved surface pass through your vols. Each list has one entry for all the marks, or one for each.

    Example: volweave mark spx.json --expiry 3M --delta=-0.25,0.25 --vol 0.158,0.121 -o marked.json
    """
    check_outputs([surface], output, report)
    axes = {"strike": strike, "log_moneyness": log_moneyness, "delta": delta}
    place = {name: number_list(f"--{name.replace('_', '-')}", text) for name, text in axes.items() if text is not None}
    loaded, vols = vw.load(surface), number_list("--vol", vol)
    years = loaded.years([years_or_date(item.strip()) for item in expiry.split(",")])
    if len(lengths := {len(values) for values in (years, vols, *place.values())} - {1}) > 1:
        raise vw.InputError(
            f"The lists have {' and '.join(map(str, sorted(lengths)))} entries. Give each as many, or one."
        )
    deliver(loaded.mark(expiry=years, vol=vols, **place), output, report, None, as_json)


def shift(
    surface: SurfaceFile,
    spot: Annotated[float, Option(help="The relative move of the spot: -0.05 is a fall of 5%.")] = 0.0,
    vol: Annotated[float, Option(help="Added to every vol: 0.02 is two points.")] = 0.0,
    days: Annotated[float, Option(help="Calendar days that pass.")] = 0.0,
    sticky: Sticky = "strike",
    output: Saved = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Make a proved what-if from a saved surface.

    Example: volweave shift spx.json --spot=-0.1 --vol 0.08 --days 1 -o crash.json
    """
    check_outputs([surface], output, report)
    scenario = vw.load(surface).shift(spot=spot, vol=vol, days=days, sticky=stickiness_of(sticky))
    deliver(scenario, output, report, None, as_json)
