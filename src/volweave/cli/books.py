"""The commands for a book of options: risk and explain."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option
lazy import numpy as np
lazy import pandas as pd

import volweave as vw
from volweave.cli.arguments import (
    AsJson,
    Output,
    Sticky,
    SurfaceFile,
    number_list,
    options_under,
    stickiness_of,
)
from volweave.cli.outputs import put_table
from volweave.cli.reading import read_options
from volweave.cli.running import as_flags, printable, say
from volweave.storage.targets import check_outputs, files_read
lazy from volweave.api.books import as_book
lazy from volweave.api.moving import LARGEST_SPOT_SHIFT
lazy from volweave.api.queries import fit_of
lazy from volweave.numerics.arrays import Floats
lazy from volweave.quotes.book import Book
lazy from volweave.risk.attribution import PARTS
lazy from volweave.risk.positions import unit_prices

_option = options_under("Where the book is silent")

BookFile = Annotated[
    Path, Argument(metavar="BOOK", help="A file of positions, or - for standard input.", show_default=False)
]
Underlying = Annotated[str | None, _option(text="Picks the positions on one name.", metavar="NAME")]
Exercise = Annotated[Literal["european", "american"] | None, _option(text="Exercise style.")]
Columns = Annotated[
    list[str] | None, _option(text="What a column holds, as in 'Net=quantity'. Repeatable.", metavar="YOURS=OURS")
]
DateOrder = Annotated[Literal["mdy", "dmy", "ymd"] | None, _option(text="How to read 01/02/03.")]
Decimal = Annotated[Literal[".", ","] | None, _option(text="The decimal mark.")]
DEFAULT_SPOTS, DEFAULT_VOLS = "-0.1,-0.05,-0.02,0,0.02,0.05,0.1", "-0.02,0,0.02"
MOST_SCENARIOS = 1000


def _read(file: Path, surface: vw.Surface, **options: Any) -> Book:
    """Once, as standard input cannot be read again."""
    given: Any = read_options(**options)
    return as_book(str(file), fit_of(surface), given)


def _ladder(
    surface: vw.Surface, book: Book, spots: Floats, vols: Floats, sticky: Any, notes: list[str]
) -> pd.DataFrame:
    """A row for each scenario. One that the surface cannot take has no figure, and a note says why."""

    def value(spot: float, vol: float) -> float:
        try:
            scenario = surface.shift(spot=spot, vol=vol, sticky=sticky)
        except vw.InputError as error:
            notes.append(f"A scenario is left out: {error}")
            return np.nan
        return float(book.quantity @ unit_prices(fit_of(scenario).surface, book, book.years))

    today = value(0.0, 0.0)
    rows = [(spot, vol, value(spot, vol) - today) for spot in spots for vol in vols]
    return pd.DataFrame(rows, columns=["spot", "vol", "pnl"])


def _shifts(option: str, text: str, largest: float, example: str) -> Floats:
    shifts = number_list(option, text)
    if not ((shifts > -1) & (shifts < largest)).all():
        raise vw.InputError(f"{option} is {text!r}. Give decimals, such as {example}.")
    return shifts


def _figure(number: float) -> str:
    return f"{number:,.2f}" if abs(number) >= 100 else f"{number:.5g}"


def risk(
    surface: SurfaceFile,
    book: BookFile,
    spot: Annotated[str, Option(metavar="LIST", help="The ladder's relative moves of the spot.")] = DEFAULT_SPOTS,
    vol: Annotated[str, Option(metavar="LIST", help="The ladder's moves of the vols, as decimals.")] = DEFAULT_VOLS,
    sticky: Sticky = "strike",
    output: Annotated[Path | None, Option("--output", "-o", help="Write every position here, as CSV.")] = None,
    as_json: AsJson = False,
    underlying: Underlying = None,
    exercise: Exercise = None,
    column: Columns = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
) -> None:
    """Print a book's value and its error, its Greeks, and its profit on a ladder of spot and vol shifts.

    Example: volweave risk spx.json book.csv --spot -0.2:0.2:0.05 -o positions.csv
    """
    check_outputs(files_read([surface, book], {}), output)
    spots = _shifts("--spot", spot, LARGEST_SPOT_SHIFT, "-0.05 for a fall of 5%")
    vols = _shifts("--vol", vol, 1, "0.02 for two vol points")
    if len(spots) * len(vols) > MOST_SCENARIOS:
        raise vw.InputError(f"The ladder has {len(spots) * len(vols):,} scenarios. Ask for at most {MOST_SCENARIOS:,}.")
    loaded, ratio = vw.load(surface), stickiness_of(sticky)
    held = _read(
        book, loaded, underlying=underlying, exercise=exercise, column=column, date_order=date_order, decimal=decimal
    )
    found = loaded.risk(held, sticky=ratio)
    notes = list(found.notes)
    ladder = _ladder(loaded, held, spots, vols, ratio, notes)
    notes, vegas = list(dict.fromkeys(notes)), found.vega_by_expiry.rename(str)
    if output:
        put_table(found.positions, output, as_json=False)
        say(f"Wrote {output}")
    if as_json:
        scenarios = ladder.astype(object).where(ladder.notna(), None).to_dict("records")
        facts = {"total": found.total.to_dict(), "value_std": found.value_std, "vega_by_expiry": vegas.to_dict()}
        print(json.dumps(facts | {"ladder": scenarios, "notes": notes}, indent=2))
        return
    totals = {"value": found.total.value, "value_std": found.value_std, **found.total}
    table = ladder.pivot_table("pnl", "spot", "vol", dropna=False)
    table = table.rename(index=lambda move: f"{100 * move:+g}%", columns=lambda move: f"{100 * move:+g}")
    print(f"Positions: {len(found.positions):,}")
    for title, figures in (("Total", totals), ("Vega by expiry", vegas.to_dict())):
        print(f"\n{title}", *(f"  {name:<22}{_figure(number):>18}" for name, number in figures.items()), sep="\n")
    print("\nProfit by the spot's move, and by vol points added", table.to_string(float_format=_figure), sep="\n")
    for note in notes:
        print(f"Note: {printable(as_flags(note))}")


def explain(
    book: BookFile,
    before: Annotated[Path, Argument(metavar="BEFORE", help="The earlier saved surface.", show_default=False)],
    after: Annotated[Path, Argument(metavar="AFTER", help="The later one.", show_default=False)],
    sticky: Sticky = "strike",
    days: Annotated[float | None, Option(help="The days between two surfaces that have no date.")] = None,
    output: Output = None,
    as_json: AsJson = False,
    underlying: Underlying = None,
    exercise: Exercise = None,
    column: Columns = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
) -> None:
    """Print each position's profit between two surfaces, and its parts by spot, time, vol and carry, as CSV.

    Example: volweave explain book.csv monday.json tuesday.json
    """
    check_outputs(files_read([book, before, after], {}), output)
    first, last = vw.load(before), vw.load(after)
    held = _read(
        book, first, underlying=underlying, exercise=exercise, column=column, date_order=date_order, decimal=decimal
    )
    table = vw.explain(held, first, last, sticky=stickiness_of(sticky), days=days)
    put_table(table, output, as_json)
    for note in held.notes:
        say(f"Note: {printable(as_flags(note))}")
    say("Total: " + ", ".join(f"{name} {_figure(table[name].sum())}" for name in ("pnl", *PARTS)))
