"""The look that all figures share."""

from typing import Any

import plotly.graph_objects as go

INK, BLUE, ORANGE, RED, GREY, GREEN = "#1c2733", "#1f62b5", "#e08a1e", "#c8372d", "#7d8996", "#2a8a57"
BAND = "rgba(31, 98, 181, 0.16)"
METHOD_COLOURS = {
    "mtgp": BLUE,
    "paper": RED,
    "sabr": ORANGE,
    "gp": GREEN,
    "ssvi": "#8a5fbf",
    "spline": "#23a6b3",
    "nn": GREY,
    "truth": INK,
}

_AXIS = {
    "gridcolor": "#e8ecf0",
    "zerolinecolor": "#b9c2cb",
    "linecolor": "#b9c2cb",
    "automargin": True,
    "title": {"standoff": 8},
}
# Plotly's toolbar offers to upload a chart's data. This goes in the layout itself, so that it outlasts a new template.
# It is transparent, as it overlaps the legend.
TOOLBAR = {"remove": ["sendChartToCloud", "sendDataToCloud"], "bgcolor": "rgba(0,0,0,0)", "color": "#aab"}
TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "margin": {"l": 60, "r": 20, "t": 50, "b": 50},
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1.02, "yanchor": "bottom"},
        "hovermode": "closest",
    }
)


def figure(traces: list[Any], height: int = 420, **layout: Any) -> go.Figure:
    return go.Figure(traces, go.Layout(template=TEMPLATE, modebar=TOOLBAR, height=height, **layout))


def with_menu(views: dict[str, list[dict[str, Any]]], styles: list[dict[str, Any]], **layout: Any) -> go.Figure:
    """One figure whose traces keep their styles and swap their data. It opens a third of the way down the menu."""
    shown = len(views) // 3
    result = figure([style | data for style, data in zip(styles, list(views.values())[shown], strict=True)], **layout)
    buttons = [
        {"label": label, "method": "restyle", "args": [{key: [data[key] for data in view] for key in view[0]}]}
        for label, view in views.items()
    ]
    menu = {"buttons": buttons, "active": shown, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
    return result.update_layout(updatemenus=[menu] if len(views) > 1 else [])
