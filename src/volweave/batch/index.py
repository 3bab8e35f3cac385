"""A batch's index page: a row for each name, the worst first."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from volweave.batch.folder import SUMMARY, Folder
from volweave.report import html
from volweave.report.listing import Listing, numbers, texts
from volweave.report.scales import WIDE_BAND, TypicalBand, floored, typical_band
from volweave.storage.surface_file import load

TITLE = "A batch of surfaces"
_SIGNATURE = f'<title>{TITLE}</title>\n<meta name="generator" content="volweave">'.encode()
_UNKNOWN = TypicalBand(np.nan, np.nan, np.nan)
# From the worst: each state, its level, and what it means.
STATES: dict[str, tuple[html.Level, str]] = {
    "failed": ("bad", "a chain or a file gave no surface"),
    "poor fit": ("bad", "a surface misses many of its quotes"),
    "wide band": ("doubtful", f"a surface is unsure by over {WIDE_BAND:.0%} of its vol"),
    "good": ("good", "every chain is fitted well"),
}


def is_index(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(512)


def recorded_band(folder: Folder, result: dict[str, Any]) -> TypicalBand:
    """The records of 0.1.0 hold none."""
    if "band" in result:
        return TypicalBand(*result["band"])
    return typical_band(load(folder.root / result["row"]["path"]).surface)


def _ranked(summary: pd.DataFrame, bands: dict[tuple[str, str], TypicalBand]) -> pd.DataFrame:
    """The chains, the worst first. `severity` is a place in STATES."""
    its = [bands.get(key, _UNKNOWN) for key in zip(summary.name, summary.date, strict=True)]
    chains = summary.assign(vol=[band.vol for band in its], width=[band.width for band in its])
    is_failed, is_poor = chains.status == "failed", chains.is_poor.to_numpy(bool, na_value=False)
    is_wide = np.array([band.is_wide for band in its], bool) & ~is_poor
    # Among wide bands the widest is the worst; elsewhere, the chain with the fewest quotes inside their spreads.
    chains = chains.assign(
        severity=np.select([is_failed, is_poor, is_wide], [0, 1, 2], 3),
        score=np.where(is_wide, -chains.width / chains.vol, chains.inside_bid_ask.fillna(1 - chains.rmse)),
        is_bad=is_failed | is_poor,
    )
    return chains.sort_values(["severity", "score", "rmse", "name", "date"], ascending=[True, True, False, True, False])


def _names(names: pd.DataFrame, states: list[str]) -> Listing:
    has_days = (names.chains > 1).any()
    columns = [
        texts("Name", names.name),
        texts("State", states, order=names.severity),
        *([numbers("Chains", names.chains, 0), numbers("Failed or poor", names.bad, 0)] if has_days else []),
        texts("Worst date" if has_days else "Date", names.date),
        numbers("Inside, %", floored(names.inside_bid_ask, 1), 1),
        numbers("RMS miss", 100 * names.rmse, 3),
        numbers("Vol, %", names.vol, 1),
        numbers("95% band, ±", names.width, 2),
        *(numbers(name.capitalize(), names[name].astype(float), 0) for name in ("quotes", "used", "expiries")),
    ]
    return Listing(columns, filter="State", levels=[STATES[state][0] for state in states])


def index_page(summary: pd.DataFrame, bands: dict[tuple[str, str], TypicalBand]) -> str:
    """`bands` has those of the chains that were fitted, by name and date."""
    chains = _ranked(summary, bands)
    by_name = chains.groupby("name").is_bad
    names = chains.assign(chains=by_name.transform("size"), bad=by_name.transform("sum")).drop_duplicates("name")
    states = np.array(list(STATES))[names.severity].tolist()
    cards = [
        html.Verdict(f"{state.capitalize()}: {states.count(state):,} of {len(names):,}", meaning, level)
        for state, (level, meaning) in STATES.items()
        if state in states
    ]
    caption = (
        f"Each name is shown by its worst chain, and {SUMMARY} has all {len(chains):,}. Inside is the share of quotes "
        "inside bid-ask. The vol and its band are medians near the money. Misses and bands are in vol points."
    )
    parts = [html.verdicts(cards), html.section("Names, worst first", caption, _names(names, states))]
    if len(failed := names[names.status == "failed"]):
        errors = Listing([texts(name.capitalize(), failed[name]) for name in ("name", "date", "error")])
        parts.append(html.section("Failures", "The latest of each name.", errors))
    return html.page(TITLE, parts, has_figures=False)
