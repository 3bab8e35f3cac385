"""The figures of one surface."""

from dataclasses import replace
from typing import Any

import numpy as np
import plotly.graph_objects as go

from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.quotes.ledger import STALE, Reason
from volweave.report import tables
from volweave.report.style import BAND, BLUE, GREEN, GREY, INK, ORANGE, RED, figure, with_menu
from volweave.surface.delta import moneyness_at_delta
from volweave.surface.distribution import log_density
from volweave.surface.local_vol import mean_local_vol
from volweave.surface.total_variance import on_grid

Z95 = 1.96
VOL_AXIS = {"title": "Implied vol", "ticksuffix": "%"}
# Columns of the maps, from the far put wing to the far call wing, as call deltas.
MAP_DELTAS = {
    "1P": 0.99,
    "5P": 0.95,
    "10P": 0.9,
    "25P": 0.75,
    "50": 0.5,
    "25C": 0.25,
    "10C": 0.1,
    "5C": 0.05,
    "1C": 0.01,
}


def _rounded(values: Floats) -> list[float | None]:
    """Six digits keep the page small."""
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.tolist()]


def _xy(x: Floats, y: Floats) -> dict[str, Any]:
    return {"x": _rounded(x), "y": _rounded(y)}


def _tenor(years: float) -> str:
    return f"{years * 8760:.0f}h" if years < 1 / 365 else f"{years * 365:.0f}d" if years < 1 else f"{years:.1f}y"


def _labels(fit: Fit, times: Floats) -> list[str]:
    return [fit.surface.timeline.label(t) + f" ({_tenor(t)})" * (fit.surface.timeline.as_of is not None) for t in times]


def _time_axis(times: Floats) -> dict[str, Any]:
    ticks = {"1h": 1 / 8760, "6h": 1 / 1460, "1d": 1 / 365, "3d": 3 / 365, "1w": 7 / 365, "2w": 14 / 365, "1m": 1 / 12}
    ticks |= {"2m": 1 / 6, "3m": 0.25, "6m": 0.5, "1y": 1, "2y": 2, "5y": 5, "10y": 10, "30y": 30}
    if times[-1] < 4 * times[0]:
        ticks = {_tenor(t): t for t in np.geomspace(times[0], times[-1], 4)}
    return {"title": "Expiry", "type": "log", "tickvals": list(ticks.values()), "ticktext": list(ticks)}


def _span(fit: Fit, count: int) -> Floats:
    first, last = fit.surface.coverage.expiries[[0, -1]]
    return np.geomspace(first, last, count) if last > first else np.geomspace(first / 2, last * 1.5, count)


def _at_deltas(fit: Fit, deltas: Floats, times: Floats) -> Floats:
    return on_grid(lambda delta, years: moneyness_at_delta(fit.surface.variance, delta, years), deltas, times)


