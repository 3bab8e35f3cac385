"""The arguments of `risk` and `explain`, checked and put in the terms of the layers below."""

from typing import Unpack

import numpy as np
import pandas as pd

from volweave.api.arguments import Sticky, days_as_years, stickiness
from volweave.api.moving import check_live
from volweave.api.queries import Queries, fit_of
from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.numerics.threads import one_thread
from volweave.quotes.book import Book
from volweave.quotes.venues import YEAR
from volweave.risk.attribution import attribute
from volweave.risk.report import Risk, book_risk
from volweave.vendors.book import BookOptions, Pricer, read_book
from volweave.vendors.options import finite_number


def as_book(source: object, fit: Fit, options: BookOptions) -> Book:
    if isinstance(source, Book):
        return source
    surface, facts = fit.surface, fit.diagnostics
    pricer = Pricer(
        surface.timeline, facts.underlying or "", surface.quoting.displacement, facts.exercise == "american"
    )
    return read_book(source, options, pricer)


def risk(fit: Fit, book: object, sticky: Sticky, options: BookOptions) -> Risk:
    ratio = stickiness(sticky)
    with one_thread():
        return book_risk(fit, as_book(book, fit, options), ratio)


def _check_comparable(before: Fit, after: Fit) -> None:
    names = before.diagnostics.underlying, after.diagnostics.underlying
    if all(names) and names[0] != names[1]:
        raise InputError(f"before is of {names[0]} and after is of {names[1]}. Give two surfaces of one underlying.")
    shifts = before.surface.quoting.displacement, after.surface.quoting.displacement
    if shifts[0] != shifts[1]:
        raise InputError(
            f"before is shifted by {shifts[0]:g} and after by {shifts[1]:g}, so their vols differ in meaning. "
            "Fit both with the same shift."
        )


def _elapsed(before: Fit, after: Fit, days: float | None) -> float:
    first, last = before.surface.timeline, after.surface.timeline
    if first.as_of is not None and last.as_of is not None:
        if days is not None:
            raise InputError("Both surfaces have dates, so the option days does not apply. Drop it.")
        if first.venue.zone != last.venue.zone:
            raise InputError(
                f"before is on {first.venue.zone} time and after on {last.venue.zone}. Fit both with venue=."
            )
        if last.as_of < first.as_of:
            raise InputError(f"after is dated {last.label(0)}, which is before {first.label(0)}. Swap the surfaces.")
        return float((last.as_of - first.as_of) / YEAR)
    if days is None:
        if not np.array_equal(before.surface.coverage.expiries, after.surface.coverage.expiries):
            raise InputError("A surface has no date, and their expiries differ. Give the option days.")
        return 0.0
    return days_as_years(finite_number("days", days))


def explain(
    book: object, before: Queries, after: Queries, *, sticky: Sticky = "strike", days: float | None = None,
    **options: Unpack[BookOptions],
) -> pd.DataFrame:  # fmt: skip
    """A row for each position: its `pnl` from one surface to the next, and the parts that sum to it.

    Those are `spot`, `time`, `vol`, `carry` and `unexplained`. `sticky` says how much of the vols' move belongs to the
    spot's. `days` is for surfaces with no date. The book and its options are as for `Surface.risk`.
    """
    for name, given in (("before", before), ("after", after)):
        if not isinstance(given, Queries):
            raise InputError(f"{name} is a {type(given).__name__}. Give a surface, from fit or load.")
    first, last, ratio = fit_of(before), fit_of(after), stickiness(sticky)
    _check_comparable(first, last)
    elapsed = _elapsed(first, last, days)
    check_live(first.surface, elapsed, f"after is {elapsed * 365:g} days later")
    return attribute(as_book(book, first, options), first.surface, last.surface, elapsed, ratio)
