"""A fit in a dozen lines."""

import copy
import json
import math
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any, Self

import pandas as pd

from volweave.fitting.diagnostics import Diagnostics, Trade
from volweave.fitting.result import Fit
from volweave.quotes.ledger import STALE, Reason
from volweave.quotes.quoting import DeltaConvention
from volweave.quotes.timeline import Timeline
from volweave.report.inferred import GIVEN_STD, TABLES, carry_table
from volweave.report.scales import floored
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Dividend, Event

LISTED = 3  # dividends, and events
FEW_USABLE = 0.2  # of the quotes


class Summary(str):
    """The text of a summary. `to_dict()` gives the same facts as plain data."""

    _facts: dict[str, Any]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        blocks = [
            textwrap.fill(line, 110, initial_indent=f"{'' if n else label:<11}", subsequent_indent=" " * 13)
            for label, lines in sections(fit).items()
            for n, line in enumerate(lines)
        ]
        summary = cls("\n".join([headline(fit), *blocks]))
        summary._facts = facts(fit)
        return summary

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._facts)

    def __repr__(self) -> str:
        return str(self)


def _as_of(fit: Fit) -> str | None:
    as_of = fit.surface.timeline.as_of
    return None if as_of is None else str(as_of.astype("M8[m]")).replace("T", " ")


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", date_format="iso", date_unit="s", double_precision=15))


def facts(fit: Fit) -> dict[str, Any]:
    check = fit.check
    return {
        "as_of": _as_of(fit),
        "time_zone": fit.surface.timeline.venue.zone,
        "spot": fit.surface.spot,
        "shift": fit.surface.quoting.displacement,
        "expiries": len(fit.surface.coverage.expiries),
        "delta_conventions": [asdict(one) for one in fit.surface.quoting.delta_conventions],
        **asdict(fit.diagnostics),
        **{name: _records(pd.DataFrame(columns(fit.surface))) for name, columns in TABLES.items()},
        "arbitrage": asdict(check) | {"arbitrage_free": check.arbitrage_free, "proved": check.proved},
    }


def headline(fit: Fit) -> str:
    when = f" as of {_as_of(fit)} ({fit.surface.timeline.venue.zone})" if _as_of(fit) else ""
    return f"{fit.diagnostics.underlying or 'Surface'}{when}, spot {fit.surface.spot:.6g}"


def has_few_usable(diagnostics: Diagnostics) -> bool:
    return diagnostics.used + diagnostics.reasons.get(Reason.TWIN.text, 0) < FEW_USABLE * diagnostics.quotes


def _quotes(fit: Fit) -> list[str]:
    diagnostics, expiries = fit.diagnostics, fit.surface.coverage.expiries
    first, last = (fit.surface.timeline.label(years) for years in expiries[[0, -1]])
    span = f"one expiry, {first}" if len(expiries) == 1 else f"{len(expiries)} expiries, {first} to {last}"
    lines = [
        f"{diagnostics.used:,} of {diagnostics.quotes:,} used, on {span}"
        if diagnostics.quotes
        else f"None fitted, on {span}"
    ]
    reasons = sorted(diagnostics.reasons.items(), key=lambda item: -item[1])
    lines += [f"{count:>7,}  {reason}" for reason, count in reasons if len(reasons) > 1]
    if has_few_usable(diagnostics):
        lines.append(f"WARNING: only {diagnostics.used / diagnostics.quotes:.1%} of the quotes were usable.")
    return lines


def _fit_quality(diagnostics: Diagnostics) -> str:
    if not diagnostics.quotes:
        warning = "POOR FIT at the start. " if diagnostics.is_poor else ""
        return f"{warning}This surface was made from another, and fitted to no new quotes"
    inside = diagnostics.inside_bid_ask
    share = "" if inside is None else f"{floored(inside, 2):.2f}% of live quotes inside bid-ask; "
    misses = f"{100 * diagnostics.rmse:.3f} vol points RMS from the mids, {100 * diagnostics.largest_miss:.2f} at most"
    return ("POOR FIT: " if diagnostics.is_poor else "") + share + misses


def describe_trade(trade: Trade) -> str:
    return f"{trade.kind}: sell {trade.sell}, buy {' and '.join(trade.buy)}, for {trade.profit:.4g}"