def _smile_view(fit: Fit, years: float) -> list[dict[str, Any]]:
    at = np.array([years])
    quoted, wings = np.ravel(fit.surface.coverage.at(at)), _at_deltas(fit, np.array([0.97, 0.03]), at)[0]
    low, high = min(quoted[0], wings[0]), max(quoted[1], wings[1])
    core, pad = (wings[1] - wings[0]) / 3, 0.04 * (high - low)
    k = core * np.sinh(np.linspace(np.arcsinh((low - pad) / core), np.arcsinh((high + pad) / core), 110))
    times, forward = np.full(len(k), years), fit.surface.curves.forward(at)[0]
    shown = fit.surface.quoting.undisplaced
    strikes, vol, width = (
        shown(forward * np.exp(k)),
        100 * fit.surface.vol(k, times),
        np.exp(Z95 * fit.surface.band(k, times)),
    )
    source = _xy(strikes, 100 * fit.sabr_vol(k, times)) if fit.sabr_vol else _xy(k[:0], k[:0])
    curves = [_xy(np.r_[strikes, strikes[::-1]], np.r_[vol * width, (vol / width)[::-1]]), source, _xy(strikes, vol)]
    if fit.market is None:
        return curves
    quotes, vols, ledger = fit.market.chain.table, fit.market.vols, fit.market.ledger
    quotes = replace(quotes, strike=shown(quotes.strike))
    is_shown = (np.abs(quotes.expiry - years) < 1e-9) & (quotes.strike >= strikes[0]) & (quotes.strike <= strikes[-1])
    quotes = replace(quotes, bid_vol=vols.bid, vol=vols.mid, ask_vol=vols.ask)
    used, bounds, out = (
        quotes.take(is_shown & ledger.has(*why)) for why in ([Reason.FITTED], [Reason.UPPER_BOUND], STALE)
    )
    bounds = bounds.take(100 * bounds.ask_vol < 1.3 * vol.max())
    miss = fit.surface.vol(np.log((used.strike + fit.surface.quoting.displacement) / forward), used.expiry) - used.vol
    half = np.where(used.ask_vol > used.bid_vol, (used.ask_vol - used.bid_vol) / 2, np.nan)
    bars = np.column_stack([used.bid_vol, used.ask_vol, np.full(len(used), np.nan)]).ravel()
    return [
        *curves,
        _xy(np.repeat(used.strike, 3), 100 * bars),
        _xy(used.strike, 100 * used.vol),
        _xy(bounds.strike, 100 * bounds.ask_vol),
        _xy(out.strike, 100 * np.where(np.isnan(out.vol), np.fmax(out.bid_vol, out.ask_vol), out.vol)),
        _xy(used.strike, miss / half if has_spreads(fit) else 100 * miss),
    ]


def has_spreads(fit: Fit) -> bool:
    return fit.diagnostics.inside_bid_ask is not None


def _residual_axis(fit: Fit) -> str:
    return "Fit - mid, half-spreads" if has_spreads(fit) else "Fit - quote, vol points"


def _spread_shading(fit: Fit, axis: str) -> list[dict[str, Any]]:
    shape = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "yref": axis, "y0": -1, "y1": 1, "layer": "below"}
    return [shape | {"fillcolor": "rgba(42, 138, 87, 0.09)", "line": {"width": 0}}] * has_spreads(fit)


def smiles(fit: Fit, *expiries: float) -> go.Figure:
    times = np.array(expiries) if expiries else fit.surface.coverage.expiries
    views = {label: _smile_view(fit, years) for label, years in zip(_labels(fit, times), times, strict=True)}
    styles: list[dict[str, Any]] = [
        {
            "name": "95% band",
            "mode": "lines",
            "fill": "toself",
            "fillcolor": BAND,
            "line": {"width": 0},
            "hoverinfo": "skip",
        },
        {"name": "SABR source", "mode": "lines", "line": {"color": ORANGE, "dash": "dash", "width": 1.3}},
        {"name": "Fit", "mode": "lines", "line": {"color": BLUE, "width": 2}},
        {"name": "Bid-ask", "mode": "lines", "line": {"color": INK, "width": 1.3}},
        {"name": "Mid", "mode": "markers", "marker": {"color": INK, "size": 3.5}},
        {"name": "Ask only", "mode": "markers", "marker": {"color": GREY, "size": 7, "symbol": "triangle-down-open"}},
        {"name": "Set aside", "mode": "markers", "marker": {"color": RED, "size": 9, "symbol": "x"}},
        {
            "name": "Residual",
            "mode": "markers",
            "marker": {"color": BLUE, "size": 4},
            "yaxis": "y2",
            "showlegend": False,
        },
    ]
    if fit.market is None:
        return with_menu(views, styles[:3], xaxis={"title": "Strike"}, yaxis=VOL_AXIS)
    axes = {"yaxis": VOL_AXIS | {"domain": [0.3, 1]}, "yaxis2": {"title": _residual_axis(fit), "domain": [0, 0.25]}}
    xaxis = {"title": "Strike", "anchor": "y2", "tickformat": ",~g"}
    return with_menu(views, styles, height=620, xaxis=xaxis, shapes=_spread_shading(fit, "y2"), **axes)


