"""The arguments that several commands share, and the parsing of their text."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
lazy import numpy as np

from volweave.errors import InputError
lazy from volweave.numerics.arrays import Floats

MOST_GRID_POINTS = 5_000_000


def options_under(heading: str) -> Callable[..., Any]:
    """Makes options that `--help` lists under this heading."""

    def option(*names: str, text: str, metavar: str | None = None) -> Any:
        return Option(*names, help=text, metavar=metavar, rich_help_panel=heading, show_default=False)

    return option


reading_option = options_under("Where the file is silent")

Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Quote files of one chain, or - for standard input.", show_default=False),
]
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Files, folders or panel files.", show_default=False)]
SurfaceFile = Annotated[Path, Argument(metavar="SURFACE", help="A saved surface.", show_default=False)]
ShapeFile = Annotated[Path | None, Option("--shape", metavar="FILE", help="A prior that `volweave learn` wrote.")]

Output = Annotated[Path | None, Option("--output", "-o", help="Write here, not to standard output.")]
Saved = Annotated[Path | None, Option("--output", "-o", help="Save the surface here, as JSON.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML report here.")]
QuoteTable = Annotated[Path | None, Option(help="Write every quote, with its reason and fitted vol, here as CSV.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]

CalendarOrder = Annotated[
    bool | None,
    Option(
        help="Whether total variance must rise with expiry. By default it must, except on futures.", show_default=False
    ),
]
Events = Annotated[
    list[str] | None, reading_option(text="The date of an event such as earnings. Repeatable.", metavar="WHEN")
]
NoEvents = Annotated[bool, reading_option("--no-events", text="There are no events: do not look.")]
Sticky = Annotated[str, Option(help="How vols follow the spot: strike, moneyness or a skew-stickiness ratio.")]
Workers = Annotated[int | None, Option(min=1, help="Local workers. The default is one a core, as memory allows.")]


def stickiness_of(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def years_or_date(text: str) -> float | str:
    """A number as large as 20240621 is a date, so it stays text."""
    try:
        return float(text) if float(text) < 1000 else text
    except ValueError:
        return text


def declared_events(event: list[str] | None, no_events: bool) -> list[float | str] | None:
    if no_events and event:
        raise InputError("--no-events and --event contradict each other. Give one of them.")
    if no_events:
        return []
    return [years_or_date(when) for when in event] if event else None


def number_list(option: str, text: str) -> Floats:
    """A list such as 90,100,110, in which 80:120:5 stands for a range with both its ends."""

    def expand(item: str) -> Floats:
        start, stop, step = map(float, item.split(":")) if ":" in item else (float(item), float(item), 1.0)
        if not 0 <= (stop - start) / step < MOST_GRID_POINTS:
            raise ValueError(item)
        return (start + step * np.arange(int((stop - start) / step + 1e-9) + 1)).round(12)

    try:
        return np.concatenate([expand(item) for item in text.split(",")])
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{option} is {text!r}. Write a list such as 90,100,110 or a range such as 80:120:5."
        ) from error
