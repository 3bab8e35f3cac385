"""The look that all figures share."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from volweave.numerics.arrays import Floats
from volweave.report.scales import PRICE_DIGITS, VOL_DIGITS, rounded, tenor

type Trace = dict[str, Any]

INK, BLUE, ORANGE, RED, GREY, GREEN = "#1c2733", "#1f62b5", "#e08a1e", "#c8372d", "#7d8996", "#2a8a57"
PURPLE = "#8a5fbf"
BAND, ORANGE_BAND, GREY_BAND = "rgba(31, 98, 181, 0.16)", "rgba(224, 138, 30, 0.18)", "rgba(125, 137, 150, 0.2)"
METHOD_COLOURS = {
    "mtgp": BLUE,
    "paper": RED,
    "sabr": ORANGE,
    "gp": GREEN,
    "ssvi": PURPLE,
    "spline": "#23a6b3",
    "nn": GREY,
    "truth": INK,
}

PANEL_GAP = 0.05  # of a figure's height
VOL_AXIS = {"title": "Implied vol", "ticksuffix": "%"}
STRIKE_AXIS = {"title": "Strike", "tickformat": ",.8~g", "zeroline": False}

_AXIS = {
    "gridcolor": "#e8ecf0",
    "zerolinecolor": "#b9c2cb",
    "linecolor": "#b9c2cb",
    "automargin": True,
    "title": {"standoff": 8},
}
# Plotly's toolbar offers to upload a chart's data. This goes in the layout itself, so that it outlasts a new template.
TOOLBAR = {
    "remove": ["sendChartToCloud", "sendDataToCloud"],
    "bgcolor": "rgba(0,0,0,0)",
    "color": "#aab",
    "activecolor": INK,
}
# The top margin is the toolbar's. The legend is at the foot, where it can wrap without covering anything.
TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "margin": {"l": 50, "r": 12, "t": 30, "b": 45},
        "legend": {
            "orientation": "h",
            "x": 0,
            "xref": "container",
            "y": 0,
            "yref": "container",
            "yanchor": "bottom",
            "tracegroupgap": 0,
        },
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": "rgba(255, 255, 255, 0.9)",
            "bordercolor": GREY,
            "font": {"color": INK},
            "align": "left",
        },
    }
)
_TENORS = {"1h": 1 / 8760, "6h": 1 / 1460, "1d": 1 / 365, "3d": 3 / 365, "1w": 7 / 365, "2w": 14 / 365, "1m": 1 / 12}
_TENORS |= {"3m": 0.25, "6m": 0.5, "1y": 1, "2y": 2, "5y": 5, "10y": 10, "30y": 30}


def figure(traces: list[Any], height: int = 420, **layout: Any) -> go.Figure:
    return go.Figure(traces, go.Layout(template=TEMPLATE, modebar=TOOLBAR, height=height, **layout))


def stacked(*panels: tuple[dict[str, Any], float], xaxis: dict[str, Any]) -> dict[str, Any]:
    """The layout of panels over one axis of time. Each is a y axis and its relative height, from the top."""
    layout, top, total = {}, 1.0, sum(height for _, height in panels)
    for n, (axis, height) in enumerate(panels, 1):
        bottom = max(top - height / total * (1 - PANEL_GAP * (len(panels) - 1)), 0)
        layout[f"yaxis{n if n > 1 else ''}"] = axis | {"domain": [bottom, top]}
        top = bottom - PANEL_GAP
    return layout | {"xaxis": xaxis | {"anchor": f"y{len(panels)}"}}


def time_axis(times: Floats) -> dict[str, Any]:
    ticks = {name: years for name, years in _TENORS.items() if times[0] / 1.05 < years < times[-1] * 1.05}
    ticks = ticks if len(ticks) > 3 else {tenor(years): years for years in np.geomspace(times[0], times[-1], 5)}
    return {"title": "Expiry", "type": "log", "tickvals": list(ticks.values()), "ticktext": list(ticks)}


def line(name: str, colour: str, width: float = 2, dash: str = "solid", **more: Any) -> Trace:
    style = {"color": colour, "width": width, "dash": dash}
    return {"name": name, "mode": "lines", "line": style, "hoverinfo": "skip", **more}


def markers(name: str, colour: str, size: float, symbol: str = "circle", **more: Any) -> Trace:
    style = {"color": colour, "size": size, "symbol": symbol, "line": {"width": 1.5 * ("open" in symbol)}}
    return {"name": name, "mode": "markers", "marker": style, "hoverinfo": "skip", **more}


def shading(name: str, colour: str = BAND, **more: Any) -> Trace:
    return line(name, colour, 0, fill="toself", fillcolor=colour, **more)


def hovering(template: str = "%{text}") -> Trace:
    return {"hoverinfo": "all", "hovertemplate": f"{template}<extra></extra>"}


def points(x: ArrayLike, y: ArrayLike, digits: int = VOL_DIGITS) -> Trace:
    return {"x": rounded(x, PRICE_DIGITS), "y": rounded(y, digits)}


def between(x: Floats, low: Floats, high: Floats, digits: int = VOL_DIGITS) -> Trace:
    """The outline that `shading` fills."""
    return points(np.r_[x, x[::-1]], np.r_[high, low[::-1]], digits)


def bars(x: ArrayLike, low: ArrayLike, high: ArrayLike) -> Trace:
    """Upright strokes, as one line with gaps. There is none where an end is missing."""
    ends = np.column_stack([x, low, high])
    ends = ends[np.isfinite(ends).all(axis=1)]
    return points(np.repeat(ends[:, 0], 3), np.c_[ends[:, 1:], np.full(len(ends), np.nan)].ravel())


def solid(traces: list[Any], xaxis: dict[str, Any], yaxis: dict[str, Any], height: int) -> go.Figure:
    """Vol in three dimensions. The first trace is the sheet. Perspective leaves room for every other tick."""
    traces[0].update(colorscale="Viridis", showscale=False)
    camera = {"eye": {"x": 1.35, "y": -1.7, "z": 0.7}, "center": {"z": -0.15}}
    xaxis, yaxis = (
        axis | {key: axis[key][::2] for key in ("tickvals", "ticktext") if key in axis} for axis in (xaxis, yaxis)
    )
    scene = {
        "xaxis": xaxis,
        "yaxis": yaxis,
        "zaxis": VOL_AXIS | {"nticks": 6},
        "aspectratio": {"x": 1.2, "y": 1.2, "z": 0.7},
    }
    return figure(traces, height, scene=scene | {"camera": camera}, margin={"l": 0, "r": 0, "t": 0, "b": 0})
