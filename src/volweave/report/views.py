"""A figure that shows one expiry at a time. Its traces keep their styles, and swap their data and their ranges."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import plotly.graph_objects as go

from volweave.report.style import Trace

type Ranges = dict[str, list[float]]  # by the name of the axis


class View(NamedTuple):
    traces: list[Trace]
    near: Ranges  # near the money, where it opens
    whole: Ranges


def first_shown(count: int) -> int:
    """A third of the way down the menu, past the expiries that have only hours to live."""
    return count // 3


@dataclass(frozen=True)
class ByExpiry:
    frame: go.Figure  # the styles and the layout
    labels: list[str]
    views: list[View]

    def to_json(self) -> str:
        """For `assets/figures.js`. The views bypass Plotly's checks, which would copy them several times."""
        views = [view._asdict() for view in self.views]
        return json.dumps(json.loads(self.frame.to_json()) | {"views": views}, separators=(",", ":"), allow_nan=False)

    def with_menu(self) -> go.Figure:
        """A figure that stands alone."""
        first, result = first_shown(len(self.views)), go.Figure(self.frame)
        for trace, data in zip(result.data, self.views[first].traces, strict=True):
            trace.update(data)
        result.update_layout({axis: {"range": ends} for axis, ends in self.views[first].near.items()})
        if len(self.views) == 1:
            return result
        buttons = [
            {"label": label, "method": "update", "args": _changes(view)}
            for label, view in zip(self.labels, self.views, strict=True)
        ]
        menu = {"buttons": buttons, "active": first, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
        return result.update_layout(updatemenus=[menu])


def _changes(view: View) -> list[dict[str, Any]]:
    keys = {*trace for trace in view.traces}
    data = {key: [trace.get(key) for trace in view.traces] for key in sorted(keys)}
    return [data, {f"{axis}.range": ends for axis, ends in view.near.items()}]
