"""Checks at the public boundary. Below it, arguments are trusted."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from volweave.errors import InputError
from volweave.formulas.black import BLOCK
from volweave.numerics.arrays import Floats, flatten

Exercise = Literal["european", "american"]
Sticky = Literal["strike", "moneyness"] | float
LARGEST_STICKINESS = 10.0
SIGNS = {"call": 1.0, "c": 1.0, "put": -1.0, "p": -1.0}


def numbers(name: str, given: object) -> Floats:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is {given!r:.60}. Give a number, or an array of numbers.") from error


def between(name: str, given: object, low: float, high: float, remedy: str) -> Floats:
    """The values, if all lie strictly between the limits."""
    values = numbers(name, given)
    if values.size and not (low < values.min() and values.max() < high):
        at = np.unravel_index(np.argmin((values > low) & (values < high)), values.shape)
        raise InputError(f"{name}{list(map(int, at)) or ''} is {values[at]:g}. {remedy}")
    return values


def positive(name: str, given: object) -> Floats:
    return between(name, given, 0, np.inf, "Give a positive, finite number.")


def days_as_years(days: float) -> float:
    if days < 0:
        raise InputError(f"days is {days:g}. Give the calendar days that pass, which cannot be negative.")
    return days / 365


def signs(kind: ArrayLike) -> Floats:
    kinds = np.asarray(kind)
    kinds = kinds if kinds.dtype.kind == "U" else kinds.astype(str)  # a missing value then compares as text
    values = np.asarray((kinds == "call") - (kinds == "put").astype(float))
    for other in set(kinds[values == 0].tolist()):
        if str(other).lower() not in SIGNS:
            raise InputError(f"kind is {other!r}. Give 'call' or 'put'.")
        values[kinds == other] = SIGNS[other.lower()]
    return values


def choice(name: str, given: str, *choices: str) -> str:
    if given not in choices:
        raise InputError(f"{name} is {given!r}. Choose from: {', '.join(map(repr, choices))}.")
    return given


def whole_number(name: str, given: object, least: int, most: float = np.inf) -> int:
    """A float such as 1e5 counts too."""
    is_whole = isinstance(given, int | np.integer) or (isinstance(given, float) and given.is_integer())
    if not (is_whole and least <= given <= most):  # type: ignore[operator]
        limits = f"of {least} or more" if most == np.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} is {given!r:.60}. Give a whole number {limits}.")
    return int(given)  # type: ignore[call-overload]


def is_american(exercise: str) -> bool:
    return choice("exercise", exercise, "european", "american") == "american"


def stickiness(sticky: object) -> float:
    """The skew-stickiness ratio: how many times the skew the vol at the money moves by, for a move in ln spot."""
    if isinstance(sticky, str):
        return float(choice("sticky", sticky, "strike", "moneyness") == "strike")
    if isinstance(sticky, float | int) and abs(sticky) < LARGEST_STICKINESS:
        return float(sticky)
    remedy = "Give 'strike', 'moneyness' or one skew-stickiness ratio, such as 1.5."
    if (ratio := between("sticky", sticky, -LARGEST_STICKINESS, LARGEST_STICKINESS, remedy)).ndim:
        raise InputError(f"sticky is {sticky!r:.60}. {remedy}")
    return float(ratio)


def check_shapes(*arguments: Floats) -> None:
    try:
        np.broadcast(*arguments)
    except ValueError as error:
        shapes = ", ".join(str(argument.shape) for argument in arguments)
        raise InputError(
            f"The arguments' shapes {shapes} do not broadcast. For a grid, give one as x[:, None]."
        ) from error


def in_blocks(function: Callable[..., np.ndarray], *arguments: Floats) -> np.ndarray:
    """Broadcast, and apply a function of vectors a block at a time, so that its temporaries stay in the cache."""
    check_shapes(*arguments)
    shape, vectors = flatten(*arguments)
    result = function(*(vector[:BLOCK] for vector in vectors))
    if len(vectors[0]) > BLOCK:
        first, result = result, np.empty((*result.shape[:-1], len(vectors[0])), result.dtype)
        result[..., :BLOCK] = first
        for start in range(BLOCK, len(vectors[0]), BLOCK):
            result[..., start : start + BLOCK] = function(*(vector[start : start + BLOCK] for vector in vectors))
    return result.reshape(result.shape[:-1] + shape)[()]
