"""Each position's terms, value and Greeks."""

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Floats
from volweave.quotes.book import Book
from volweave.surface.data import SurfaceData
from volweave.surface.greeks import Greeks, greeks
from volweave.surface.overnight import term_table
from volweave.surface.prices import prices


def log_moneyness(surface: SurfaceData, strike: Floats, years: Floats) -> Floats:
    return np.log(strike + surface.quoting.displacement) - surface.curves.log_forward_at(years)


def terms(surface: SurfaceData, book: Book) -> pd.DataFrame:
    """The first columns of every table of positions."""
    dated = {} if surface.timeline.as_of is None else {"settlement": surface.timeline.moments(book.years)}
    columns = {
        "expiry": book.years,
        "strike": book.strike,
        "kind": np.where(book.sign > 0, "call", "put"),
        "exercise": np.where(book.american, "american", "european"),
        "quantity": book.quantity,
    }
    return pd.DataFrame(dated | columns, index=book.index)


def payoffs(surface: SurfaceData, book: Book) -> Floats:
    return np.maximum(book.sign * (surface.spot - book.strike), 0)


def unit_prices(surface: SurfaceData, book: Book, years: Floats) -> Floats:
    """With these years left. An option that has none is worth its payoff at the surface's spot."""
    out = payoffs(surface, book)
    for rows, is_american in book.blocks():
        live = rows[years[rows] > 0]
        k = log_moneyness(surface, book.strike[live], years[live])
        out[live] = prices(surface, k, years[live], book.sign[live], is_american=is_american)
    return out


def unit_greeks(surface: SurfaceData, book: Book, stickiness: float) -> Greeks:
    out, table = np.empty((len(Greeks._fields), len(book.years))), term_table(surface)
    for rows, is_american in book.blocks():
        k = log_moneyness(surface, book.strike[rows], book.years[rows])
        out[:, rows] = greeks(
            surface, table, k, book.years[rows], book.sign[rows], stickiness=stickiness, is_american=is_american
        )
    return Greeks(*out)
