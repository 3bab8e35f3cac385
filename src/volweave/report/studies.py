"""Figures that compare methods. They are drawn from tidy tables, whose column names become the labels."""

from typing import Any

import pandas as pd
import plotly.express as px
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from volweave.report.style import BLUE, INK, METHOD_COLOURS, RED, TEMPLATE


def _tidy(figure: go.Figure, *, free_y: bool) -> go.Figure:
    figure.for_each_annotation(lambda note: note.update(text=note.text.replace("=", ": ").removeprefix("panel: ")))
    figure.update_layout(legend={"title": None, "y": 1.08, "itemsizing": "constant"}, margin={"t": 80})
    return figure.update_yaxes(matches=None, showticklabels=True, exponentformat="e") if free_y else figure


def lines(table: pd.DataFrame, x: str, y: str, panel: str, *, colour: str = "method", **options: Any) -> go.Figure:
    """A panel for each value of a column. Rows whose method is "quotes" are drawn as dots."""
    columns = options.pop("columns", 3)
    options = {
        "color": colour if colour in table else None,
        "color_discrete_map": METHOD_COLOURS | {"quotes": INK},
        "color_discrete_sequence": px.colors.sample_colorscale("Viridis", 9) if colour in table else [BLUE],
        "height": 110 + 270 * -(-table[panel].nunique() // columns),
        "facet_col_wrap": columns,
        "facet_col_spacing": 0.07,
        "render_mode": "svg",
    } | options
    figure = px.line(table, x=x, y=y, facet_col=panel, template=TEMPLATE, **options).update_traces(line={"width": 1.5})
    figure.update_traces(mode="markers", marker={"size": 4}, selector={"name": "quotes"})
    return _tidy(figure.update_traces(line={"dash": "dot", "width": 2.5}, selector={"name": "truth"}), free_y=True)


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
    return _tidy(figure.update_xaxes(matches=None, title=None), free_y=True)


def surfaces(grid: pd.DataFrame, quotes: pd.DataFrame) -> go.Figure:
    """One panel a method. Both tables have strike, expiry and vol."""
    methods = list(grid.method.unique())
    rows = -(-len(methods) // 3)
    figure = make_subplots(
        rows,
        3,
        specs=[[{"type": "scene"}] * 3] * rows,
        subplot_titles=methods,
        horizontal_spacing=0,
        vertical_spacing=0.04,
    )
    dots = go.Scatter3d(
        x=quotes.strike,
        y=quotes.expiry,
        z=quotes.vol,
        mode="markers",
        marker={"size": 1.3, "color": INK},
        showlegend=False,
    )
    for n, method in enumerate(methods):
        sheet = grid[grid.method == method].pivot(index="expiry", columns="strike", values="vol")
        traces = [
            go.Surface(x=sheet.columns, y=sheet.index, z=sheet.to_numpy(), colorscale="Viridis", showscale=False),
            dots,
        ]
        figure.add_traces(traces, rows=n // 3 + 1, cols=n % 3 + 1)
    titles = {
        f"{axis}axis": {"title": name, "nticks": 4}
        for axis, name in zip("xyz", ("strike", "expiry", "vol"), strict=True)
    }
    figure.update_scenes(**titles, camera={"eye": {"x": 1.7, "y": -1.7, "z": 0.9}}, aspectmode="cube")
    return figure.update_layout(
        template=TEMPLATE, height=400 * rows, font={"size": 11}, margin={"l": 0, "r": 0, "t": 30, "b": 0}
    )
