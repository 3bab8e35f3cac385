"""What a user can tell the reader where a file is silent."""

import inspect
import math
import os
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol, TypedDict, get_args, get_origin, get_type_hints

import numpy as np

from volweave.errors import InputError
from volweave.quotes.chain import RateCurve
from volweave.quotes.dates import DateOrder, Duration, Moment
from volweave.quotes.venues import VenueName
from volweave.vendors.displacement import HIGHEST_LEVEL, shift_advice

LARGEST_RATE = 0.5
LARGEST_SCALE = 1e12
_FLAG_TEXTS = ("0", "1", "False", "True")


class HasDiscountCurve(Protocol):
    """A `Surface`, which lies above the reader."""

    def discount(self, expiry: Any) -> Any: ...


# One rate, a curve by date or years, IvyDB's zero-curve file, or another surface or its file.
type Rate = float | Mapping[Moment | float, float] | str | os.PathLike[str] | HasDiscountCurve | RateCurve

DeltaType = Literal["spot", "forward"]
AtmType = Literal["dns", "forward"]
StrangleType = Literal["market", "smile"]
_SCHEDULED = ("delta_type", "premium_adjusted", "atm", "strangle")  # these may be mappings by expiry


class ReadOptions(TypedDict, total=False):
    """Keywords of `read_chain` and `fit`. Each may be left out, or None."""

    as_of: Moment | None  # the valuation time; picks one day of a panel
    underlying: str | None  # the name; picks one of several
    venue: VenueName | None  # sets the zone, hours, holidays and settlement time
    spot: float | None
    forward: float | None  # of every expiry: the futures price, for options on one future
    expiry: Moment | Duration | float | None  # for a file of one expiry that does not state it
    exercise: Literal["european", "american"] | None
    rate: Rate | None
    dividend_yield: float | None
    dividends: Mapping[Moment | float, float] | None  # cash, by ex-date
    futures: bool | None  # the options are on futures
    columns: Mapping[str, str] | None  # your column's name: our field's name
    vol_unit: Literal["decimal", "percent", "bp"] | None
    premium: Literal["cash", "coin"] | None
    strike_scale: float | None  # multiplies the file's strikes: 0.01 for cents
    premium_scale: float | None  # multiplies its premiums
    use_last: bool | None  # fit last trade prices where there is no live quote
    date_order: DateOrder | None
    decimal: Literal[".", ","] | None
    kind: Literal["call", "put"] | None  # for a file that does not say
    vol_type: Literal["lognormal", "normal"] | None  # Black's or Bachelier's
    shift: float | None  # added to every strike and forward, so that they are positive
    axis: Literal["strike", "moneyness", "delta", "offset_bp"] | None  # what the numbers along a matrix are
    moneyness: Literal["spot", "forward"] | None  # what the strike is divided by
    # Conventions of quotes by delta. A mapping gives the one that holds from each expiry on.
    delta_type: DeltaType | Mapping[Moment | float, DeltaType] | None
    premium_adjusted: bool | Mapping[Moment | float, bool] | None
    atm: AtmType | Mapping[Moment | float, AtmType] | None
    strangle: StrangleType | Mapping[Moment | float, StrangleType] | None


_HINTS = get_type_hints(ReadOptions)


def shows_options[Function: Callable[..., object]](function: Function) -> Function:
    """Spell out a function's `**options` in its signature, so that `help()` and notebooks list them."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)  # a method may name its class
    own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for name, hint in _HINTS.items()
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *options])  # type: ignore[attr-defined]
    return function


def finite_number(name: str, value: object) -> float:
    try:
        if math.isfinite(number := float(value)):  # type: ignore[arg-type]
            return number
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"{name} is {value!r}. Give a finite number.")


def checked_rate(name: str, value: object) -> float:
    rate = finite_number(name, value)
    if abs(rate) > LARGEST_RATE:
        raise InputError(f"{name} is {rate:g}, which means {rate:.0%} a year. Give it as a decimal: {rate / 100:g}.")
    return rate


def displacement_of(options: ReadOptions) -> float:
    given = options.get("shift")
    displacement = 0.0 if given is None else finite_number("shift", given)
    if displacement and not 1 / LARGEST_SCALE <= displacement < HIGHEST_LEVEL:
        raise InputError(f"shift is {given!r}. Give the positive amount to add to strikes and forwards, such as 0.03.")
    return displacement


def _check_columns(columns: object) -> None:
    if not (isinstance(columns, Mapping) and all(isinstance(name, str) for pair in columns.items() for name in pair)):
        raise InputError(f"columns is {columns!r:.80}. Give text, as in columns={{'Geld': 'bid'}}.")
    first: dict[str, str] = {}
    for column, field in columns.items():
        if first.setdefault(field, column) != column:
            raise InputError(
                f"columns= maps both {first[field]!r} and {column!r} to {field!r}. Map only one or, for a call and a "
                "put in one row, use names such as call_bid and put_bid."
            )


def _check_choice(name: str, value: object) -> None:
    """Of an option whose type is a Literal or bool."""
    kind = get_args(_HINTS[name])[0]  # the first of its union
    if get_origin(kind) is Literal and not (isinstance(value, str) and value in get_args(kind)):
        raise InputError(f"{name} is {value!r:.80}. Choose from: {', '.join(map(repr, get_args(kind)))}.")
    # By its text, as NumPy's durations count as integers and must not be compared with one.
    if kind is bool and not (isinstance(value, int | np.bool_ | np.integer) and str(value) in _FLAG_TEXTS):
        raise InputError(f"{name} is {value!r:.80}. Give True or False.")


def check_options(options: ReadOptions) -> None:
    displacement = displacement_of(options)
    for name, value in options.items():
        if name not in _HINTS:
            raise TypeError(f"Unknown option {name!r}. The reader's options are: {', '.join(_HINTS)}.")
        if value is None:
            continue
        if name == "underlying" and not isinstance(value, str):
            raise InputError(f"underlying is {value!r:.80}. Give text, as in underlying='SPX'.")
        if name == "columns":
            _check_columns(value)
        if name in _SCHEDULED and isinstance(value, Mapping) and value:
            for choice in value.values():
                _check_choice(name, choice)
        else:
            _check_choice(name, value)
        if name in ("spot", "forward") and (level := finite_number(name, value)) + displacement <= 0:
            raise InputError(f"{name} is {value!r}. {shift_advice(level, displacement)}; or correct it.")
        if name.endswith("_scale") and not 1 / LARGEST_SCALE <= finite_number(name, value) <= LARGEST_SCALE:
            raise InputError(f"{name} is {value!r}. Give the positive number to multiply by, such as 0.01 for cents.")
