"""The whole surface by delta and expiry: its vol, its local vol and its band."""

from itertools import pairwise

import numpy as np
import plotly.graph_objects as go
from plotly.colors import sequential

from volweave.numerics.arrays import Floats
from volweave.report import style
from volweave.report.scales import Z95, at_deltas, day_labels, rounded, strike_at, time_span
from volweave.surface.data import SurfaceData
from volweave.surface.local_vol import mean_local_vol
from volweave.surface.total_variance import on_grid

# From the far put wing to the far call wing, as call deltas.
DELTAS = {"1P": 0.99, "5P": 0.95, "10P": 0.9, "25P": 0.75, "50": 0.5, "25C": 0.25, "10C": 0.1, "5C": 0.05, "1C": 0.01}
DELTA_AXIS = {"title": "Delta", "tickvals": list(range(len(DELTAS))), "ticktext": list(DELTAS), "zeroline": False}
WEEK = 7 / 365
WEEKLY_FROM = 2 * WEEK

# Rows run smoothly through the labelled deltas.
_PLACES, _MARKS = np.linspace(0, len(DELTAS) - 1, 33), np.array(list(DELTAS.values()))
_DELTAS = 1 / (1 + np.exp(-np.interp(_PLACES, np.arange(len(_MARKS)), np.log(_MARKS / (1 - _MARKS)))))
_DELTA_NAMES = [f"{100 * min(d, 1 - d):.2g}-delta {'put' if d > 0.501 else 'call'}" for d in _DELTAS]


def _places(surface: SurfaceData, k: Floats, times: Floats, dates: list[str]) -> list[list[str]]:
    """For each time and delta, the start of a hover."""
    strikes = on_grid(lambda k, years: strike_at(surface, k, years), k, times)
    return [
        [f"{date}<br>Strike {strike:,.6g}, {name}" for strike, name in zip(row, _DELTA_NAMES, strict=True)]
        for date, row in zip(dates, strikes, strict=True)
    ]


def _colour_scale(colours: list[str], low: float, high: float) -> list[tuple[float, str]]:
    """Even in the logarithm, so that a spike neither hides the rest nor needs to be cut off."""
    stops = np.geomspace(max(low, high / 100), high, len(colours))
    return list(zip([0.0, *((stops[1:-1] - low) / (high - low)).tolist(), 1.0], colours, strict=True))


def _heat_map(
    x: Floats, values: Floats, places: list[list[str]], name: str, unit: str, colours: list[str]
) -> go.Figure:
    """`x` has the time of each row of values, or the edges between them."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    low, high = 0.999 * low, 1.001 * high + 1e-9
    heat = go.Heatmap(
        x=rounded(x, 8),
        y=_PLACES.tolist(),
        z=[rounded(row, 4) for row in values.T],
        text=np.transpose(places).tolist(),
        colorscale=_colour_scale(colours, low, high),
        zmin=low,
        zmax=high,
        colorbar={"title": {"text": f"{name}, {unit.strip()}", "side": "right"}, "thickness": 14},
        hoverongaps=False,
        **style.hovering(f"%{{text}}<br><b>{name} %{{z:.3~g}}{unit}</b>"),
    )
    return style.figure([heat], xaxis=style.time_axis(x), yaxis=DELTA_AXIS)


def _cell_edges(surface: SurfaceData) -> Floats:
    """No early cell spans an expiry. Later ones are whole weeks, so that weekends do not stripe the picture."""
    quoted = surface.coverage.expiries
    edges = np.geomspace(quoted[0] / 2, time_span(surface, 2)[-1], 70)
    if surface.timeline.as_of is not None:
        edges = np.where(edges > WEEKLY_FROM, np.round(edges / WEEK) * WEEK, edges)
    early = quoted[quoted <= WEEKLY_FROM]
    is_apart = (np.abs(np.log(np.divide.outer(edges, early))) > 0.01).all(axis=1)
    return np.union1d(edges[is_apart], early)


def local_vol(surface: SurfaceData) -> go.Figure:
    """Each cell is the mean over its own width, and no more."""
    edges = _cell_edges(surface)
    times = (edges[:-1] + edges[1:]) / 2
    k = at_deltas(surface, _DELTAS, times)
    values = 100 * mean_local_vol(surface.variance, k, times, edges[:-1], edges[1:])
    dates = [f"{start} to {end}" for start, end in pairwise(day_labels(surface, edges))]
    return _heat_map(edges, values, _places(surface, k, times, dates), "Local vol", "%", sequential.Viridis)


def uncertainty(surface: SurfaceData) -> go.Figure:
    times = np.union1d(time_span(surface, 70).round(8), surface.coverage.expiries.round(8))
    k = at_deltas(surface, _DELTAS, times)
    values = 100 * Z95 * on_grid(surface.vol, k, times) * on_grid(surface.band, k, times)
    places = _places(surface, k, times, day_labels(surface, times))
    return _heat_map(times, values, places, "Half the 95% band", " vol points", sequential.OrRd)


def sheet(surface: SurfaceData) -> go.Figure:
    times = time_span(surface, 50)
    k = at_deltas(surface, _DELTAS, times)
    vols, places = 100 * on_grid(surface.vol, k, times), _places(surface, k, times, day_labels(surface, times))
    texts = [
        [f"{place}<br>Implied vol {vol:.2f}%" for place, vol in zip(*rows, strict=True)]
        for rows in zip(places, vols, strict=True)
    ]
    # Plotly would turn each row of a nested list into one string.
    trace = go.Surface(
        x=_PLACES.tolist(),
        y=rounded(times),
        z=[rounded(row) for row in vols],
        text=np.array(texts, dtype=object),
        hoverinfo="text",
    )
    return style.solid([trace], DELTA_AXIS, style.time_axis(times), 560)
