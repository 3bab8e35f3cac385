"""A book's profit or loss between two surfaces, split by repricing it.

Time passes first, as for theta, and then the spot moves, as in `shift`. From there the later vols and the later carry
are each put in alone. What they do only together is unexplained.
"""

import numpy as np
import pandas as pd

from volweave.market.curves import Curves, from_now
from volweave.moving.carry import carried_on, resting_spot
from volweave.numerics.arrays import Floats
from volweave.quotes.book import Book
from volweave.risk.positions import payoffs, terms, unit_prices
from volweave.surface.data import SurfaceData
from volweave.surface.overnight import later_total_vol, share_spent
from volweave.surface.prices import prices_at

PARTS = ("spot", "time", "vol", "carry", "unexplained")


def _spots(before: SurfaceData, after: SurfaceData, elapsed: float) -> tuple[float, float]:
    """Once time has passed, and once it has moved as the quotes did. On futures that is one contract's move."""
    earlier, later = before.curves, after.curves
    level = resting_spot(earlier, elapsed)
    if not earlier.on_futures:
        return level, level * later.implied_spot / earlier.implied_spot
    first = after.coverage.expiries[:1]
    return level, level * float(later.forward(first)[0] / earlier.forward(first + elapsed)[0])


def _stages(
    before: SurfaceData, after: SurfaceData, elapsed: float, stickiness: float, curves: tuple[Curves, Curves],
    log_strike: Floats, years: Floats, sign: Floats, is_american: bool,
) -> list[Floats]:  # fmt: skip
    """Prices once time has passed; once the spot has moved too; and then with the later vols, or the later carry."""
    (waited, moved), left = curves, from_now(years, elapsed)
    k_waited, k_moved, k_after = (log_strike - one.log_forward_at(left) for one in (waited, moved, after.curves))
    spent = share_spent(before, years, elapsed) if elapsed else 0 * years
    vol_waited, vol_moved = (
        later_total_vol(before, k, years, spent) for k in (k_waited, k_moved + stickiness * (k_waited - k_moved))
    )
    states = (
        (waited, k_waited, vol_waited),
        (moved, k_moved, vol_moved),
        (moved, k_moved, np.sqrt(after.variance(k_after, left))),
        (after.curves, k_after, vol_moved),
    )
    return [prices_at(one, k, left, total_vol, sign, is_american=is_american) for one, k, total_vol in states]


def attribute(book: Book, before: SurfaceData, after: SurfaceData, elapsed: float, stickiness: float) -> pd.DataFrame:
    """An option that has expired is worth its payoff at the later spot, and only time and the spot have moved it."""
    left, levels = from_now(book.years, elapsed), _spots(before, after, elapsed)
    waited, moved = (carried_on(before, elapsed, level, with_gap=True).curves for level in levels)
    first, last = unit_prices(before, book, book.years), unit_prices(after, book, left)
    stages = np.array([payoffs(before, book), last, last, last])
    log_strike = np.log(book.strike + before.quoting.displacement)
    for rows, is_american in book.blocks():
        live = rows[left[rows] > 0]
        option = log_strike[live], book.years[live], book.sign[live], is_american
        stages[:, live] = _stages(before, after, elapsed, stickiness, (waited, moved), *option)
    with_time, with_spot, with_vol, with_carry = stages
    parts = [with_spot - with_time, with_time - first, with_vol - with_spot, with_carry - with_spot]
    parts.append(last - with_vol - with_carry + with_spot)
    sized = book.quantity * np.array([last - first, *parts]) + 0.0  # adding zero turns -0.0 into 0.0
    return terms(before, book).assign(**dict(zip(("pnl", *PARTS), sized, strict=True)))
