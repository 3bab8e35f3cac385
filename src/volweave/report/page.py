"""The report on one surface: the verdict first, then the pictures, then what was set aside."""

import math

import pandas as pd

from volweave.methods.fitted import Fitted
from volweave.quotes.reasons import Reason
from volweave.report import figures, html
from volweave.report.summary import headline, sections
from volweave.report.tables import quote_table

LISTED_A_REASON = 100


def _verdicts(fitted: Fitted) -> str:
    account, check = fitted.account, fitted.check
    if (inside := account["inside_bid_ask"]) is None:
        fit = f"{100 * account['rmse']:.3f} vol points", "root mean square miss of the quotes"
    else:
        fit = f"{math.floor(1000 * inside) / 1000:.1%} inside bid-ask", "of the two-sided quotes fitted"
    arbitrage = ("No arbitrage" if check else "Arbitrage"), "proved" if check.proved else "not proved; see below"
    used = f"{account['used']:,} of {account['quotes']:,} quotes", f"used, on {len(fitted.coverage.expiries)} expiries"
    is_enough = account["used"] > 0.1 * account["quotes"]
    return html.verdicts([(*fit, not account["is_poor"]), (*arbitrage, check.proved), (*used, is_enough)])


def _set_aside(fitted: Fitted) -> pd.DataFrame:
    """The rarest reasons first, as they are the ones worth a look."""
    quotes = quote_table(fitted).reset_index(drop=True)
    quotes = quotes[~quotes.used & (quotes.reason != Reason.TWIN.text)]
    quotes = quotes.iloc[quotes.groupby("reason").reason.transform("size").argsort(kind="stable")]
    quotes = quotes.groupby("reason").head(LISTED_A_REASON)
    vols = {f"{name} %": (100 * quotes[name]).round(2) for name in ("vol", "fitted_vol")}
    expiry = [fitted.timeline.label(years) if abs(years) < 100 else "" for years in quotes.expiry]
    shown = quotes[["reason", "source", "row", "expiry", "strike", "kind", "bid", "ask", "price"]].assign(
        expiry=expiry, **vols
    )
    return shown.drop(columns=["source"] if quotes.source.nunique() == 1 else []).dropna(axis="columns", how="all")


def surface_page(fitted: Fitted) -> str:
    parts = [
        _verdicts(fitted),
        html.definitions(sections(fitted)),
        html.section("Smiles", "Drag to zoom; double-click to reset.", figures.smiles(fitted)),
    ]
    if fitted.market is not None:
        parts.append(
            html.section("Residuals", "By expiry. Any green band is the bid-ask spread.", figures.residuals(fitted))
        )
    parts += [
        html.section("Surface", "Drag to turn it. P and C mark put and call deltas.", figures.surface(fitted)),
        html.section(
            "Term structure", "The risk reversal is the call's vol less the put's.", figures.term_structure(fitted)
        ),
        html.section("Density", "The risk-neutral distribution of the underlying.", figures.density(fitted)),
        html.section(
            "Local vol",
            "Dupire's, averaged over about a week. A gap is where it does not exist.",
            figures.local_vol(fitted),
        ),
        html.section("Where the surface is least sure", "Darker is less sure.", figures.uncertainty(fitted)),
    ]
    if fitted.market is not None and len(set_aside := _set_aside(fitted)):
        caption = f"At most {LISTED_A_REASON} a reason, and no twins. `volweave fit --quotes` writes them all."
        parts.append(html.section("Quotes set aside", caption, set_aside))
    return html.page(headline(fitted), parts)
