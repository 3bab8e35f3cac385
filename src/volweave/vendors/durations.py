"""Expiries that are given as a length of time: years, days, tenors or durations."""

from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np

from volweave.errors import InputError
from volweave.numerics.arrays import Floats
from volweave.quotes.dates import tenor_years
from volweave.vendors import limits
from volweave.vendors.cells import Column, is_blank, read_number
from volweave.vendors.conflicts import Conflicts
from volweave.vendors.layouts import normalise

SMALLEST_DATE_NUMBER = 20_000  # a spreadsheet's day count, a Unix time and 20240621 are all larger
# Two counts of one period may differ by this much, through rounding or their day-count conventions.
SAME_DAYS, SAME_SHARE = 0.9, 0.1
TENOR_DAYS = 4.5  # by which weekends and holidays may put an expiry after its tenor


class Durations(NamedTuple):
    years: Floats | None = None
    is_expiry_column: bool = False  # so that it holds no dates
    is_in_years: bool = False  # rather than counted in days


def _first(column: Column) -> object:
    return next((value for value in column.values if not is_blank(value)), "0")


def _tenors(column: Column) -> Floats | None:
    """None if the column does not start with a tenor or a duration."""

    def read(value: object) -> float:
        years = tenor_years(value)
        return column.refuse(value, "not a tenor such as 3M. Correct it.") if years is None else years

    return None if tenor_years(_first(column)) is None else column.map(read, np.nan, float)


def _is_nominal(value: object) -> bool:
    """A tenor such as 1M only names an expiry, so a count of days beside it is the more exact."""
    return is_blank(value) or (isinstance(value, str) and ":" not in value and tenor_years(value) is not None)


def _look_like_days(values: Floats) -> bool:
    """Whole years past five come as a ladder such as 1, 2, 5, 10, 30. Other whole numbers may be days."""
    if values.max() > limits.YEARS:
        return True
    if (values % 1 != 0).any() or values.max() <= 5:
        return False
    long = values[values > 10]
    is_ladder = np.isin(values, (5, 10)).any() and ((long % 5 == 0) | (long == 12)).all()
    return not is_ladder or bool(values.min() > 5 and values.max() != 10)


def _years(column: Column, mark: str | None, is_chosen: bool = False) -> Floats:
    if (tenors := _tenors(column)) is not None:
        return tenors
    years = column.numbers(mark)
    known = years[np.isfinite(years)]
    if len(known) and not (is_chosen or normalise(column.name) == "years") and _look_like_days(known):
        raise InputError(
            f"{column.table.place(int(np.nanargmax(years)), column.position)} holds {known.max():g}, which looks like "
            f"days. Pass columns={{{column.name!r}: 'days'}}, or map it to 'years' (up to {limits.YEARS:g})."
        )
    return years


def _holds_dates(column: Column, mark: str | None) -> bool:
    first = _first(column)
    number = read_number(str(first).strip(), mark if mark and isinstance(first, str) else ".")
    return tenor_years(first) is None and (number is None or number > SMALLEST_DATE_NUMBER)


def read_durations(conflicts: Conflicts, mark: str | None, *, has_symbols: bool) -> Durations:
    """The years to each expiry, from the first of the columns `expiry`, `years` and `days` that counts them."""
    columns, found = conflicts.columns, {}
    is_dated = "expiry" in columns and _holds_dates(columns["expiry"], mark)
    if "expiry" in columns and not is_dated:
        found["expiry"] = _years(columns["expiry"], mark)
    if "years" in columns:
        # A column named T may hold anything, so it is refused only if nothing else gives the time.
        with suppress(InputError) if found or is_dated or has_symbols else nullcontext():
            found["years"] = _years(columns["years"], mark, "years" in conflicts.chosen)
    if "days" in columns:
        with suppress(InputError) if found else nullcontext():
            tenors = _tenors(columns["days"])
            found["days"] = columns["days"].numbers(mark) / 365 if tenors is None else tenors
    if not found:
        return Durations()
    (first, years), *others = found.items()
    is_nominal = first == "expiry" and all(map(_is_nominal, columns["expiry"].values))
    for name, other in others:
        with np.errstate(invalid="ignore"):
            slack = np.maximum(np.where(is_nominal & (other > years), TENOR_DAYS, SAME_DAYS) / 365, SAME_SHARE * years)
            differ = np.abs(years - other) > slack
        differ &= not (is_dated or has_symbols)  # dates outrank both
        rivals = {name: other, first: years} if is_nominal else {first: years, name: other}
        years = conflicts.settle("time to expiry", rivals, differ)
    return Durations(years, first == "expiry", first != "days")


def given_years(expiry: object) -> float | None:
    """The years in the option `expiry`, or None if it may be a date. Whole numbers over five may be days."""
    if (years := tenor_years(expiry)) is not None:
        return years
    if isinstance(expiry, int | float | np.integer | np.floating) and -limits.YEARS <= expiry <= limits.YEARS:
        return float(expiry) if expiry <= 5 or expiry % 1 > 0 else None
    return None