def _model(diagnostics: Diagnostics) -> list[str]:
    model, parts = diagnostics.model, [diagnostics.method]
    if "sabr" in model:
        parts.append(f"SABR's beta fixed at {model['sabr']['beta']:g}")
    parts += [
        f"weight on {name.replace('sabr', 'SABR')} {weight:.2f}"
        for name, weight in model.get("transfer_weights", {}).items()
    ]
    if "task_covariance" in model:
        parts.append(f"task correlation {model['task_correlation'][0][1]:.2f}")
    if "closed_day_weight" in model:
        parts.append(f"a closed day counts as {model['closed_day_weight']:.2f} of a trading day")
    return ["; ".join(parts)]


def _carry(surface: SurfaceData) -> list[str]:
    """At the expiry nearest a year."""
    table = carry_table(surface)
    row = table.iloc[(table.years - 1).abs().argmin()]
    level = row.forward + surface.quoting.displacement
    text = f"To {surface.timeline.label(row.years)}: forward {row.forward:.6g}"
    if row.forward_std > GIVEN_STD * level:
        text += f" ± {row.forward_std:.2g}"
    text += f", rate {row.rate + 1e-12:.2%}"  # the nudge keeps a zero from showing as -0.00%
    if row.rate_std > 0:
        text += f" ± {row.rate_std:.2%}"
    if not math.isnan(row.borrow):
        text += f", borrow and yield {row.borrow + 1e-12:.2%}"
    return [text]


def _convention(one: DeltaConvention) -> str:
    text = f"{one.delta_type} deltas, {'' if one.premium_adjusted else 'not '}premium-adjusted"
    atm = ", ATM at the delta-neutral straddle" if one.atm == "dns" else ", ATM at the forward"
    return text + atm + (f", {one.strangle} strangles" if one.strangle else "")


def _quoting(surface: SurfaceData) -> list[str]:
    quoting, lines = surface.quoting, []
    if quoting.displacement:
        lines.append(f"Shifted by {quoting.displacement:g}: vols are Black's, of the underlying plus that amount")
    if quoting.in_normal_vols:
        lines.append("Normal vols are fitted as the Black vols of the same prices; normal_vol gives them back")
    runs = [(next(run).expiry, text) for text, run in groupby(quoting.delta_conventions, _convention)]
    lines += [f"{'At first' if len(runs) > 1 else 'At every expiry'}: {text}" for _, text in runs[:1]]
    return lines + [f"From {surface.timeline.label(start)}: {text}" for start, text in runs[1:]]


def _listed(timeline: Timeline, items: Sequence[Dividend | Event], sizes: list[str]) -> list[str]:
    lines = []
    for item, size in zip(items[:LISTED], sizes, strict=False):
        first, last = (timeline.label(end) for end in (item.earliest, item.latest))
        days = (label.partition(" ")[0] for label in (first, last))
        lines.append(f"{last}: {size}, declared" if item.declared else f"{' to '.join(days)}: {size}, inferred")
    if len(items) > LISTED:
        lines.append(f"and {len(items) - LISTED} later")
    return lines


def _outliers(diagnostics: Diagnostics) -> list[str]:
    named, count = diagnostics.outliers, sum(diagnostics.reasons.get(reason.text, 0) for reason in STALE)
    more = f"; and {count - len(named)} more" if count > len(named) else ""
    return ["; ".join(named) + more] if count else []


def sections(fit: Fit) -> dict[str, list[str]]:
    surface, diagnostics, quoted = fit.surface, fit.diagnostics, fit.diagnostics.quoted_arbitrage
    amounts = [f"{one.amount:.4g}" + ("" if one.declared else f" ± {one.amount_std:.1g}") for one in surface.dividends]
    moves = [f"an implied move of {event.move:.1%}" for event in surface.events]
    unrepaired = "This method answers from its own predictor, unrepaired. Pass arbitrage_free=True to project it."
    verdict = str(fit.check).splitlines()
    in_quotes = [f"Arbitrages in the quotes themselves: {quoted.count:,}. The largest:"] if quoted.count else []
    return {
        "Fit": [_fit_quality(diagnostics)],
        "Arbitrage": verdict if diagnostics.projection else [unrepaired, *verdict],
        "Quotes": _quotes(fit),
        "Outliers": _outliers(diagnostics),
        "Input": in_quotes + [describe_trade(trade) for trade in quoted.largest],
        "Quoting": _quoting(surface),
        "Carry": _carry(surface),
        "Dividends": _listed(surface.timeline, surface.dividends, amounts),
        "Events": _listed(surface.timeline, surface.events, moves),
        "Model": _model(diagnostics),
        "Assumed": diagnostics.notes,
    }