def density(fit: Fit, *expiries: float) -> go.Figure:
    times, views = np.array(expiries) if expiries else fit.surface.coverage.expiries, {}
    for label, years, ends in zip(
        _labels(fit, times), times, _at_deltas(fit, np.array([0.995, 0.004]), times), strict=True
    ):
        k, at = np.log(np.linspace(np.exp(ends[0]), np.exp(ends[1]), 200)), np.full(200, years)
        strikes, s = fit.surface.curves.forward(at) * np.exp(k), np.sqrt(fit.surface.variance(0 * k, at))
        lognormal = np.exp(-((k / s + s / 2) ** 2) / 2) / (s * np.sqrt(2 * np.pi))
        views[label] = [
            _xy(fit.surface.strike(k, at), values / strikes)
            for values in (lognormal, log_density(fit.surface.variance, k, at))
        ]
    styles: list[dict[str, Any]] = [
        {"name": "Lognormal at the ATM vol", "mode": "lines", "line": {"color": GREY, "dash": "dash", "width": 1.3}},
        {
            "name": "Risk-neutral density",
            "mode": "lines",
            "line": {"color": BLUE},
            "fill": "tozeroy",
            "fillcolor": BAND,
        },
    ]
    yaxis = {"title": "Density, per unit of price", "exponentformat": "e", "rangemode": "tozero"}
    return with_menu(views, styles, xaxis={"title": "Underlying at expiry", "tickformat": ",~g"}, yaxis=yaxis)


def residuals(fit: Fit) -> go.Figure:
    quotes = tables.quote_table(fit)
    quotes = quotes[quotes.reason == Reason.FITTED.text]
    half = (quotes.ask_vol - quotes.bid_vol).where(quotes.ask_vol > quotes.bid_vol) / 2 if has_spreads(fit) else 0.01
    quotes = quotes.assign(miss=(quotes.fitted_vol - quotes.vol) / half).dropna(subset="miss")
    times, slot = np.unique(quotes.expiry, return_inverse=True)
    labels, by_expiry = np.array(_labels(fit, times)), quotes.groupby("expiry").miss
    box = {
        name: by_expiry.quantile(q).tolist()
        for name, q in zip(
            ("lowerfence", "q1", "median", "q3", "upperfence"), (0.05, 0.25, 0.5, 0.75, 0.95), strict=True
        )
    }
    is_out = (quotes.miss.abs() > 1).to_numpy() & has_spreads(fit)
    traces = [
        go.Box(x=labels, **box, name="5th to 95th percentile", line={"color": BLUE, "width": 1.2}, fillcolor=BAND),
        go.Scatter(
            x=labels[slot[is_out]],
            y=quotes.miss[is_out].clip(-4, 4).tolist(),
            text=quotes.strike[is_out].tolist(),
            mode="markers",
            name="Outside bid-ask (clipped at 4)",
            marker={"color": RED, "size": 5},
            hovertemplate="strike %{text}: %{y:.2f}",
        ),
    ]
    xaxis = {"type": "category", "nticks": 16}
    return figure(
        traces,
        xaxis=xaxis,
        yaxis={"title": _residual_axis(fit)},
        shapes=_spread_shading(fit, "y"),
        showlegend=True,
    )


def term_structure(fit: Fit) -> go.Figure:
    quoted = fit.surface.coverage.expiries
    times = np.union1d(_span(fit, 240), quoted)
    table, zero = tables.term_structure(fit.surface, times, 0.25) * 100, np.zeros(len(times))
    atm, width = table.atm.to_numpy(), np.exp(Z95 * fit.surface.band(zero, times))
    hover = {"hovertemplate": "%{x:.3f}y: %{y:.2f}%"}
    traces = [
        go.Scatter(
            _xy(np.r_[times, times[::-1]], np.r_[atm * width, (atm / width)[::-1]]),
            name="95% band",
            mode="lines",
            fill="toself",
            fillcolor=BAND,
            line={"width": 0},
            hoverinfo="skip",
        ),
        go.Scatter(_xy(times, atm), name="At the forward", mode="lines", line={"color": BLUE}, **hover),
        go.Scatter(
            _xy(quoted, atm[np.isin(times, quoted)]),
            name="Quoted expiry",
            mode="markers",
            marker={"color": INK, "size": 5},
            **hover,
        ),
        go.Scatter(
            _xy(times, table.risk_reversal.to_numpy()),
            name="25-delta risk reversal",
            mode="lines",
            line={"color": ORANGE},
            yaxis="y2",
            **hover,
        ),
        go.Scatter(
            _xy(times, table.butterfly.to_numpy()),
            name="25-delta butterfly",
            mode="lines",
            line={"color": GREEN},
            yaxis="y2",
            **hover,
        ),
    ]
    axes = {"yaxis": VOL_AXIS | {"domain": [0.42, 1]}, "yaxis2": {"title": "Vol points", "domain": [0, 0.36]}}
    return figure(traces, 500, xaxis=_time_axis(times) | {"anchor": "y2"}, **axes)


