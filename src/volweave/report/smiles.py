"""The smile of each expiry with its quotes, and the density that it implies."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.quotes.ledger import Reason
from volweave.report import style
from volweave.report.marks import FAR, MISSED, SET_ASIDE, TWIN_MISSED
from volweave.report.scales import (
    expiry_labels,
    padded,
    price_decimals,
    rounded,
    spans,
    strike_at,
    vol_and_band,
)
from volweave.report.style import BLUE, GREY, INK, ORANGE, PURPLE, RED, Trace, bars, between, line, markers, points
from volweave.report.views import ByExpiry, Ranges, View
from volweave.surface.data import SurfaceData
from volweave.surface.distribution import distribution, log_density

NEAR_DELTA, FAR_DELTA = 0.1, 0.02
FEWEST_NEAR = 7  # fitted quotes in the opening view
CURVE_POINTS = 140
FOOT = 0.03  # of the smile's height, where the quotes that have no vol are marked
SAME_EXPIRY = 1e-9
MARK_STYLES = {
    MISSED: markers(MISSED, RED, 8),
    FAR: markers(FAR, RED, 8, "diamond"),
    SET_ASIDE: markers(SET_ASIDE, RED, 9, "x"),
    TWIN_MISSED: markers(TWIN_MISSED, PURPLE, 8, "circle-open"),
}
FORWARD_STYLE = line("Forward", GREY, 1, "dot", yaxis="y3", showlegend=False, textposition="top center") | {
    "mode": "lines+text",
    "textfont": {"color": GREY},
}
BELOW: Trace = {"yaxis": "y2", "showlegend": False}
# It spans the top panel whatever the zoom.
HEIGHT_AXIS = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
_FIT_HOVER = "<b>Strike %{x:,.8~g}</b><br>Fit %{y:.2f}%, 95% band %{customdata[0]:.2f} to %{customdata[1]:.2f}%%{text}"


def forward_line(surface: SurfaceData, years: float) -> Trace:
    forward = surface.forward(np.array([years]))[0]
    return points([forward] * 2, [0, 0.93]) | {"text": ["", f"Forward {forward:,.{price_decimals(forward)}f}"]}


def strike_layout(lower_title: str | None) -> dict[str, Any]:
    """Vol by strike, over a panel of differences if that has a title. One hover serves both."""
    layout = {"hovermode": "x", "hoverdistance": -1, "hoversubplots": "axis", "yaxis3": HEIGHT_AXIS}
    if lower_title is None:
        return layout | {"xaxis": style.STRIKE_AXIS, "yaxis": style.VOL_AXIS}
    return layout | {
        "xaxis": style.STRIKE_AXIS | {"anchor": "y2"},
        "yaxis": style.VOL_AXIS | {"domain": [0.35, 1]},
        "yaxis2": {"title": lower_title, "domain": [0, 0.31], "zerolinecolor": BLUE},
    }


def curve_moneyness(surface: SurfaceData, years: float, near: Floats, ends: Floats, quoted: Floats) -> Floats:
    """Where a smile is drawn: at the quotes, and between them at round strikes, which crowd near the money."""
    core, forward = (near[1] - near[0]) / 3, surface.curves.forward(np.array([years]))[0]
    first, last = np.arcsinh(np.array(padded(ends, share=0.03)) / core)
    even = core * np.sinh(np.linspace(first, last, CURVE_POINTS))
    step, fences = np.gradient(even), np.r_[-np.inf, np.sort(quoted), np.inf]
    after = np.searchsorted(fences, even)
    is_apart = np.minimum(even - fences[after - 1], fences[after] - even) > 1.5 * step
    strikes = forward * np.exp(even)
    unit = 10 ** np.floor(np.log10(strikes * np.minimum(step, 1)))
    return np.union1d(np.log(np.round(strikes / unit) * unit / forward)[is_apart], quoted)


def near_the_money(k: Floats, near: Floats) -> Floats:
    """The ends of the opening view, widened until it holds a few of these quotes."""
    return np.array(padded(near, k[np.argsort(np.abs(k))[:FEWEST_NEAR]], share=0.05))


def _quote_text(quote: Any) -> str:
    """Only our own words and numbers, since Plotly reads a hover as markup."""
    kind = quote.kind.capitalize() if isinstance(quote.kind, str) else "Quote"
    lines = [f"<b>{kind}</b>, row {quote.row}" + (f": {quote.mark.lower()}" if quote.mark else "")]
    if quote.reason != Reason.FITTED.text:
        lines.append(quote.reason.capitalize())
    vols = {"bid": quote.bid_vol, "mid": quote.vol, "ask": quote.ask_vol}
    prices = {"bid": quote.bid, "at": quote.price, "ask": quote.ask}
    for title, sides, form in (("Vol", vols, "{} {:.2f}%"), ("Price", prices, "{} {:.6g}")):
        if given := [form.format(name, value) for name, value in sides.items() if not math.isnan(value)]:
            lines.append(f"{title} {', '.join(given)}")
    return "<br>" + "<br>".join(lines)


def _hover_texts(quotes: pd.DataFrame, k: Floats) -> list[str]:
    texts: dict[float, str] = defaultdict(str)
    for quote in quotes.itertuples():
        texts[quote.log_moneyness] += _quote_text(quote)
    return [texts[place] for place in k.tolist()]


def _quote_traces(quotes: pd.DataFrame) -> list[Trace]:
    """In the order of `_QUOTE_STYLES`."""
    strike, bid, mid, ask, fit, level = quotes[["strike", "bid_vol", "vol", "ask_vol", "fitted_vol", "level"]].values.T
    reason, mark, has_vol = quotes.reason.to_numpy(), quotes.mark.to_numpy(), np.isfinite(level)

    def at(which: Any, y: Floats = level) -> Trace:
        return points(strike[which], y[which])

    is_fitted = reason == Reason.FITTED.text
    return [
        bars(strike, bid, ask),
        at(is_fitted, mid),
        at(reason == Reason.UPPER_BOUND.text),
        at(reason == Reason.LOWER_BOUND.text),
        *(at((mark == name) & has_vol) for name in MARK_STYLES),
        at(~has_vol, np.full(len(strike), FOOT)),
        bars(strike[is_fitted], (bid - fit)[is_fitted], (ask - fit)[is_fitted]),
        at(is_fitted, np.round(mid - fit, 4)),
        at((mark == MISSED) | (mark == FAR), level - fit),
    ]


_CURVE_STYLES = [
    style.shading("95% band"),
    line("SABR source", ORANGE, 1.3, "dash"),
    line("Fit", BLUE) | style.hovering(_FIT_HOVER),
    FORWARD_STYLE,
]
_QUOTE_STYLES = [
    line("Bid-ask", INK, 1.3),
    markers("Mid", INK, 3.5),
    markers("Ask only", GREY, 7, "triangle-down-open"),
    markers("Bid only", GREY, 7, "triangle-up-open"),
    *(mark | {"meta": "marked"} for mark in MARK_STYLES.values()),
    markers("Set aside, no vol", ORANGE, 8, "x", yaxis="y3", meta="marked"),
    line("Bid-ask less fit", INK, 1.3, **BELOW),
    markers("Mid less fit", INK, 3.5, **BELOW),
    markers("Missed, less fit", RED, 8, **BELOW),
    style.shading("Band less fit", **BELOW),
]


def _ranges(strikes: list[float], curve: pd.DataFrame, quotes: pd.DataFrame | None, *, is_whole: bool) -> Ranges:
    """The vols between these strikes. A band, or in the opening view a stray quote, may not flatten the rest."""
    first, last = np.searchsorted(curve.strike, strikes)
    curve = curve[max(first - 1, 0) : last + 1]  # with the points just outside, which the line runs to
    if quotes is None:
        return {"xaxis": strikes, "yaxis": padded(curve.low, curve.high, least=0.1)}
    quotes = quotes[quotes.strike.between(*strikes)]
    sides = quotes[["bid_vol", "vol", "ask_vol"]].to_numpy()
    is_fitted = (quotes.reason == Reason.FITTED.text).to_numpy()
    low, high = padded(curve.vol, sides[is_fitted], share=0.6, least=0.25 * curve.vol.median())
    band, others = curve[["low", "high"]].to_numpy(), sides[is_whole | ((sides >= low) & (sides <= high))]
    gaps = (sides - quotes[["fitted_vol"]].to_numpy())[is_fitted | (quotes.mark == MISSED).to_numpy()]
    reach = np.nanmax(np.abs(np.r_[gaps.ravel(), (curve.high - curve.vol).median(), 0.01]))
    vols = padded(curve.vol, band.clip(low, high), others, share=0.08, least=0.1)
    return {"xaxis": strikes, "yaxis": vols, "yaxis2": padded([-reach, reach])}


def _smile_view(fit: Fit, years: float, near: Floats, far: Floats, quotes: pd.DataFrame | None) -> View:
    surface, at = fit.surface, np.array([years])
    quoted = np.empty(0) if quotes is None else quotes.log_moneyness.to_numpy()
    near = near_the_money(quoted if quotes is None else quoted[quotes.reason == Reason.FITTED.text], near)
    ends = np.r_[far, near, quoted if len(quoted) else np.ravel(surface.coverage.at(at))]
    k = curve_moneyness(surface, years, near, ends, quoted)
    times = np.full(len(k), years)
    strikes, (vol, low, high) = strike_at(surface, k, times), vol_and_band(surface, k, times)
    hover = {
        "customdata": np.round(np.c_[low, high], 2).tolist(),
        "text": [""] * len(k) if quotes is None else _hover_texts(quotes, k),
    }
    source = points(strikes, 100 * fit.sabr_vol(k, times)) if fit.sabr_vol else points([], [])
    traces = [between(strikes, low, high), source, points(strikes, vol) | hover, forward_line(surface, years)]
    if quotes is not None:
        traces += [*_quote_traces(quotes), between(strikes, np.round(low - vol, 4), np.round(high - vol, 4))]
    curve = pd.DataFrame({"strike": strikes, "vol": vol, "low": low, "high": high})
    return View(
        traces,
        _ranges(strike_at(surface, near, at).tolist(), curve, quotes, is_whole=False),
        _ranges(padded(strikes, share=0.01), curve, quotes, is_whole=True),
    )


def smiles(fit: Fit, quotes: pd.DataFrame | None, times: Floats) -> ByExpiry:
    """`quotes` are the marked ones, or None for a surface that has none."""
    views = []
    nears, fars = (spans(fit.surface, delta, times) for delta in (NEAR_DELTA, FAR_DELTA))
    for years, near, far in zip(times, nears, fars, strict=True):
        its = None if quotes is None else quotes[quotes.is_placed & ((quotes.expiry - years).abs() < SAME_EXPIRY)]
        views.append(_smile_view(fit, years, near, far, its))
    if quotes is None:
        frame = style.figure(_CURVE_STYLES, 460, **strike_layout(None))
    else:
        frame = style.figure(_CURVE_STYLES + _QUOTE_STYLES, 660, **strike_layout("Less fit, vol points"))
        if fit.diagnostics.inside_bid_ask is None:  # no bar shows where the quotes are
            frame.update_traces(marker={"size": 6}, selector=lambda trace: trace.name.startswith("Mid"))
    return ByExpiry(frame, expiry_labels(fit.surface, times), views)


def _density_view(surface: SurfaceData, years: float, near: Floats, far: Floats) -> View:
    k = curve_moneyness(surface, years, near, far, np.empty(0))
    at = np.full(len(k), years)
    strikes, s = surface.curves.forward(at) * np.exp(k), np.sqrt(surface.variance(0 * k, at))
    lognormal = np.exp(-((k / s + s / 2) ** 2) / 2) / (s * np.sqrt(2 * np.pi)) / strikes
    density, x = log_density(surface.variance, k, at) / strikes, surface.quoting.undisplaced(strikes)
    below = {"customdata": rounded(100 * distribution(surface.variance, k, at), 4)}
    heights = padded(1.08 * density, 1.08 * lognormal, [0], share=0.02)  # with room for the label of the forward
    ranges = ({"xaxis": strike_at(surface, ends, at[:2]).tolist(), "yaxis": heights} for ends in (near, far))
    return View([points(x, lognormal), points(x, density) | below, forward_line(surface, years)], *ranges)


def densities(surface: SurfaceData, times: Floats) -> ByExpiry:
    nears, fars = (spans(surface, delta, times) for delta in (0.01, 0.001))
    views = [_density_view(surface, *row) for row in zip(times, nears, fars, strict=True)]
    hover = "<b>At %{x:,.8~g}</b><br>Density %{y:.3g} per unit of price<br>Chance of ending below: %{customdata:.2f}%"
    styles = [
        line("Lognormal at the ATM vol", GREY, 1.3, "dash"),
        line("Risk-neutral density", BLUE, fill="tozeroy", fillcolor=style.BAND) | style.hovering(hover),
        FORWARD_STYLE,
    ]
    layout = strike_layout(None)
    layout["xaxis"] = style.STRIKE_AXIS | {"title": "Underlying at expiry"}
    layout["yaxis"] = {"title": "Density, per unit of price", "exponentformat": "e"}
    return ByExpiry(style.figure(styles, **layout), expiry_labels(surface, times), views)
