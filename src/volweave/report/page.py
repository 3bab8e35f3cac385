"""The report on one surface: the verdict first, then the pictures, then what was set aside."""

import math

import pandas as pd

from volweave.fitting.result import Fit
from volweave.quotes.ledger import Reason
from volweave.report import figures, html
from volweave.report.summary import headline, sections
from volweave.report.tables import quote_table

LISTED_A_REASON = 100


def _verdicts(fit: Fit) -> str:
    diagnostics, check = fit.diagnostics, fit.check
    if (inside := diagnostics.inside_bid_ask) is None:
        quality = f"{100 * diagnostics.rmse:.3f} vol points", "root mean square miss of the quotes"
    else:
        quality = f"{math.floor(1000 * inside) / 1000:.1%} inside bid-ask", "of the live, two-sided quotes"
    arbitrage = ("No arbitrage" if check else "Arbitrage"), "proved" if check.proved else "not proved; see below"
    used = (
        f"{diagnostics.used:,} of {diagnostics.quotes:,} quotes",
        f"used, on {len(fit.surface.coverage.expiries)} expiries",
    )
    is_enough = diagnostics.used > 0.1 * diagnostics.quotes
    return html.verdicts([(*quality, not diagnostics.is_poor), (*arbitrage, check.proved), (*used, is_enough)])


def _set_aside(fit: Fit) -> pd.DataFrame:
    """The rarest reasons first, as they are the ones worth a look."""
    quotes = quote_table(fit).reset_index(drop=True)
    quotes = quotes[~quotes.used & (quotes.reason != Reason.TWIN.text)]
    quotes = quotes.iloc[quotes.groupby("reason").reason.transform("size").argsort(kind="stable")]
    quotes = quotes.groupby("reason").head(LISTED_A_REASON)
    vols = {f"{name} %": (100 * quotes[name]).round(2) for name in ("vol", "fitted_vol")}
    expiry = [fit.surface.timeline.label(years) if abs(years) < 100 else "" for years in quotes.expiry]
    shown = quotes[["reason", "source", "row", "expiry", "strike", "kind", "bid", "ask", "price"]].assign(
        expiry=expiry, **vols
    )
    return shown.drop(columns=["source"] if quotes.source.nunique() == 1 else []).dropna(axis="columns", how="all")


def surface_page(fit: Fit) -> str:
    parts = [
        _verdicts(fit),
        html.definitions(sections(fit)),
        html.section("Smiles", "Drag to zoom; double-click to reset.", figures.smiles(fit)),
    ]
    if fit.market is not None:
        parts.append(
            html.section("Residuals", "By expiry. Any green band is the bid-ask spread.", figures.residuals(fit))
        )
    parts += [
        html.section("Surface", "Drag to turn it. P and C mark put and call deltas.", figures.surface(fit)),
        html.section(
            "Term structure", "The risk reversal is the call's vol less the put's.", figures.term_structure(fit)
        ),
        html.section("Density", "The risk-neutral distribution of the underlying.", figures.density(fit)),
        html.section(
            "Local vol",
            "Dupire's, averaged over about a week. A gap is where it does not exist.",
            figures.local_vol(fit),
        ),
        html.section("Where the surface is least sure", "Darker is less sure.", figures.uncertainty(fit)),
    ]
    if fit.market is not None and len(set_aside := _set_aside(fit)):
        caption = f"At most {LISTED_A_REASON} a reason, and no twins. `volweave fit --quotes` writes them all."
        parts.append(html.section("Quotes set aside", caption, set_aside))
    return html.page(headline(fit), parts)
