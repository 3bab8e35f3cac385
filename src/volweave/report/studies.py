"""The figures of the paper's experiments. They are drawn from tidy tables, whose column names become the labels."""

import math
from typing import Any

import pandas as pd
import plotly.express as px
import plotly.graph_objects as go

from volweave.report.style import BLUE, INK, METHOD_COLOURS, RED, TEMPLATE


def _tidy(figure: go.Figure) -> go.Figure:
    figure.for_each_annotation(lambda note: note.update(text=note.text.replace("=", ": ").removeprefix("panel: ")))
    # In a narrow window the page scrolls a row of panels sideways, rather than crush them.
    figure.update_layout(legend={"title": None, "itemsizing": "constant"}, margin={"t": 60}, meta={"least_width": 720})
    return figure.update_yaxes(matches=None, showticklabels=True, exponentformat="e")


def lines(
    table: pd.DataFrame, x: str, y: str, panel: str, *, colour: str = "method", columns: int = 3, **options: Any
) -> go.Figure:
    """A panel for each value of a column. Rows whose method is "quotes" are drawn as dots."""
    options = {
        "color": colour if colour in table else None,
        "color_discrete_map": METHOD_COLOURS | {"quotes": INK},
        "color_discrete_sequence": px.colors.sample_colorscale("Viridis", 9) if colour in table else [BLUE],
        "height": 110 + 270 * math.ceil(table[panel].nunique() / columns),
        "facet_col_wrap": columns,
        "facet_col_spacing": 0.07,
        "render_mode": "svg",
    } | options
    figure = px.line(table, x=x, y=y, facet_col=panel, template=TEMPLATE, **options).update_traces(line={"width": 1.5})
    figure.update_traces(mode="markers", marker={"size": 4}, selector={"name": "quotes"})
    return _tidy(figure.update_traces(line={"dash": "dot", "width": 2.5}, selector={"name": "truth"}))


def design(quotes: pd.DataFrame, test_expiries: tuple[float, ...]) -> go.Figure:
    figure = px.scatter(quotes, x="strike", y="expiry", template=TEMPLATE, height=420, color_discrete_sequence=[BLUE])
    for years in test_expiries:
        figure.add_hline(years, line={"color": RED, "dash": "dash", "width": 1})
    return figure


def bars(table: pd.DataFrame, x: str, y: str, panel: str, colour: str) -> go.Figure:
    figure = px.bar(
        table, x=x, y=y, color=colour, facet_col=panel, barmode="group", text_auto=".3g", template=TEMPLATE, height=380,
        color_discrete_sequence=[BLUE, RED], facet_col_spacing=0.07,
    )  # fmt: skip
    return _tidy(figure.update_xaxes(matches=None, title=None))