def _map_grid(fit: Fit, times: Floats) -> tuple[Floats, Floats, dict[str, Any]]:
    """Columns that run smoothly through the labelled deltas: their places, their k at each time, and their axis."""
    places, marks = np.linspace(0, len(MAP_DELTAS) - 1, 41), np.array(list(MAP_DELTAS.values()))
    deltas = 1 / (1 + np.exp(-np.interp(places, np.arange(len(marks)), np.log(marks / (1 - marks)))))
    axis = {"title": "Delta", "tickvals": list(range(len(marks))), "ticktext": list(MAP_DELTAS)}
    return places, _at_deltas(fit, deltas, times), axis


def _heat_map(places: Floats, times: Floats, values: Floats, axis: dict[str, Any], title: str, scale: str) -> go.Figure:
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, (0, 0.97)) if len(finite) else (0, 1)
    heat = go.Heatmap(
        x=_rounded(times),
        y=_rounded(places),
        z=[_rounded(row) for row in values.T],
        colorscale=scale,
        zmin=low,
        zmax=high,
        colorbar={"title": {"text": title, "side": "right"}},
        hovertemplate="%{x:.3f}y: %{z:.3g}<extra></extra>",
    )
    return figure([heat], xaxis=_time_axis(times), yaxis=axis)


def local_vol(fit: Fit) -> go.Figure:
    """Averaged over whole weeks where the date is known, so that weekends do not stripe the picture."""
    times = _span(fit, 70)
    places, k, axis = _map_grid(fit, times)
    window = np.maximum(0.06 * times, (fit.surface.timeline.as_of is not None) * 3.5 / 365)
    start = np.maximum(times - window, 1e-9)
    values = 100 * mean_local_vol(fit.surface.variance, k, start + window, start, start + 2 * window)
    return _heat_map(places, times, values, axis, "Local vol, %", "Viridis")


def uncertainty(fit: Fit) -> go.Figure:
    times = np.union1d(_span(fit, 120), fit.surface.coverage.expiries)
    places, k, axis = _map_grid(fit, times)
    values = 100 * Z95 * on_grid(fit.surface.vol, k, times) * on_grid(fit.surface.band, k, times)
    return _heat_map(places, times, values, axis, "95% band, ± vol points", "OrRd")


def surface(fit: Fit) -> go.Figure:
    times = _span(fit, 50)
    places, k, axis = _map_grid(fit, times)
    vols = [_rounded(row) for row in 100 * on_grid(fit.surface.vol, k, times)]
    sheet = go.Surface(
        x=_rounded(places),
        y=_rounded(times),
        z=vols,
        colorscale="Viridis",
        showscale=False,
        hovertemplate="%{y:.3f}y: %{z:.2f}%<extra></extra>",
    )
    view = {
        "camera": {"eye": {"x": 1.25, "y": -1.55, "z": 0.65}, "center": {"z": -0.15}},
        "aspectratio": {"x": 1.2, "y": 1.2, "z": 0.7},
    }
    scene = {"xaxis": axis, "yaxis": _time_axis(times), "zaxis": VOL_AXIS, **view}
    return figure([sheet], 560, scene=scene, margin={"l": 0, "r": 0, "t": 0, "b": 0})
