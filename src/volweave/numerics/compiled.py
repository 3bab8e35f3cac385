"""Numba, with the same settings everywhere."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds only: the other fast-math licences would lose NaNs, or let an answer depend on its neighbours.
_SETTINGS = {"error_model": "numpy", "fastmath": {"contract"}}


def compiled(function: Function) -> Function:
    """Compile on first use, and cache on disk where any folder is writable."""
    dispatcher = numba.njit(**_SETTINGS)(function)
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A helper of compiled loops, merged into them so that they vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_SETTINGS)(function))
