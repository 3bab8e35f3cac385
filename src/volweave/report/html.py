"""One self-contained page from text, tables and figures. All text is escaped here, and nowhere else."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Literal, NamedTuple, Protocol

import pandas as pd

from volweave.report.listing import Listing, Target

Level = Literal["good", "doubtful", "bad"]


class Verdict(NamedTuple):
    headline: str
    caption: str
    level: Level


class Link(NamedTuple):
    """Text that leads to a quote on its smile."""

    text: str
    target: Target


class Drawable(Protocol):
    """A Plotly figure, or one for each expiry. Plotly is not imported, since a page of tables does without it."""

    def to_json(self) -> str: ...


def verdicts(items: Iterable[Verdict]) -> str:
    boxes = (f'<div class="verdict {level}"><b>{escape(big)}</b>{escape(small)}</div>' for big, small, level in items)
    return f'<div class="verdicts">{"".join(boxes)}</div>'


def _line(line: str | Link) -> str:
    if isinstance(line, str):
        return escape(line)
    return f'<button class="link" data-target="{escape(json.dumps(line.target))}">{escape(line.text)}</button>'


def definitions(entries: Mapping[str, Sequence[str | Link]]) -> str:
    rows = (
        f"<dt>{escape(term)}</dt><dd>{'<br>'.join(map(_line, lines))}</dd>" for term, lines in entries.items() if lines
    )
    return f"<dl>{''.join(rows)}</dl>"


def chooser(labels: Sequence[str], first: int) -> str:
    """The page's one choice of expiry. Every figure by expiry must have these expiries, in this order."""
    options = (f"<option{' selected' * (n == first)}>{escape(label)}</option>" for n, label in enumerate(labels))
    return Template(_asset("chooser.html")).substitute(options="".join(options))


def _data(text: str) -> str:
    return '<script type="application/json">' + text.replace("<", "\\u003c") + "</script>"


def _item(item: Drawable | Listing | pd.DataFrame) -> str:
    if isinstance(item, pd.DataFrame):
        return (
            f'<div class="table">{item.to_html(index=False, border=0, na_rep="", float_format="{:.6g}".format)}</div>'
        )
    if isinstance(item, Listing):
        return f'<div class="listing">{_data(item.to_json())}</div>'
    return f"<figure><div></div>{_data(item.to_json())}</figure>"


def section(
    title: str,
    caption: str,
    *items: Drawable | Listing | pd.DataFrame,
    cards: Sequence[Verdict] = (),
    side_by_side: bool = False,
) -> str:
    body = "".join(map(_item, items))
    body = f'<div class="panels">{body}</div>' if side_by_side else body
    return f"<h2>{escape(title)}</h2><p>{escape(caption)}</p>{verdicts(cards) if cards else ''}{body}"


def _asset(name: str) -> str:
    return files("volweave.report").joinpath("assets", name).read_text(encoding="utf-8")


def page(title: str, parts: Iterable[str], *, has_figures: bool = True) -> str:
    scripts = [_asset("tables.js")]
    if has_figures:
        from plotly.offline import get_plotlyjs

        scripts += [get_plotlyjs(), _asset("figures.js")]
    return Template(_asset("page.html")).substitute(
        title=escape(title),
        style=_asset("page.css"),
        body="\n".join(parts),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )
