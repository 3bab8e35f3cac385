"""One underlying's quotes at one time, with what is known of the market around them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats, Ints, Labels
from volweave.quotes.ledger import REASON_TEXTS, Ledger
from volweave.quotes.products import INDEX_ROOTS, product_named
from volweave.quotes.quoting import Quoting
from volweave.quotes.timeline import Timeline


def _texts(values: Labels | list[str | None]) -> pd.api.extensions.ExtensionArray:
    """In the type that the installed pandas uses for text, with None left missing."""
    return pd.Series(values, dtype=str).array


@dataclass(frozen=True, eq=False)
class Quotes:
    """One entry per input quote, in input order. NaN means not given."""

    file: Labels  # its name
    row: Ints  # its line in that file, or its position in a frame
    expiry: Floats  # years
    strike: Floats
    sign: Floats  # 1 for a call, -1 for a put
    bid: Floats
    ask: Floats
    price: Floats
    bid_vol: Floats
    vol: Floats
    ask_vol: Floats
    forward: Floats
    discount: Floats
    american: Bools

    def __len__(self) -> int:
        return len(self.row)

    def take(self, which: Bools | Ints) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[which] for column in fields(self)})

    def refuse(self, at: int | np.integer, fault: str) -> NoReturn:
        raise InputError(f"{self.file[at]}, row {self.row[at]}: {fault}")

    @cached_property
    def mid(self) -> Floats:
        """The middle of a two-sided market, or the single price."""
        return np.where(np.isnan(self.price), (self.bid + self.ask) / 2, self.price)

    @property
    def are_prices(self) -> bool:
        """Or else vols."""
        return bool(np.isfinite(np.fmax(np.fmax(self.bid, self.ask), self.price)).any())


@dataclass(frozen=True, eq=False)
class RateCurve:
    """Continuously compounded zero rates, linear between their times and flat outside them."""

    times: Floats
    rates: Floats
    stds: Floats  # zero for rates that the user states
    is_firm: bool = True  # or else a prior, which the chain's own quotes may move

    def rate(self, years: Floats) -> Floats:
        return np.interp(years, self.times, self.rates)

    def discount(self, years: Floats) -> Floats:
        return np.exp(-self.rate(years) * years)

    def std(self, years: Floats) -> Floats:
        return np.interp(years, self.times, self.stds)


@dataclass(frozen=True, eq=False)
class StatedCarry:
    """What the user knows of rates and dividends. Times are years."""

    rates: RateCurve | None = None
    dividend_yield: float | None = None
    dividend_times: Floats = field(default_factory=lambda: np.empty(0))
    dividends: Floats = field(default_factory=lambda: np.empty(0))
    declares_dividends: bool = False  # even if it is that there are none

    def dividends_before(self, years: Floats) -> Floats:
        """The present value of the cash dividends up to each of these times."""
        rates = self.rates.rate(self.dividend_times) if self.rates else 0.0
        return (years[:, None] >= self.dividend_times) @ (self.dividends * np.exp(-rates * self.dividend_times))


@dataclass(frozen=True, eq=False, repr=False)
class Chain:
    """Quotes ready to fit, as `read_chain` returns them. `notes` lists all that was inferred.

    Under `shift=`, `spot` and `table` are those of the shifted underlying, while `quotes` is in your own units.
    """

    table: Quotes
    ledger: Ledger  # of what can be told without a forward
    index: pd.Index
    timeline: Timeline
    underlying: str | None = None
    spot: float | None = None
    carry: StatedCarry = field(default_factory=StatedCarry)
    on_futures: bool = False
    exercise_is_known: bool = True  # if not, `table.american` is a presumption, which put-call parity may overturn
    notes: tuple[str, ...] = ()
    quoting: Quoting = field(default_factory=Quoting)
    placed_on: Floats | None = None  # for vols by delta or the like: provisional forwards, which gave them strikes

    @property
    def as_of(self) -> pd.Timestamp | None:
        """The valuation time, on the venue's wall clock."""
        return None if self.timeline.as_of is None else pd.Timestamp(self.timeline.as_of)

    def placed(self, forward_at: Callable[[Floats], Floats]) -> Chain:
        """If its strikes are provisional, with each quote at the same moneyness on these forwards."""
        if self.placed_on is None:
            return self
        forward = forward_at(np.maximum(np.nan_to_num(self.table.expiry), 0))
        table = replace(self.table, strike=self.table.strike * forward / self.placed_on)
        return replace(self, table=table, placed_on=None)

    @property
    def may_be_stock(self) -> bool:
        """Or a fund: whether it may have cash dividends and earnings. Futures, indices, coins and rates have none."""
        name = self.underlying or ""
        is_known_other = name in INDEX_ROOTS or (product_named(name) is not None and not self.table.american.any())
        return not (self.on_futures or self.timeline.venue.never_closes or self.quoting.is_rate_like or is_known_other)

    @property
    def quotes(self) -> pd.DataFrame:
        """One row per input quote. `used` and `reason` cover only what can be told without a forward."""
        return self.to_frame(self.ledger)

    def to_frame(self, ledger: Ledger) -> pd.DataFrame:
        table, numbers = self.table, ("bid", "ask", "price", "bid_vol", "vol", "ask_vol", "forward", "discount")
        columns = {
            "source": _texts(table.file),
            "row": table.row,
            "settlement": self.timeline.moments(table.expiry).astype("M8[s]"),
            "expiry": table.expiry,
            "strike": table.strike,
            "kind": _texts(["put", None, "call"]).take(np.nan_to_num(table.sign).astype(int) + 1),
            "exercise": _texts(["european", "american"]).take(table.american.astype(int)),
            **{name: getattr(table, name) for name in numbers},
            "used": ledger.in_use,
            "reason": _texts(REASON_TEXTS).take(ledger.codes),
        }
        columns |= {name: self.quoting.undisplaced(getattr(table, name)) for name in ("strike", "forward")}
        return pd.DataFrame(columns, index=self.index, copy=True)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Chain {self.underlying or 'unnamed'} as of {self.as_of or 'no date'}: {len(self):,} quotes>"
