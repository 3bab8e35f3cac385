"""Dates into years, the way one chain counts them."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.dates import parse_lone_stamp, tenor_years
from volweave.quotes.venues import VENUES, YEAR, Venue


@dataclass(frozen=True, eq=False)
class Timeline:
    """A chain's valuation time, venue and settlement times. Years are ACT/365 on the venue's wall clock."""

    as_of: np.datetime64 | None = None
    venue_name: str = "us"
    settlements: Labels = field(default_factory=lambda: np.empty(0, "M8[ms]"))

    @property
    def venue(self) -> Venue:
        return VENUES[self.venue_name]

    def years(self, when: object, name: str = "expiry") -> Floats:
        """Years from the valuation time. Numbers pass through; a bare date is its last settlement, or its close."""
        values = np.asarray(when, dtype=object if isinstance(when, list | tuple) else None)
        if values.dtype.kind in "fiu":
            return values.astype(float, copy=False)
        if values.dtype.kind == "m":
            return values.astype("m8[ms]") / YEAR
        codes, distinct = pd.factorize(values.ravel(), use_na_sentinel=False)
        if values.dtype == object and pd.api.types.infer_dtype(distinct, skipna=False) == "mixed":
            return np.reshape([self.years(item, name) for item in values.flat], values.shape)
        return np.array([self._years_to(value, name) for value in distinct])[codes].reshape(values.shape)

    def _years_to(self, value: object, name: str) -> float:
        if isinstance(value, int | float | np.number) and not isinstance(value, np.timedelta64):
            with suppress(OverflowError):
                return float(value)
        if (years := tenor_years(value)) is not None:
            return years
        if (stamp := parse_lone_stamp(value)) is None:
            raise InputError(
                f"{name} is {str(value)!r}. Give years as a number, a tenor such as 3M, or a date such as '2024-06-21'."
            )
        if self.as_of is None:
            raise InputError(f"{name} is the date {value}, but the chain has no valuation date. Give years, or as_of=.")
        moment = stamp.at(self.venue)
        that_day = self.settlements[self.settlements.astype("M8[D]") == moment.astype("M8[D]")]
        return float(((that_day.max() if stamp.is_bare and len(that_day) else moment) - self.as_of) / YEAR)

    def moments(self, years: Floats) -> Labels:
        """The inverse of `years`, to the minute. All NaT without a valuation time."""
        start = np.datetime64("NaT", "ms") if self.as_of is None else self.as_of
        milliseconds = years * 365 * 86400e3 + 30e3  # with half a minute more, as the cast to minutes rounds down
        return (start + milliseconds.astype("m8[ms]")).astype("M8[m]")

    def label(self, years: float) -> str:
        """An expiry in the user's terms."""
        if self.as_of is None:
            return f"{years:.4g}y"
        moment = self.moments(np.array([years]))[0]
        return str(moment.astype("M8[D]") if moment == self.venue.close_on(moment) else moment).replace("T", " ")
