"""Saved surfaces of earlier format versions, brought to today's."""

from typing import Any

import numpy as np

from volweave.quotes.quoting import Quoting
from volweave.quotes.timeline import Timeline
from volweave.storage.codec import encode
from volweave.surface.inferred import Dividend, Event

SAME_FORWARD = 1e-10  # in its logarithm


def _events_of_version_1(saved: dict[str, Any]) -> list[Event]:
    """They were kept only among the model's details, each under the label of its time."""
    as_of, venue = saved["timeline"]["as_of"], saved["timeline"]["venue_name"]
    timeline, events = Timeline(as_of and np.datetime64(as_of, "ms"), venue), []
    for event in saved["account"]["model"].get("events", []):
        when = float(timeline.years(event["when"]))
        events.append(Event(when, when, event["move"], None, declared=True))
    return events


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It had no posterior, and a second pair of curves for early exercise, which began at the implied spot."""
    curves, exercise, band = saved["curves"], saved["early_exercise"], saved["band"]
    times = np.array(exercise["curves"]["times"], float)
    gaps = np.interp(times, curves["times"], curves["log_forward"]) - exercise["curves"]["log_forward"]
    closes = float(times[1 + np.argmax(np.abs(gaps[1:]) < SAME_FORWARD)])
    carry = {name: exercise[name] for name in ("dividend_times", "dividends", "on_futures")}
    table = {"expiries": band["expiries"], "total_vols": band["deviations"], "table": band["table"]}
    dividends = zip(exercise["dividend_times"], exercise["dividends"], strict=True)
    return saved | {
        "curves": curves | carry | {"spot_gap": float(gaps[0]), "gap_closes": closes},
        "band": {name: encode(np.array(values, float)) for name, values in table.items()},
        "posterior": None,
        "error": None,
        "marks": [],
        "inherited_shape": None,
        "carry_errors": None,
        "quoting": encode(Quoting()),
        "dividends": encode([Dividend(when, when, amount, 0.0, declared=True) for when, amount in dividends]),
        "events": encode(_events_of_version_1(saved)),
    }


def upgrade(saved: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_version_1(saved) if version == 1 else saved
