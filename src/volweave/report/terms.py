"""Curves through time: the term structure with its events, and the forward with its dividends and borrow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from volweave.numerics.arrays import Floats
from volweave.report import style
from volweave.report.inferred import GIVEN_STD, carry_table, has_given_foreign_rate
from volweave.report.scales import (
    PRICE_DIGITS,
    Z95,
    day_labels,
    expiry_labels,
    padded,
    price_decimals,
    rounded,
    smile_terms,
    time_span,
    vol_and_band,
)
from volweave.report.style import BLUE, GREEN, INK, ORANGE, PURPLE, Trace, between, hovering, line, markers, points
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Dividend, Event

SETTLED = 1 / 12  # years; before it, a rate's band is so wide that it would flatten the rest


def _windows(
    surface: SurfaceData, items: Sequence[Dividend | Event], name: str, sizes: Floats, stds: Floats, unit: str
) -> Trace:
    """Each item in the third panel: across, the window of its date, and upright, the 95% band of its size."""
    first, last = np.array([(item.earliest, item.latest) for item in items]).T
    texts = []
    for item, start, end, size, std in zip(
        items, day_labels(surface, first), day_labels(surface, last), sizes, stds, strict=True
    ):
        when = end if start == end else f"{start} to {end}"
        band = f" ± {Z95 * std:.2g}{unit}" if std > 0 else ""
        texts.append(f"<b>{when}</b><br>{name} {size:.3g}{unit}{band}, {'declared' if item.declared else 'inferred'}")
    stroke = {"color": PURPLE, "thickness": 1.3, "width": 3}
    errors = {"error_x": stroke | {"array": rounded((last - first) / 2)}}
    errors["error_y"] = stroke | {"array": rounded(Z95 * stds)}
    return markers(name, PURPLE, 7, yaxis="y3", text=texts) | points((first + last) / 2, sizes) | errors | hovering()


def _event_traces(surface: SurfaceData, events: list[Event], start: float, heights: list[float]) -> list[Trace]:
    moves, stds = 100 * np.array([(event.move, event.move_std or 0) for event in events]).T
    corners = [(max(one.earliest, min(start, one.latest / 2)), one.latest) for one in events]
    x = [time for first, last in corners for time in (first, first, last, last, first, np.nan)]
    y = [*heights, *heights[::-1], heights[0], np.nan] * len(events)
    shade = style.shading("Window of an event", "rgba(138, 95, 191, 0.14)") | points(x, y)
    shade["line"] = {"color": "rgba(138, 95, 191, 0.35)", "width": 1}  # all that shows of a declared date
    return [shade, _windows(surface, events, "Implied move", moves, stds, "%")]


def term_structure(surface: SurfaceData) -> go.Figure:
    quoted = surface.coverage.expiries
    times = np.union1d(time_span(surface, 240), quoted)
    table, is_quoted = smile_terms(surface, times), np.isin(times, quoted)
    atm, low, high = vol_and_band(surface, np.zeros(len(times)), times)
    dates = np.where(is_quoted, expiry_labels(surface, times), day_labels(surface, times))
    texts = [
        f"<b>{date}</b><br>At the forward, {forward:,.6g}: {vol:.2f}%<br>95% band {bottom:.2f} to {top:.2f}%"
        for date, forward, vol, bottom, top in zip(dates, surface.forward(times), atm, low, high, strict=True)
    ]
    traces = [
        style.shading("95% band") | between(times, low, high),
        line("At the forward", BLUE, text=texts) | points(times, atm) | hovering(),
        markers("Quoted expiry", INK, 5, text=np.array(texts)[is_quoted]) | points(quoted, atm[is_quoted]) | hovering(),
    ]
    for column, colour in (("risk_reversal", ORANGE), ("butterfly", GREEN)):
        name = f"25-delta {column.replace('_', ' ')}"
        hover = hovering(f"<b>%{{text}}</b><br>{name}: %{{y:.2f}} vol points")
        traces.append(line(name, colour, yaxis="y2", text=dates) | points(times, table[column]) | hover)
    heights = padded(low, high, least=0.1)
    panels: list[tuple[dict[str, Any], float]] = [
        (style.VOL_AXIS | {"range": heights}, 5),
        ({"title": "Vol points"}, 3),
    ]
    if events := [event for event in surface.events if event.latest > 0 and event.earliest <= times[-1]]:
        traces += _event_traces(surface, events, times[0], heights)
        panels.append(({"title": "Move", "ticksuffix": "%", "rangemode": "tozero"}, 2))
    shown = np.r_[times, [(event.earliest + event.latest) / 2 for event in events]]
    xaxis = style.time_axis(times) | {"range": padded(np.log10(shown), share=0.02)}
    return style.figure(traces, 300 + 110 * len(panels), **style.stacked(*panels, xaxis=xaxis))


def _borrow_std(surface: SurfaceData, years: Floats) -> Floats:
    """The borrow is what is left of ln(D F / S) after the cash dividends, whose amounts are taken to err together."""
    if surface.carry_errors is None:
        return np.full(len(years), np.nan)
    if has_given_foreign_rate(surface):
        return np.zeros(len(years))
    of_forward, of_discount = surface.carry_errors.at(years)
    of_curves = np.linalg.norm(of_forward + of_discount - surface.carry_errors.at(np.zeros(1))[0], axis=1)
    of_dividends = sum((one.latest <= years) * one.amount_std for one in surface.dividends) / surface.curves.spot
    return np.hypot(of_curves, of_dividends) / years


def _forward_traces(surface: SurfaceData, quoted: Floats) -> list[Trace]:
    knots = surface.curves.times
    times = np.unique(np.r_[np.linspace(0, quoted[-1], 120), quoted, knots[knots < quoted[-1]]])
    forward, half = surface.forward(times), np.zeros(len(times))
    if (errors := surface.carry_errors) is not None:
        level = surface.curves.forward(times)
        variance = (errors.at(times)[0] ** 2).sum(axis=1) + errors.unshared_variance(times, surface.dividends, level)
        half = np.where(variance > GIVEN_STD**2, Z95 * level * np.sqrt(variance), 0.0)
    is_quoted, decimals = np.isin(times, quoted), price_decimals(forward)
    dates = np.where(is_quoted, expiry_labels(surface, times), day_labels(surface, times))
    errors_shown = [f" ± {width:.2g}" if width else "" for width in half]
    rows = zip(dates, forward, errors_shown, strict=True)
    texts = np.array([f"<b>{date}</b><br>Forward {value:,.{decimals}f}{error}" for date, value, error in rows])
    band = between(times, forward - half, forward + half, PRICE_DIGITS)
    return [
        style.shading("95% band", showlegend=bool(half.any())) | band,
        line("Forward", BLUE, text=texts) | points(times, forward, PRICE_DIGITS) | hovering(),
        markers("Quoted expiry", INK, 5, text=texts[is_quoted])
        | points(quoted, forward[is_quoted], PRICE_DIGITS)
        | hovering(),
    ]


def _rate_traces(surface: SurfaceData) -> tuple[list[Trace], list[float]]:
    """The rate and the borrow to each expiry, and a range for them."""
    table, quoted = carry_table(surface), surface.coverage.expiries
    curves = [("Rate", table.rate, table.rate_std, GREEN, "rgba(42, 138, 87, 0.16)")]
    if table.borrow.notna().any():
        curves.append(("Borrow and yield", table.borrow, _borrow_std(surface, quoted), ORANGE, style.ORANGE_BAND))
    is_settled = quoted >= min(SETTLED, quoted[-1])
    traces, shown = [], []
    for name, values, stds, colour, shade in curves:
        rate, half = np.round(100 * np.asarray(values), 6) + 0.0, 100 * Z95 * np.nan_to_num(stds)
        texts = [
            f"<b>{date}</b><br>{name} {value:.2f}%" + (f" ± {band:.2f}%" if band >= 0.005 else "") + " a year"
            for date, value, band in zip(expiry_labels(surface, quoted), rate, half, strict=True)
        ]
        curve = line(name, colour, 1.5, yaxis="y2", text=texts) | {"mode": "lines+markers", "marker": {"size": 4}}
        traces += [
            style.shading(f"Band of {name.lower()}", shade, yaxis="y2", showlegend=False)
            | between(quoted, rate - half, rate + half),
            curve | points(quoted, rate) | hovering(),
        ]
        shown += [rate, (rate - half)[is_settled], (rate + half)[is_settled]]
    return traces, padded(*shown, least=0.25)


def forward_curve(surface: SurfaceData) -> go.Figure:
    quoted = surface.coverage.expiries
    forwards = _forward_traces(surface, quoted)
    rates, heights = _rate_traces(surface)
    traces = forwards + rates
    levels = padded(np.array(forwards[0]["y"], dtype=float), least=1e-4 * surface.curves.spot)
    panels: list[tuple[dict[str, Any], float]] = [
        ({"title": "Forward", "tickformat": ",.8~g", "range": levels}, 4),
        ({"title": "Annual rate", "ticksuffix": "%", "range": heights}, 3),
    ]
    if dividends := [dividend for dividend in surface.dividends if dividend.earliest <= quoted[-1]]:
        amounts, stds = np.array([(one.amount, one.amount_std) for one in dividends]).T
        traces.append(_windows(surface, dividends, "Cash dividend", amounts, stds, ""))
        panels.append(({"title": "Dividend", "rangemode": "tozero"}, 2))
    xaxis = {"title": "Years to expiry", "range": padded([0], quoted, share=0.03), "zeroline": False}
    return style.figure(traces, 270 + 110 * len(panels), **style.stacked(*panels, xaxis=xaxis))
