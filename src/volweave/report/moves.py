"""What moved between two surfaces, each change against its band."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import plotly.graph_objects as go

from volweave.numerics.arrays import Floats
from volweave.quotes.venues import YEAR
from volweave.report import html, style
from volweave.report.scales import Z95, at_deltas, expiry_labels, padded, spans, strike_at
from volweave.report.smiles import FAR_DELTA, FORWARD_STYLE, NEAR_DELTA, curve_moneyness, forward_line, strike_layout
from volweave.report.style import BLUE, GREY, GREY_BAND, INK, ORANGE, between, line, points
from volweave.report.views import ByExpiry, View
from volweave.surface.data import SurfaceData

SHORTEST = 1e-6  # years
# Spots further apart than both of these, in their logarithms, belong to different underlyings.
OTHER_SCALE, OTHER_SCALE_STDS = 0.4, 8.0
_BAND_NAME = "95% band of the change"


@dataclass(frozen=True)
class VolChange:
    """In percent. The band takes the two surfaces' errors as independent."""

    before: Floats
    after: Floats
    band: Floats

    @property
    def change(self) -> Floats:
        return self.after - self.before

    def texts(self) -> list[str]:
        rows = zip(self.before, self.after, self.change, self.band, strict=True)
        return [f"{old:.2f}% to {new:.2f}%: {change:+.2f} ± {band:.2f} vol points" for old, new, change, band in rows]


@dataclass(frozen=True, eq=False)
class Move:
    earlier: SurfaceData
    later: SurfaceData

    @cached_property
    def age(self) -> float:
        """In years, or zero if either surface has no date."""
        then, now = self.earlier.timeline.as_of, self.later.timeline.as_of
        return 0.0 if then is None or now is None else float((now - then) / YEAR)

    @cached_property
    def log_return(self) -> float:
        return float(np.log(self.later.curves.spot / self.earlier.curves.spot))

    @cached_property
    def log_return_std(self) -> float:
        """The move that the earlier surface priced for the time between them, with the doubt about each spot."""
        priced = self.earlier.variance(np.zeros(1), np.full(1, self.age))[0] if self.age > 0 else 0.0
        errors = [surface.carry_errors for surface in (self.earlier, self.later)]
        return float(np.sqrt(priced + sum((one.at(np.zeros(1))[0] ** 2).sum() for one in errors if one is not None)))

    @cached_property
    def shares_strikes(self) -> bool:
        """False for a related name at another price, which is compared at the same moneyness."""
        return abs(self.log_return) < max(OTHER_SCALE, OTHER_SCALE_STDS * self.log_return_std)

    def at_moneyness(self, k: Floats, years: Floats) -> VolChange:
        """At the same expiry date, each surface about its own forward."""
        return self._change(k, k, years)

    def at_strike(self, k: Floats, years: Floats) -> VolChange:
        """At the same strike and expiry date. `k` and `years` are the later surface's."""
        if not self.shares_strikes:
            return self.at_moneyness(k, years)
        drift = self.later.curves.log_forward_at(years) - self.earlier.curves.log_forward_at(self._then(years))
        return self._change(k + drift, k, years)

    def _then(self, years: Floats) -> Floats:
        return np.maximum(years + self.age, SHORTEST)

    def _change(self, k_then: Floats, k: Floats, years: Floats) -> VolChange:
        then = self._then(years)
        before, after = 100 * self.earlier.vol(k_then, then), 100 * self.later.vol(k, years)
        std = np.hypot(before * self.earlier.band(k_then, then), after * self.later.band(k, years))
        return VolChange(before, after, Z95 * std)


def _smile_view(move: Move, years: float, near: Floats, far: Floats) -> View:
    surface = move.later
    k = curve_moneyness(surface, years, near, far, np.empty(0))
    times = np.full(len(k), years)
    strikes, vols = strike_at(surface, k, times), move.at_strike(k, times)
    traces = [
        points(strikes, vols.before),
        points(strikes, vols.after) | {"text": vols.texts()},
        between(strikes, -vols.band, vols.band),
        points(strikes, vols.change),
        forward_line(surface, years),
    ]

    def ranges(ends: Floats) -> dict[str, list[float]]:
        shown = (k >= ends[0]) & (k <= ends[1])
        return {
            "xaxis": strike_at(surface, ends, times[:2]).tolist(),
            "yaxis": padded(vols.before[shown], vols.after[shown], least=0.1),
            "yaxis2": padded(vols.change[shown], vols.band[shown], -vols.band[shown], least=0.01),
        }

    return View(traces, ranges(near), ranges(far))


