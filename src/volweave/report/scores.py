"""The scores of a comparison in plain words: the methods by name, a table with plain headers, and a verdict."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from volweave.report.html import Verdict
from volweave.report.listing import Listing, numbers, texts
from volweave.report.scales import Z95, floored

METHOD_NAMES = {
    "mtgp": "Default model (mtgp)",
    "paper": "Published SABR-MTGP (paper)",
    "sabr": "SABR by expiry (sabr)",
    "gp": "Gaussian process (gp)",
    "ssvi": "Surface SVI (ssvi)",
    "spline": "Cubic splines (spline)",
    "nn": "Neural network (nn)",
}


def method_name(method: str) -> str:
    return METHOD_NAMES.get(method, method)


def _listed(methods: Iterable[str]) -> str:
    return ", ".join(map(method_name, methods))


def score_listing(table: pd.DataFrame) -> Listing:
    table = table.sort_values("held_out_mae", kind="stable")
    return Listing(
        [
            texts("Method", map(method_name, table.method)),
            numbers("Mean error, held out", table.held_out_mae, 3),
            numbers("RMS error, held out", table.held_out_rmse, 3),
            numbers("Inside bid-ask, held out, %", floored(table.held_out_inside, 1), 1),
            numbers("RMS error, shown", table.shown_rmse, 3),
            texts("Arbitrage", table.arbitrage),
            numbers("Negative butterflies, %", 100 * table.butterfly_rate, 1),
            numbers("Negative calendars, %", 100 * table.calendar_rate, 1),
            numbers("Seconds", table.seconds, 2),
        ]
    )


def accuracy_verdict(misses: pd.DataFrame) -> Verdict:
    """A lead counts only if it is beyond the 95% band of the mean difference, quote by quote."""
    errors = misses.abs()
    means = errors.mean().sort_values(kind="stable")
    best = means.index[0]
    caption = f"{means[best]:.3f} vol points from the {len(errors):,} held-out quotes, on average"
    leads = errors.sub(errors[best], axis="index")
    tied = [name for name in means.index[1:] if not leads[name].mean() > Z95 * leads[name].sem()]
    if tied:
        caption = f"{method_name(best)} is {caption}. Within noise of that: {_listed(tied)}."
        return Verdict("Too close to call on accuracy", caption, "doubtful")
    runner_up = f" Next is {method_name(means.index[1])}, at {means.iloc[1]:.3f}." if len(means) > 1 else ""
    return Verdict(f"Most accurate: {method_name(best)}", f"It is {caption}.{runner_up}", "good")


def _arbitrage(table: pd.DataFrame) -> Verdict:
    titles = {"none, proved": "Proved free of it", "none found": "None found by a scan", "found": "Found"}
    groups = {title: table.method[table.arbitrage == key] for key, title in titles.items()}
    caption = " ".join(f"{title}: {_listed(methods)}." for title, methods in groups.items() if len(methods))
    found = len(groups["Found"])
    if not found:
        return Verdict("No arbitrage found", caption, "good")
    return Verdict(f"Arbitrage in {found} of {len(table)}", caption, "doubtful")


def comparison_verdicts(table: pd.DataFrame, misses: pd.DataFrame) -> list[Verdict]:
    """`misses` has a row for each held-out quote and a column for each method, in vol points."""
    cards = [accuracy_verdict(misses), _arbitrage(table)]
    if np.isfinite(most := table.held_out_inside.max()):
        best = _listed(table.method[table.held_out_inside == most])
        caption = f"of the held-out quotes, at best: {best}."
        cards.insert(
            1, Verdict(f"{floored(most, 1):.1f}% inside bid-ask", caption, "good" if most > 0.5 else "doubtful")
        )
    return cards
