"""The paper's Tables 2 to 5 and Figures 1 to 8, as one page and a CSV for each."""

from pathlib import Path

import pandas as pd

from volweave.errors import needs_extra
from volweave.lab.experiments import COLUMNS, TASK_REGIMES, Experiments
from volweave.lab.heston import TEST_EXPIRIES
from volweave.report.csv_text import to_csv
from volweave.storage.atomic import write_text

with needs_extra("plot"):
    from volweave.report import html, studies

_ERRORS = "RMSE, then MAE, in units of 1e-3."
_RATES = "Percent of butterflies below -2e-5, on 100 strikes from 80 to 140."
TABLES = {  # file: title, caption, measures, expiry
    "table2": ("Table 2: errors at 0.3 years", _ERRORS, ("rmse", "mae"), 0.3),
    "errors_mid": ("Errors at 0.9 years", _ERRORS + " The paper prints none.", ("rmse", "mae"), 0.9),
    "table3": ("Table 3: errors at 2.2 years", _ERRORS, ("rmse", "mae"), 2.2),
    "table4": ("Table 4: butterfly violations at 0.3 years", _RATES, ("butterfly",), 0.3),
    "table5": ("Table 5: butterfly violations at 2.2 years", _RATES, ("butterfly",), 2.2),
    "calendar": (
        "Calendar violations",
        "Percent of points where total variance falls, from 0.1 to 3 years.",
        ("calendar",),
        3.0,
    ),
}
GUIDE = {
    "Data": ["Simulated Heston quotes. The paper's 166-quote layout is reconstructed from its outline."],
    "Methods": ["paper is the paper's SABR-MTGP, and mtgp is volweave's default. The rest are the five baselines."],
    "Cells": ["Ours, with the published figure in brackets. paper and nn are the median over the seeds."],
}


def _side_by_side(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    rows = results[results.measure == measure]
    digits = 3 if measure in ("rmse", "mae") else 2
    pairs = zip(rows.value, rows.published, strict=True)
    cells = [f"{ours:.{digits}f}" + (f" ({theirs:.2f})" if pd.notna(theirs) else "") for ours, theirs in pairs]
    wide = rows.assign(cell=cells).pivot(index="regime", columns="method", values="cell")
    return wide.loc[rows.regime.unique(), list(COLUMNS)].rename_axis(index=measure.upper(), columns=None).reset_index()


def _figures(data: dict[str, pd.DataFrame], regime: str) -> list[str]:
    def smile(years: float) -> pd.DataFrame:
        slices = data["figure3_4_slices"]
        rows = slices[slices.expiry == years]
        return rows.melt(["strike", "method"], ["vol", "residual"], var_name="panel")

    def sweep(setting: str) -> object:
        rows = data["figure7_8_sensitivity"].query("setting == @setting").rename(columns={"value": setting})
        return studies.lines(rows, setting, "error", "measure", markers=True, columns=2)

    tasks = data["figure6_tasks"]
    shown = tasks[tasks.regime.isin(TASK_REGIMES)] if tasks.regime.isin(TASK_REGIMES).any() else tasks
    return [
        html.section(
            "Figure 1: the quotes",
            "Dashed lines are the test expiries.",
            studies.design(data["figure1_quotes"], TEST_EXPIRIES),
        ),
        html.section(
            "Figure 2: SABR's parameters",
            f"{regime} regime. Alpha is over F^(1 - beta).",
            studies.lines(data["figure2_sabr"], "expiry", "value", "parameter", markers=True, columns=2),
        ),
        *(
            html.section(
                f"Figure {n}: the smile at {years} years",
                f"{regime} regime.",
                studies.lines(smile(years), "strike", "value", "panel", columns=2, height=460),
            )
            for n, years in ((3, 0.3), (4, 2.2))
        ),
        html.section(
            "Figure 5: butterflies and total variance",
            "Butterflies must not be negative, and total variances must not cross.",
            studies.lines(data["figure5_butterflies"], "strike", "butterfly", "expiry"),
            studies.lines(
                data["figure5_total_variance"], "log moneyness", "total variance", "method", colour="expiry", columns=4
            ),
        ),
        html.section(
            "Figure 6: the learned task relationship",
            "The paper reports correlations of 0.71 and 0.40.",
            studies.bars(shown, "entry", "value", "panel", "regime"),
        ),
        html.section(
            "Figure 7: noise in the source",
            "Errors over the three test expiries, in units of 1e-3.",
            sweep("source_noise"),
        ),
        html.section("Figure 8: the backbone", "Errors over the three test expiries, in units of 1e-3.", sweep("beta")),
    ]


def write_reproduction(experiments: Experiments, folder: Path) -> pd.DataFrame:
    """Returns the main results."""
    results, parts = experiments.results(), [html.definitions(GUIDE)]
    data = {
        "figure1_quotes": experiments.quotes(),
        "figure2_sabr": experiments.sabr_parameters(),
        "figure3_4_slices": experiments.slices(),
        "figure5_butterflies": experiments.butterflies(),
        "figure5_total_variance": experiments.total_variances(),
        "figure6_tasks": experiments.task_relationships(),
        "figure7_8_sensitivity": experiments.sensitivities(),
    }
    for name, (title, caption, measures, years) in TABLES.items():
        data[name] = results[results.measure.isin(measures) & (results.expiry == years)]
        parts.append(html.section(title, caption, *(_side_by_side(data[name], measure) for measure in measures)))
    for name, table in data.items():
        write_text(folder / f"{name}.csv", to_csv(table))
    write_text(
        folder / "index.html",
        html.page("The SABR-MTGP paper, reproduced", parts + _figures(data, experiments.regimes[0])),
    )
    return results
