"""The benchmark command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from volweave.cli.running import AsJson, progress_bar


def bench(
    reading: dict[str, Any],
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="A chain to use in place of a simulated one.")] = None,
    only: Annotated[
        str, Option(metavar="LIST", help="The groups to run. Others are paper, which needs GPyTorch, and batch.")
    ] = "fit,thin,queries,inversion,reading,american,command,scaling",
    as_json: AsJson = False,
) -> None:
    """Time volweave against its peers, side by side in one run, and print the ratios."""
    from volweave.lab.benchmarks import run_benchmarks

    groups = [name.strip() for name in only.split(",")]
    with progress_bar("Timing", len(groups)) as advance:
        table = run_benchmarks(groups, files or [], reading, advance)
    print(table.to_json(orient="records", indent=2) if as_json else table.to_string(index=False, na_rep="", float_format="{:.3g}".format))
