"""What `risk` returns."""

from dataclasses import dataclass

import pandas as pd

from volweave.fitting.result import Fit
from volweave.moving.derived import has_typical_correlation
from volweave.quotes.book import Book
from volweave.risk.positions import log_moneyness, terms, unit_greeks
from volweave.risk.value_error import value_std

GREEKS = ("delta", "gamma", "vega", "theta", "vanna", "volga")


@dataclass(frozen=True, eq=False)
class Risk:
    """Values and Greeks are those of `Surface.greeks`, times the quantity."""

    positions: pd.DataFrame  # a row for each, in the book's order
    total: pd.Series  # value and the Greeks
    vega_by_expiry: pd.Series  # by settlement, or by years if the surface has no date
    value_std: float  # from the errors of the vols, forwards and rates together
    notes: list[str]

    def __repr__(self) -> str:
        value = f"{self.total.value:,.6g} ± {self.value_std:,.3g}"
        return f"<Risk of {len(self.positions):,} positions: value {value}>"


def _limits(fit: Fit) -> list[str]:
    """What `value_std` cannot know."""
    notes = []
    if has_typical_correlation(fit):
        notes.append(
            "The surface keeps no posterior, so value_std takes its vols' errors to have a typical correlation."
        )
    if fit.surface.carry_errors is None:
        notes.append("The surface was saved by volweave 0.1, so value_std leaves out forwards and rates. Fit it again.")
    return notes


def book_risk(fit: Fit, book: Book, stickiness: float) -> Risk:
    surface = fit.surface
    unit, k = unit_greeks(surface, book, stickiness), log_moneyness(surface, book.strike, book.years)
    sized = {"value": book.quantity * unit.price} | {name: book.quantity * getattr(unit, name) for name in GREEKS}
    positions = terms(surface, book).assign(
        vol=surface.vol(k, book.years), price=unit.price, **sized, extrapolated=surface.coverage.excludes(k, book.years)
    )
    by_expiry = positions.reset_index(drop=True).groupby(positions.columns[0]).vega.sum()
    notes = [*book.notes, *_limits(fit)]
    return Risk(positions, positions[list(sized)].sum(), by_expiry, value_std(fit, book, unit), notes)
