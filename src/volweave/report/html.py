"""One self-contained page from text, tables and figures. All text is escaped here, and nowhere else."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs


def verdicts(items: Iterable[tuple[str, str, bool]]) -> str:
    """Each is a headline, a caption, and whether it is good news."""
    boxes = (
        f'<div class="verdict{"" if good else " bad"}"><b>{escape(big)}</b>{escape(small)}</div>'
        for big, small, good in items
    )
    return f'<div class="verdicts">{"".join(boxes)}</div>'


def definitions(entries: dict[str, list[str]]) -> str:
    rows = (
        f"<dt>{escape(term)}</dt><dd>{'<br>'.join(map(escape, lines))}</dd>" for term, lines in entries.items() if lines
    )
    return f"<dl>{''.join(rows)}</dl>"


def _item(item: go.Figure | pd.DataFrame) -> str:
    if isinstance(item, pd.DataFrame):
        return (
            f'<div class="table">{item.to_html(index=False, border=0, na_rep="", float_format="{:.6g}".format)}</div>'
        )
    data = item.to_json().replace("<", "\\u003c")
    return f'<figure><div></div><script type="application/json">{data}</script></figure>'


def section(title: str, caption: str, *items: go.Figure | pd.DataFrame) -> str:
    return f"<h2>{escape(title)}</h2><p>{escape(caption)}</p>{''.join(map(_item, items))}"


def page(title: str, parts: Iterable[str]) -> str:
    template = Template(files("volweave.report").joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(title=escape(title), plotly=get_plotlyjs(), body="\n".join(parts))
