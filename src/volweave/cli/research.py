"""The commands for researchers: compare and reproduce."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import volweave as vw
from volweave.cli.arguments import (
    AsJson,
    Files,
)
from volweave.cli.running import progress_bar, say
from volweave.models.methods import METHODS, estimator
from volweave.storage.atomic import make_folder
from volweave.storage.targets import check_outputs, files_read, refuse_to_replace
lazy from volweave.lab.experiments import COLUMNS, Experiments
lazy from volweave.lab.heston import REGIMES
lazy from volweave.lab.reproduction import TABLES, write_reproduction
lazy from volweave.report.scores import accuracy_verdict

REPRODUCTION_TITLE = b"<title>The SABR-MTGP paper, reproduced</title>"
FIGURE_DATA = (
    "figure1_quotes",
    "figure2_sabr",
    "figure3_4_slices",
    "figure5_butterflies",
    "figure5_total_variance",
    "figure6_tasks",
    "figure7_8_sensitivity",
)


def compare(
    files: Files,
    reading: dict[str, Any],
    report: Annotated[Path | None, Option("--report", "-o", help="Write the tables and figures here, as HTML.")] = None,
    methods: Annotated[str, Option(metavar="LIST", help="The methods to compare.")] = ",".join(METHODS),
    quotes: Annotated[int, Option(help="About how many quotes the methods are shown.")] = 500,
    expiries: Annotated[int, Option(help="On at most how many expiries.")] = 12,
    as_json: AsJson = False,
) -> None:
    """Fit every method to part of a chain, and score each on the rest (section 6 of the paper)."""
    check_outputs(files_read(files, reading), report)
    chosen: Any = [name.strip() for name in methods.split(",")]
    chain = vw.read_chain([str(file) for file in files], **reading)
    with progress_bar("Fitting", len(chosen)) as advance:
        result = vw.compare(chain, methods=chosen, quotes=quotes, expiries=expiries, on_done=advance)
    if as_json:
        print(
            json.dumps(
                {"data": dict(result.data.to_numpy()), "methods": json.loads(result.table.to_json(orient="records"))},
                indent=2,
            )
        )
    else:
        print(result.data.to_string(index=False, header=False), "", sep="\n")
        print(result.table.to_string(index=False, float_format="{:.3f}".format))
        print("\nErrors are in vol points. Rates are within the quoted strikes; the verdict covers the far wings too.")
        verdict = accuracy_verdict(result.errors)
        print(f"{verdict.headline}. {verdict.caption}")
    if report:
        result.report(report)
        say(f"Wrote {report}")


def _check_reproduction(folder: Path) -> None:
    """Files with the names that a reproduction uses are replaced only if its page is beside them."""
    page = folder / "index.html"
    targets = [page, *(folder / f"{name}.csv" for name in (*FIGURE_DATA, *TABLES))]
    check_outputs([], *targets)
    if not (page.is_file() and REPRODUCTION_TITLE in page.read_bytes()):
        refuse_to_replace([path for path in targets if path.exists()], "volweave reproduce")


def reproduce(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the page and the CSV files.", show_default=False)
    ],
    seeds: Annotated[
        int, Option(min=1, max=100, help="Seeds of the methods that have one; their median is reported.")
    ] = 5,
    regimes: Annotated[int, Option(min=1, max=10, help="How many of the ten regimes to run.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Rerun the paper's Heston experiments: Tables 2 to 5 and Figures 1 to 8."""
    folder, experiments = make_folder(output), Experiments(list(REGIMES)[:regimes], seeds)
    _check_reproduction(folder)
    estimator("nn")  # a missing extra is better found now than after the fits
    with progress_bar("Fitting", len(experiments.runs)) as advance:
        experiments.run(advance)
    results = write_reproduction(experiments, folder)
    if as_json:
        print(results.to_json(orient="records", indent=2))
    else:
        table = results[results.measure == "rmse"].pivot_table("value", ["expiry", "regime"], "method", sort=False)
        print(
            "RMSE, in units of 1e-3",
            table.sort_index(level=0, sort_remaining=False)[list(COLUMNS)].round(3).to_string(),
            sep="\n",
        )
    say(f"Wrote {output / 'index.html'}")
