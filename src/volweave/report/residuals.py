"""Where the fit lies within the spreads, expiry by expiry."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.quotes.ledger import Reason
from volweave.report import style
from volweave.report.marks import page_expiries, targets
from volweave.report.scales import expiry_labels, rounded, tenor
from volweave.report.smiles import MARK_STYLES

_TICKS = {-4: "≤ -4", -3: "-3", -2: "-2", -1: "Bid", 0: "0", 1: "Ask", 2: "2", 3: "3", 4: "≥ 4"}  # by half-spreads
_QUANTILES = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}


def _in_half_spreads(quotes: pd.DataFrame) -> Floats:
    """The bid is at -1 and the ask at 1. The mid's vol is not halfway between them, so it plays no part.

    A miss beyond the last tick is drawn there.
    """
    half = (quotes.ask_vol - quotes.bid_vol).where(quotes.ask_vol > quotes.bid_vol) / 2
    within = (quotes.fitted_vol - quotes.bid_vol) / half - 1
    beyond = np.sign(quotes.miss) + quotes.miss / quotes.half_spread.clip(lower=1e-9)
    return np.where(quotes.is_outside | (quotes.mark != ""), beyond, within).clip(min(_TICKS), max(_TICKS))


def _marks(quotes: pd.DataFrame, name: str, times: Floats, labels: list[str]) -> style.Trace:
    quotes = quotes[(quotes.mark == name) & (quotes.miss.abs() > 0)]
    texts = [
        f"<b>{labels[quote.place]}, strike {quote.strike:,.8g}</b> {kind}<br>"
        f"The fit is {abs(quote.miss):.3g} vol points too {'high' if quote.miss > 0 else 'low'}"
        for quote, kind in zip(quotes.itertuples(), quotes.kind.fillna(""), strict=True)
    ]
    data = style.points(quotes.place, quotes.height) | {"text": texts, "customdata": targets(quotes, times)}
    return MARK_STYLES[name] | data | style.hovering() | {"meta": "leads"}


def residuals(fit: Fit, quotes: pd.DataFrame | None) -> go.Figure:
    """`quotes` are the marked ones, or None for a surface that has none."""
    times, has_spreads = page_expiries(fit, quotes), fit.diagnostics.inside_bid_ask is not None
    labels, ticks = expiry_labels(fit.surface, times), np.arange(0, len(times), 1 + len(times) // 9)
    box = go.Box(name="5th to 95th percentile", line={"color": style.BLUE, "width": 1.2}, fillcolor=style.BAND)
    traces = [box.update(hoverinfo="skip", width=0.55)]
    if quotes is not None:
        quotes = quotes[quotes.is_placed]
        heights = _in_half_spreads(quotes) if has_spreads else quotes.miss
        quotes = quotes.assign(height=heights, place=np.searchsorted(times, quotes.expiry))
        by_expiry = quotes[quotes.reason == Reason.FITTED.text].dropna(subset="height").groupby("place").height
        sizes, medians = by_expiry.size(), by_expiry.median()
        box.update({name: rounded(by_expiry.quantile(q)) for name, q in _QUANTILES.items()}, x=sizes.index.tolist())
        unit = "half-spreads" if has_spreads else "vol points"
        texts = [f"<b>{labels[at]}</b><br>{n} fitted; median {medians[at]:.3f} {unit}" for at, n in sizes.items()]
        middle = style.markers("Median", style.BLUE, 3, text=texts, showlegend=False) | style.hovering()
        traces += [middle | style.points(sizes.index, medians)]
        traces += [_marks(quotes, name, times, labels) for name in MARK_STYLES]
    xaxis = {
        "title": "Expiry",
        "tickvals": ticks.tolist(),
        "ticktext": [tenor(years) for years in times[ticks]],
        "range": [-0.7, len(times) - 0.3],
        "zeroline": False,
        "showgrid": False,
    }
    if not has_spreads:
        # An exact fit should look like one, and not magnify its rounding.
        yaxis: dict[str, Any] = {"title": "Fit less quote, vol points", "autorangeoptions": {"include": [-0.05, 0.05]}}
        return style.figure(traces, xaxis=xaxis, yaxis=yaxis, showlegend=True)
    yaxis = {"title": "Fit, in half-spreads", "tickvals": list(_TICKS), "ticktext": list(_TICKS.values())}
    spread = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -1, "y1": 1, "layer": "below"}
    spread |= {"fillcolor": "rgba(42, 138, 87, 0.09)", "line": {"width": 0}}
    return style.figure(traces, xaxis=xaxis, yaxis=yaxis, shapes=[spread], showlegend=True)
