"""The page that compares methods on one chain: the verdict, the scores, and the paper's Figures 9 to 11."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from volweave.numerics.arrays import Floats
from volweave.report import html, style
from volweave.report.scales import expiry_labels, padded, rounded, spans, strike_at
from volweave.report.scores import comparison_verdicts, method_name, score_listing
from volweave.report.smiles import (
    BELOW,
    FORWARD_STYLE,
    NEAR_DELTA,
    curve_moneyness,
    forward_line,
    near_the_money,
    strike_layout,
)
from volweave.report.style import GREY, INK, METHOD_COLOURS, bars, line, markers, points
from volweave.report.views import ByExpiry, Ranges, View, first_shown
from volweave.surface.data import SurfaceData
from volweave.surface.total_variance import on_grid

type Surfaces = dict[str, SurfaceData]  # by method
type Butterflies = Callable[[str, Floats, float], Floats]  # of a method and expiry, at the inner ones of even strikes


def _method_lines(surfaces: Surfaces) -> list[style.Trace]:
    return [
        line(method_name(name), METHOD_COLOURS.get(name, GREY), 1.5, legendgroup=name, legendrank=len(surfaces) - n)
        for n, name in enumerate(surfaces)
    ]


def _hover(quote: pd.Series, methods: list[str]) -> str:
    sides = [
        f"{name} {100 * quote[key]:.2f}%"
        for name, key in (("bid", "bid_vol"), ("mid", "vol"), ("ask", "ask_vol"))
        if pd.notna(quote[key])
    ]
    fits = [f"{name}: {100 * quote.vol + quote[name]:.2f}%, off by {quote[name]:+.2f}" for name in reversed(methods)]
    return "<br>".join([f"{'Held out' if quote.is_held_out else 'Shown'}: {', '.join(sides)}", *fits])


def _smile_view(surfaces: Surfaces, years: float, quotes: pd.DataFrame) -> View:
    first, at, quoted = next(iter(surfaces.values())), np.array([years]), quotes.log_moneyness.to_numpy()
    near = near_the_money(quoted, spans(first, NEAR_DELTA, at)[0].clip(*padded(quoted, [0], least=1e-3)))
    k = curve_moneyness(first, years, near, np.r_[near, quoted], quoted)
    strikes = strike_at(first, k, at)
    curves = np.array([100 * surface.vol(k, np.full(len(k), years)) for surface in surfaces.values()])
    x, (bid, mid, ask) = strike_at(first, quoted, at), 100 * quotes[["bid_vol", "vol", "ask_vol"]].to_numpy().T
    is_out, misses = quotes.is_held_out.to_numpy(), quotes[list(surfaces)].to_numpy()
    traces = [
        *(points(strikes, curve) for curve in curves),
        bars(x, bid, ask),
        points(x[~is_out], mid[~is_out]),
        points(x[is_out], mid[is_out]),
        points(x, mid) | {"text": [_hover(quote, list(surfaces)) for _, quote in quotes.iterrows()]},
        bars(x[is_out], (bid - mid)[is_out], (ask - mid)[is_out]),
        *(points(x[is_out], miss[is_out]) for miss in misses.T),
        forward_line(first, years),
    ]

    def ranges(ends: Floats) -> Ranges:
        is_in = (quoted >= ends[0]) & (quoted <= ends[1])
        return {
            "xaxis": strike_at(first, ends, at).tolist(),
            "yaxis": padded(bid[is_in], mid[is_in], ask[is_in], mid[is_in, None] + misses[is_in], least=0.1),
            "yaxis2": padded([0], misses[is_in & is_out], np.c_[bid - mid, ask - mid][is_in & is_out], least=0.01),
        }

    return View(traces, ranges(near), ranges(np.array(padded(quoted, near, share=0.02))))


def _smiles(surfaces: Surfaces, quotes: pd.DataFrame, labels: list[str]) -> ByExpiry:
    styles = [
        *_method_lines(surfaces),
        line("Bid-ask", INK, 1),
        markers("Shown", INK, 5),
        markers("Held out", INK, 7, "circle-open"),
        markers("Quotes", INK, 1, opacity=0, showlegend=False) | style.hovering("<b>Strike %{x:,.8~g}</b><br>%{text}"),
        line("Bid-ask less mid", "rgba(125, 137, 150, 0.5)", 3, **BELOW),
        *(
            markers(f"Error of {name}", METHOD_COLOURS.get(name, GREY), 5, legendgroup=name, **BELOW)
            for name in surfaces
        ),
        FORWARD_STYLE,
    ]
    layout = strike_layout("Error, vol points")
    layout["yaxis2"]["zerolinecolor"] = GREY
    views = [_smile_view(surfaces, years, its) for years, its in quotes.groupby("expiry")]
    return ByExpiry(style.figure(styles, 700, **layout), labels, views)


def _butterfly_view(surfaces: Surfaces, years: float, smile: View, quoted: Floats, butterflies: Butterflies) -> View:
    first = next(iter(surfaces.values()))
    ends = first.curves.forward(np.array([years])) * np.exp(padded(quoted, share=0, least=1e-3))
    strikes = first.quoting.undisplaced(np.linspace(ends[0], ends[1], 200))
    prices = np.array([butterflies(name, strikes, years) for name in surfaces])
    ranges = (
        {"xaxis": shown["xaxis"], "yaxis": padded([0], prices[:, pd.Series(strikes[1:-1]).between(*shown["xaxis"])])}
        for shown in (smile.near, smile.whole)
    )
    return View([points(strikes[1:-1], row) for row in prices], *ranges)


def _sheets(surfaces: Surfaces, quotes: pd.DataFrame) -> list[go.Figure]:
    """On the same axes, so that they can be compared by eye."""
    low, high = quotes.log_moneyness.quantile([0.02, 0.98])
    quotes = quotes[quotes.log_moneyness.between(low, high)]
    first, last = quotes.expiry.min(), quotes.expiry.max()
    k, times = np.linspace(low, high, 40), np.geomspace(first, max(last, 1.2 * first), 25)
    place = {"x": rounded(100 * np.exp(quotes.log_moneyness)), "y": rounded(quotes.expiry)}
    dots = go.Scatter3d(**place, z=rounded(100 * quotes.vol), mode="markers", marker={"size": 1.2, "color": INK})
    dots.update(hoverinfo="skip", showlegend=False)
    heights, figures = padded(100 * quotes.vol, share=0.25), []
    for name, surface in surfaces.items():
        vols = 100 * on_grid(surface.vol, k, times)
        sheet = go.Surface(x=rounded(100 * np.exp(k)), y=rounded(times), z=[rounded(row) for row in vols])
        sheet.update(style.hovering("Strike %{x:.1f}% of the forward<br>Expiry in %{y:.3f} years<br>Vol %{z:.2f}%"))
        xaxis = {"title": "Strike / forward", "ticksuffix": "%", "nticks": 4}
        figure = style.solid([sheet.update(cmin=heights[0], cmax=heights[1]), dots], xaxis, style.time_axis(times), 320)
        title = {"text": method_name(name), "x": 0.5, "y": 0.88, "font": {"size": 14}}
        figures.append(figure.update_layout(title=title, font={"size": 10}, scene={"zaxis": {"range": heights}}))
    return figures


def comparison_page(
    title: str,
    table: pd.DataFrame,
    data: pd.DataFrame,
    surfaces: Surfaces,
    quotes: pd.DataFrame,
    butterflies: Butterflies,
) -> str:
    """`quotes` has those shown and those held out, with a column of errors in vol points for each method."""
    times = np.unique(quotes.expiry)
    labels = expiry_labels(next(iter(surfaces.values())), times)
    layers = dict(reversed(surfaces.items()))  # the first method is drawn last, on top
    smiles = _smiles(layers, quotes, labels)
    spreads = [
        _butterfly_view(layers, years, smile, its.log_moneyness.to_numpy(), butterflies)
        for (years, its), smile in zip(quotes.groupby("expiry"), smiles.views, strict=True)
    ]
    hover = style.hovering("%{fullData.name}<br>Strike %{x:,.6~g}: %{y:.3g}")
    frame = style.figure(
        [trace | hover for trace in _method_lines(layers)],
        460,
        xaxis=style.STRIKE_AXIS,
        yaxis={"title": "Price of a butterfly", "exponentformat": "e"},
    )
    parts = [
        html.verdicts(comparison_verdicts(table, quotes.loc[quotes.is_held_out, list(surfaces)])),
        html.section(
            "The methods",
            "Each was fitted to the same shown quotes, and is judged on others that were held out. Errors are in vol "
            "points. Butterflies and calendars are counted within the quoted strikes, while the search for arbitrage "
            "covers the far wings too. Only the default is repaired.",
            score_listing(table),
        ),
        html.chooser(labels, first_shown(len(times))),
        html.section(
            "Figure 9: smiles",
            "The lower panel has each method's error on the held-out quotes, over their spreads in grey. "
            "Click a name to hide its method. Figures and tables are numbered as in the paper.",
            smiles,
        ),
        html.section(
            "Figure 10: surfaces",
            "Dots are the quotes. All share one vol axis, so a surface that strays far from the quotes is cut off.",
            *_sheets(surfaces, quotes),
            side_by_side=True,
        ),
        html.section("Figure 11: butterflies", "A negative one is an arbitrage.", ByExpiry(frame, labels, spreads)),
        html.section(
            "Table 6: the quotes",
            "Out-of-the-money options, counted as the calls they imply.",
            data.rename(columns=str.capitalize),
        ),
    ]
    return html.page(title, parts)
