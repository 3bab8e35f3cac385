"""The report on one surface: the verdict, then the smile and the quotes against it, then what follows from it."""

from collections.abc import Sequence

import pandas as pd

from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.report import html, maps, page_tables, terms
from volweave.report.marks import marked_quotes, page_expiries, targets
from volweave.report.moves import moves_section
from volweave.report.residuals import residuals
from volweave.report.scales import expiry_labels
from volweave.report.smiles import densities, smiles
from volweave.report.summary import headline, sections
from volweave.report.verdicts import surface_verdicts
from volweave.report.views import first_shown
from volweave.surface.data import SurfaceData

CAPTIONS = {
    "Smile": "The lower panel subtracts the fit, so a quote is met where it touches the zero line. "
    "Drag to zoom, and double-click to go back.",
    "Quotes set aside or missed": "A row leads to its quote on the smile. The miss is how far the fit lies above the "
    "ask or below the bid. A twin is the other option at a fitted strike, and is listed only if it is missed.",
    "By expiry": "A row leads to its smile. ATM is at the forward, unless the summary says otherwise under Quoting. "
    "Its band, and the 25-delta risk reversal (call less put) and butterfly, are in vol points.",
    "Residuals": "Where the fit lies against the quotes of each expiry. A marker leads to its quote on the smile.",
    "Term structure": "Vol dips over weekends and holidays. Any events, such as earnings, are shaded, and the move of "
    "each is drawn with its 95% band and the window of its date.",
    "Forward curve": "The rate and the borrow are continuous, from now to each expiry. They and any cash dividends "
    "have 95% bands, unless they were given.",
    "Density": "The risk-neutral distribution of the underlying at the chosen expiry.",
    "Surface": "Drag to turn it. P and C mark put and call deltas.",
    "Local vol": "Dupire's, averaged over the width of each cell. Weekends and events show as stripes, and a gap is "
    "where it does not exist.",
    "Where the surface is least sure": "Darker is less sure. Any pale stripes are the quoted expiries.",
}
NO_QUOTES = "A surface keeps no quotes once it is saved or moved. To see them, write the report when you fit."


def _summary(fit: Fit, quotes: pd.DataFrame | None, times: Floats) -> str:
    """The summary's lines, in which each named outlier leads to its smile."""
    entries: dict[str, Sequence[str | html.Link]] = dict(sections(fit))
    if quotes is not None:
        named, places = fit.diagnostics.outliers, targets(quotes[quotes.is_stale], times)
        links = [html.Link(name, place) if place else name for name, place in zip(named, places, strict=False)]
        if len(places) > len(named):
            links.append(f"and {len(places) - len(named)} more")
        entries["Outliers"] = links
    if any("±" in line for name in ("Carry", "Dividends") for line in entries[name]):
        entries["Errors"] = ["Above, ± is one standard deviation. In the cards and below, bands are 95%."]
    return html.definitions(entries)


def _section(title: str, item: html.Drawable) -> str:
    return html.section(title, CAPTIONS[title], item)


def surface_page(fit: Fit, earlier: SurfaceData | None = None) -> str:
    """With `earlier`, the page also shows what moved since that surface."""
    surface, quotes = fit.surface, marked_quotes(fit)
    times = page_expiries(fit, quotes)
    parts = [
        html.verdicts(surface_verdicts(fit)),
        _summary(fit, quotes, times),
        html.chooser(expiry_labels(surface, times), first_shown(len(times))),
        html.section("Smile", NO_QUOTES if quotes is None else CAPTIONS["Smile"], smiles(fit, quotes, times)),
    ]
    if quotes is not None and (quotes.mark != "").any():
        parts.append(_section("Quotes set aside or missed", page_tables.doubtful_quotes(surface, quotes, times)))
    parts.append(_section("By expiry", page_tables.by_expiry(surface, quotes, times)))
    if quotes is not None:
        parts.append(_section("Residuals", residuals(fit, quotes)))
    if earlier is not None:
        parts.append(moves_section(earlier, surface, times))
    parts += [
        _section("Term structure", terms.term_structure(surface)),
        _section("Forward curve", terms.forward_curve(surface)),
        _section("Density", densities(surface, times)),
        _section("Surface", maps.sheet(surface)),
        _section("Local vol", maps.local_vol(surface)),
        _section("Where the surface is least sure", maps.uncertainty(surface)),
    ]
    return html.page(headline(fit), parts)
