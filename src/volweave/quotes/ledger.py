"""What became of each quote, and why."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Self

import numpy as np

from volweave.numerics.arrays import Bools, Ints, Labels


class Reason(IntEnum):
    """A quote's fate. Those up to LOWER_BOUND shape the surface; the rest are set aside."""

    text: str

    def __new__(cls, code: int, text: str = "") -> Self:
        member = int.__new__(cls, code)
        member._value_, member.text = code, text
        return member

    FITTED = 0, "fitted"
    UPPER_BOUND = 1, "no usable bid: an upper bound only"
    LOWER_BOUND = 2, "no usable ask: a lower bound only"
    INCOMPLETE = 3, "no valid strike, expiry or kind"
    ADJUSTED = 4, "adjusted or mini contract"
    EXPIRED = 5, "expired"
    UNQUOTED = 6, "no live quote"
    NEGATIVE = 7, "negative price"
    CROSSED = 8, "crossed: bid above ask"
    DUPLICATE = 9, "duplicate of a quote at least as tight"
    MISSING_VOL = 10, "vol missing, infinite or near zero"
    TOO_LOW = 11, "price too low: under intrinsic value"
    TOO_HIGH = 12, "price too high: over the forward or strike"
    NO_TIME_VALUE = 13, "no time value, so no information on vol"
    IMPLAUSIBLE = 14, "implied vol under 0.1% or over 2000%"
    TWIN = 15, "the other option at this strike is fitted"
    REMOTE = 16, "remote: far from the money and from every other quote"
    OUTLIER = 17, "outlier: stale or mistyped, judged by its neighbours"
    THINNED = 18, "left out when the chain was thinned"
    TOO_WIDE = 19, "spread so wide that it admits any vol"
    ARBITRAGE = 20, "stale: a tradable arbitrage against its neighbours"


STALE = (Reason.OUTLIER, Reason.ARBITRAGE)  # judged wrong by other quotes
REASON_TEXTS = np.array([reason.text for reason in Reason], dtype=object)


@cache
def _is_among(reasons: tuple[Reason, ...]) -> Bools:
    return np.isin(np.arange(len(Reason)), reasons)


@dataclass(frozen=True, eq=False)
class Ledger:
    """A reason for each quote of a chain. Every stage of a fit writes here, and none can undo an earlier verdict."""

    codes: Labels

    @classmethod
    def of(cls, size: int) -> Ledger:
        return cls(np.full(size, Reason.FITTED, np.int8))

    @property
    def in_use(self) -> Bools:
        return self.codes <= Reason.LOWER_BOUND.value

    def has(self, *reasons: Reason) -> Bools:
        return _is_among(reasons).take(self.codes)

    def record(self, which: Bools | Ints, reason: Reason) -> Ledger:
        """With this reason for those of the quotes that are still in use."""
        if which.dtype == bool and not which.any():
            return self
        codes = self.codes.copy()
        codes[which] = reason.value
        return Ledger(np.where(self.in_use, codes, self.codes))

    def counts(self) -> dict[str, int]:
        return {Reason(code).text: count for code, count in enumerate(np.bincount(self.codes).tolist()) if count}

    def __str__(self) -> str:
        return "; ".join(
            f"{count:,} {text}" for text, count in sorted(self.counts().items(), key=lambda item: -item[1])
        )
