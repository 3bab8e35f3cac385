"""Records: one for each quote, with our fields, as the file states them."""

from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Ints, Labels
from volweave.quotes.venues import VENUES, Venue
from volweave.vendors.layouts import Layout


@dataclass(frozen=True, eq=False)
class Records:
    """Columns by field name, all of one length. They may span several underlyings and days."""

    columns: dict[str, Labels]
    layout: Layout
    in_prices: bool
    index: pd.Index | None = None  # of the frame they came from
    notes: tuple[str, ...] = ()
    rows_state_expiry: bool = True  # or else a caption or an option gave it
    vol_unit_is_stated: bool = False
    in_normal_vols: bool = False
    is_grid: bool = False  # they came from a matrix

    def __len__(self) -> int:
        return len(self.columns["row"])

    def __getitem__(self, name: str) -> Labels:
        return self.columns[name]

    @property
    def venue_name(self) -> str:
        """Of one underlying's records. The field `venue` is empty where nothing tells."""
        return self["venue"][0] or "us"

    @property
    def venue(self) -> Venue:
        return VENUES[self.venue_name]

    @property
    def is_us_listed(self) -> bool:
        return self.venue_name == "us" and (self.layout.us_listed or self.layout.venue == "us")

    @property
    def has_strikes(self) -> bool:
        """Or else the fields of `read_positions`."""
        return "axis" not in self.columns

    @property
    def form(self) -> tuple[bool, bool, bool, bool, str]:
        """What records must share to be fitted together."""
        may_be_in_coin = self.in_prices and self.layout.premium_in_coin
        return self.in_prices, may_be_in_coin, self.in_normal_vols, self.has_strikes, self.layout.venue or "us"

    def contracts(self) -> pd.DataFrame:
        """The fields that tell one option from another."""
        keys = ("underlying", "root", "strike", "sign", "years" if np.isnat(self["settlement"]).all() else "settlement")
        return pd.DataFrame({name: self[name] for name in (*keys, "position", "structure") if name in self.columns})

    def refuse(self, at: int | np.integer, fault: str) -> NoReturn:
        raise InputError(f"{self['file'][at]}, row {self['row'][at]}: {fault}")

    def take(self, which: Bools | Ints) -> Self:
        index = None if self.index is None else self.index[which]
        return replace(self, columns={name: values[which] for name, values in self.columns.items()}, index=index)


def join(parts: list[Records]) -> Records:
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts:
        if part.form != first.form:
            names = sorted({*pd.unique(one["underlying"]) for one in (first, part)})
            are_named = len(names) > 1 and all(names)
            remedy = f"Pick one of {', '.join(names[:8])} with underlying=." if are_named else "Fit them apart."
            raise InputError(
                f"{first['file'][0]} and {part['file'][0]} differ in market, in the unit of their premiums, or in "
                f"whether they quote prices, vols by strike, normal vols or other vols. {remedy}"
            )
    indices = [part.index for part in parts if part.index is not None]
    return replace(
        first,
        columns={name: np.concatenate([part[name] for part in parts]) for name in first.columns},
        index=first.index.append(indices[1:]) if first.index is not None and len(indices) == len(parts) else None,
        notes=tuple(dict.fromkeys(*part.notes for part in parts)),
        rows_state_expiry=all(part.rows_state_expiry for part in parts),
        vol_unit_is_stated=all(part.vol_unit_is_stated for part in parts),
    )