def smile_moves(move: Move, times: Floats) -> ByExpiry:
    nears, fars = (spans(move.later, delta, times) for delta in (NEAR_DELTA, FAR_DELTA))
    views = [_smile_view(move, *row) for row in zip(times, nears, fars, strict=True)]
    styles = [
        line("Prior", GREY, 1.5, "dash"),
        line("Now", BLUE) | style.hovering("<b>Strike %{x:,.8~g}</b><br>%{text}"),
        style.shading(_BAND_NAME, GREY_BAND, yaxis="y2"),
        line("Change", INK, 1.5, yaxis="y2"),
        FORWARD_STYLE,
    ]
    frame = style.figure(styles, 500, **strike_layout("Change, points"))
    return ByExpiry(frame, expiry_labels(move.later, times), views)


def term_moves(move: Move) -> go.Figure:
    times = move.later.coverage.expiries
    labels, zero = expiry_labels(move.later, times), np.zeros(len(times))
    atm, fixed = move.at_moneyness(zero, times), move.at_strike(zero, times)

    def curve(name: str, colour: str, y: Floats, vols: VolChange, axis: str, dash: str = "solid") -> style.Trace:
        where = "At the forward" if vols is atm else "At the strike of today's forward"
        texts = [f"<b>{label}</b><br>{where}<br>{text}" for label, text in zip(labels, vols.texts(), strict=True)]
        dots = {"mode": "lines+markers", "marker": {"size": 5}}
        return line(name, colour, 1.5, dash, yaxis=axis, text=texts) | dots | points(times, y) | style.hovering()

    traces = [
        curve("Prior", GREY, atm.before, atm, "y", "dash"),
        curve("Now", BLUE, atm.after, atm, "y"),
        style.shading(_BAND_NAME, GREY_BAND, yaxis="y2") | between(times, -atm.band, atm.band),
        curve("Change at the forward", INK, atm.change, atm, "y2"),
    ]
    if move.shares_strikes:
        traces.append(curve("Change at a fixed strike", ORANGE, fixed.change, fixed, "y2"))
    panels = (style.VOL_AXIS | {"title": "Vol at the forward"}, 3), ({"title": "Change, points"}, 2)
    return style.figure(traces, 500, **style.stacked(*panels, xaxis=style.time_axis(times)))


def _spot_verdict(move: Move) -> html.Verdict:
    before, after = move.earlier.spot, move.later.spot
    spots = f"from {before:,.6g} to {after:,.6g}"
    if not move.shares_strikes:
        return html.Verdict("Another underlying", f"The spot goes {spots}, so vols are compared by moneyness.", "good")
    band = Z95 * move.log_return_std
    is_beyond = abs(move.log_return) > band + 1e-12
    kind = "move that the prior priced" if move.age > 0 else "band of the two spots"
    caption = f"{spots}, {'beyond' if is_beyond else 'within'} the 95% {kind}, ±{band * move.earlier.curves.spot:,.3g}"
    return html.Verdict(f"Spot {after - before:+,.4g}", caption, "doubtful" if is_beyond else "good")


def _vol_verdict(vols: VolChange, where: str, points_name: str) -> html.Verdict:
    beyond = int((np.abs(vols.change) > vols.band).sum())
    caption = f"the median change {where}; {beyond} of {len(vols.band)} {points_name} moved beyond their band"
    is_quiet = beyond <= 0.1 * len(vols.band)
    return html.Verdict(f"{np.median(vols.change):+.2f} vol points", caption, "good" if is_quiet else "doubtful")


def moves_section(earlier: SurfaceData, later: SurfaceData, times: Floats) -> str:
    """`times` are the expiries of the page's menu."""
    move, quoted = Move(earlier, later), later.coverage.expiries
    k = at_deltas(later, [0.9, 0.75, 0.5, 0.25, 0.1], quoted)
    place = "strike" if move.shares_strikes else "moneyness"
    cards = [
        _spot_verdict(move),
        _vol_verdict(move.at_moneyness(np.zeros(len(quoted)), quoted), "at the forward", "expiries"),
        _vol_verdict(move.at_strike(k.ravel(), np.repeat(quoted, k.shape[1])), f"at the same {place}", "points"),
    ]
    when = "" if earlier.timeline.as_of is None else f" of {earlier.timeline.label(0)}"
    caption = (
        f"Against the prior{when}, at the same {place} and expiry date. A change inside the grey band may be noise."
    )
    return html.section("What moved", caption, smile_moves(move, times), term_moves(move), cards=cards)
