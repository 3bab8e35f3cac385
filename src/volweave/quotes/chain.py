"""One underlying's quotes at one time, with what is known of the market around them."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Bools, Floats, Ints, Labels
from volweave.quotes.reasons import REASON_TEXTS, is_used
from volweave.quotes.timeline import Timeline


def _texts(values: Labels | list[str | None]) -> pd.api.extensions.ExtensionArray:
    """In the type that the installed pandas uses for text, with None left missing."""
    return pd.Series(values, dtype=str).array


@dataclass(frozen=True, eq=False)
class Quotes:
    """One entry per input quote, in input order. NaN means not given."""

    source: Labels  # the file's name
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
    reason: Labels  # codes of `Reason`

    def __len__(self) -> int:
        return len(self.row)

    def take(self, which: Bools | Ints) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[which] for column in fields(self)})

    @property
    def mid(self) -> Floats:
        """The middle of a two-sided market, or the single price."""
        return np.where(np.isnan(self.price), (self.bid + self.ask) / 2, self.price)

    def to_frame(self, index: pd.Index, timeline: Timeline) -> pd.DataFrame:
        numbers = ("bid", "ask", "price", "bid_vol", "vol", "ask_vol", "forward", "discount")
        columns = {
            "source": _texts(self.source),
            "row": self.row,
            "settlement": timeline.moments(self.expiry).astype("M8[s]"),
            "expiry": self.expiry,
            "strike": self.strike,
            "kind": _texts(["put", None, "call"]).take(np.nan_to_num(self.sign).astype(int) + 1),
            "exercise": _texts(["european", "american"]).take(self.american.astype(int)),
            **{name: getattr(self, name) for name in numbers},
            "used": is_used(self.reason),
            "reason": _texts(REASON_TEXTS).take(self.reason),
        }
        return pd.DataFrame(columns, index=index)


@dataclass(frozen=True, eq=False)
class Carry:
    """What the user knows of rates and dividends. Rates are continuously compounded decimals; times are years."""

    rate_times: Floats = field(default_factory=lambda: np.empty(0))
    rates: Floats = field(default_factory=lambda: np.empty(0))
    dividend_yield: float | None = None
    dividend_times: Floats = field(default_factory=lambda: np.empty(0))
    dividends: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, eq=False, repr=False)
class Chain:
    """Quotes ready to fit, as `read_chain` returns them. `notes` lists all that was inferred."""

    table: Quotes
    index: pd.Index
    timeline: Timeline
    underlying: str | None = None
    spot: float | None = None
    carry: Carry = field(default_factory=Carry)
    on_futures: bool = False
    exercise_is_known: bool = True  # if not, `table.american` is a presumption, which put-call parity may overturn
    notes: tuple[str, ...] = ()

    @property
    def as_of(self) -> pd.Timestamp | None:
        """The valuation time, on the venue's wall clock."""
        return None if self.timeline.as_of is None else pd.Timestamp(self.timeline.as_of)

    @cached_property
    def quotes(self) -> pd.DataFrame:
        """One row per input quote. `used` and `reason` cover only what can be told without a forward."""
        return self.table.to_frame(self.index, self.timeline)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Chain {self.underlying or 'unnamed'} as of {self.as_of or 'no date'}: {len(self):,} quotes>"
