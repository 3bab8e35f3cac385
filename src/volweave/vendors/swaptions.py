"""The marks of a table of rates, and a column `tenor` that is the underlying swap's and not the option's."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.dates import tenor_years
from volweave.vendors.cells import Column
from volweave.vendors.layouts import normalise
from volweave.vendors.options import ReadOptions
from volweave.vendors.tables import Table

TENOR_NAMES = ("tenor", "swaptenor")
TENORS_APART = 0.9  # years; swaps run for whole years, and a label for an expiry is never this far out


def spare_tenors(table: Table, columns: Mapping[str, Column]) -> Column | None:
    """A column of tenors, beside those that give the expiries and the underlying."""
    used = {columns[name].position for name in ("expiry", "years", "days", "underlying") if name in columns}
    places = [at for at, name in enumerate(table.header) if normalise(name) in TENOR_NAMES and at not in used]
    return Column(table, places[0]) if places else None


def _years(tenors: Column) -> Floats:
    return tenors.map(lambda value: tenor_years(value) or np.nan, np.nan, float)


def check_one_swap(tenors: Column, fields: Mapping[str, Labels]) -> None:
    """Options on swaps of different lengths must not be fitted as one smile."""
    smile = [fields[name] for name in ("underlying", "as_of", "settlement", "years")]
    has_expiry = np.isfinite(fields["years"]) | ~np.isnat(fields["settlement"])
    years = pd.Series(_years(tenors)).where(has_expiry).groupby(smile, dropna=False)
    if (years.max() - years.min() > TENORS_APART).any():
        raise InputError(
            f"{tenors.table.name} has several tenors at one expiry, as a swaption cube does. Pass "
            f"columns={{{tenors.name!r}: 'underlying'}} and pick one with underlying=, or drop that column."
        )


def are_swap_tenors(tenors: Column, expiry: Floats) -> bool:
    """FX and futures have tenors too, but theirs only name the expiry."""
    return bool((np.abs(_years(tenors) - expiry) > TENORS_APART).any())


def has_rate_columns(columns: Mapping[str, Column], options: ReadOptions, *, is_placed: bool) -> bool:
    """Those that no other market uses."""
    has_offsets = is_placed and ("offset_bp" in columns or options.get("axis") == "offset_bp")
    return has_offsets or ("underlying" in columns and normalise(columns["underlying"].name) == "swaptenor")
