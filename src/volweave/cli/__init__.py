"""The `volweave` command: arguments in, exit codes out. Numerical libraries load only once a command runs."""

import gc

import typer

from volweave import __version__
from volweave.cli import batch, books, learning, moving, research, surfaces
from volweave.cli.running import command, standard_streams

app = typer.Typer(
    help="Option quotes in, a provably arbitrage-free implied-volatility surface out.\n\n"
    "Exit codes: 0 on success, 1 when a check finds arbitrage or part of a batch fails, "
    "2 on bad input or a lack of disk or memory, 3 on an unexpected error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for function in (
    surfaces.fit,
    moving.update,
    moving.mark,
    moving.shift,
    surfaces.grid,
    surfaces.table,
    surfaces.check,
    books.risk,
    books.explain,
    research.compare,
    batch.batch,
    learning.learn,
    research.reproduce,
):
    app.command()(command(function))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"volweave {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def main() -> None:
    # Importing the numerical libraries makes a million objects and no garbage; collecting them costs a tenth of a fit.
    gc.set_threshold(200_000)
    try:
        with standard_streams():
            app()
    finally:
        gc.freeze()
