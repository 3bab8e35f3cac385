"""A fit in a dozen lines."""

import copy
import textwrap
from dataclasses import asdict
from typing import Any, Self

from volweave.methods.fitted import Fitted
from volweave.quotes.reasons import STALE, Reason

FEW_USABLE = 0.2  # of the quotes


class Summary(str):
    """The text of a summary. `to_dict()` gives the same facts as plain data."""

    _facts: dict[str, Any]

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        blocks = [
            textwrap.fill(line, 110, initial_indent=f"{label * (n == 0):<11}", subsequent_indent=" " * 13)
            for label, lines in sections(fitted).items()
            for n, line in enumerate(lines)
        ]
        summary = cls("\n".join([headline(fitted), *blocks]))
        summary._facts = facts(fitted)
        return summary

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._facts)

    def __repr__(self) -> str:
        return str(self)


def _as_of(fitted: Fitted) -> str | None:
    as_of = fitted.timeline.as_of
    return None if as_of is None else str(as_of.astype("M8[m]")).replace("T", " ")


def facts(fitted: Fitted) -> dict[str, Any]:
    check = fitted.check
    return {
        "as_of": _as_of(fitted),
        "time_zone": fitted.timeline.venue.zone,
        "spot": fitted.curves.spot,
        "expiries": len(fitted.coverage.expiries),
        **fitted.account,
        "arbitrage": asdict(check) | {"arbitrage_free": check.arbitrage_free, "proved": check.proved},
    }


def headline(fitted: Fitted) -> str:
    when = f" as of {_as_of(fitted)} ({fitted.timeline.venue.zone})" if _as_of(fitted) else ""
    return f"{fitted.account['underlying'] or 'Surface'}{when}, spot {fitted.curves.spot:.6g}"


def _quotes(fitted: Fitted) -> list[str]:
    account, expiries = fitted.account, fitted.coverage.expiries
    first, last = (fitted.timeline.label(years) for years in expiries[[0, -1]])
    span = f"one expiry, {first}" if len(expiries) == 1 else f"{len(expiries)} expiries, {first} to {last}"
    lines = [f"{account['used']:,} of {account['quotes']:,} used, on {span}"]
    reasons = sorted(account["reasons"].items(), key=lambda item: -item[1])
    lines += [f"{count:>7,}  {reason}" for reason, count in reasons if len(reasons) > 1]
    if account["used"] + account["reasons"].get(Reason.TWIN.text, 0) < FEW_USABLE * account["quotes"]:
        lines.append(f"WARNING: only {account['used'] / account['quotes']:.1%} of the quotes were usable.")
    return lines


def fit_quality(account: dict[str, Any]) -> str:
    inside = account["inside_bid_ask"]
    share = "" if inside is None else f"{inside:.2%} of fitted quotes inside bid-ask; "
    misses = f"{100 * account['rmse']:.3f} vol points RMS from the mids, {100 * account['largest_miss']:.2f} at most"
    return "POOR FIT: " * account["is_poor"] + share + misses


def describe_trade(trade: dict[str, Any]) -> str:
    return f"{trade['kind']}: sell {trade['sell']}, buy {' and '.join(trade['buy'])}, for {trade['profit']:.4g}"


def _model(account: dict[str, Any]) -> list[str]:
    model, parts = account["model"], [account["method"]]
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
    events = [f"Event at {event['when']}: an implied move of {event['move']:.1%}" for event in model.get("events", ())]
    return ["; ".join(parts), *events]


def sections(fitted: Fitted) -> dict[str, list[str]]:
    account = fitted.account
    quoted, outliers = account["quoted_arbitrage"], sum(account["reasons"].get(reason.text, 0) for reason in STALE)
    unrepaired = "This method answers from its own predictor, unrepaired. Pass arbitrage_free=True to project it."
    verdict = str(fitted.check).splitlines()
    in_quotes = [f"Arbitrages in the quotes themselves: {quoted['count']:,}. The largest:"] if quoted["count"] else []
    more = f"; and {outliers - len(account['outliers'])} more" * (outliers > len(account["outliers"]))
    return {
        "Fit": [fit_quality(account)],
        "Arbitrage": verdict if account["projection"] else [unrepaired, *verdict],
        "Quotes": _quotes(fitted),
        "Outliers": ["; ".join(account["outliers"]) + more] if outliers else [],
        "Input": in_quotes + [describe_trade(trade) for trade in quoted["largest"]],
        "Model": _model(account),
        "Assumed": account["notes"],
    }
