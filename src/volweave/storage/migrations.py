"""Saved surfaces of earlier format versions, brought to today's."""

from typing import Any

import numpy as np

from volweave.storage.codec import encode

SAME_FORWARD = 1e-10  # in its logarithm


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It had no posterior, and a second pair of curves for early exercise, which began at the implied spot."""
    curves, exercise, band = saved["curves"], saved["early_exercise"], saved["band"]
    times = np.array(exercise["curves"]["times"], float)
    gaps = np.interp(times, curves["times"], curves["log_forward"]) - exercise["curves"]["log_forward"]
    closes = float(times[1 + np.argmax(np.abs(gaps[1:]) < SAME_FORWARD)])
    carry = {name: exercise[name] for name in ("dividend_times", "dividends", "on_futures")}
    table = {"expiries": band["expiries"], "total_vols": band["deviations"], "table": band["table"]}
    return saved | {
        "curves": curves | carry | {"spot_gap": float(gaps[0]), "gap_closes": closes},
        "band": {name: encode(np.array(values, float)) for name, values in table.items()},
        "posterior": None,
    }


def upgrade(saved: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_version_1(saved) if version == 1 else saved
