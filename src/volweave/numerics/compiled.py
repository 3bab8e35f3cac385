"""Numba, with the same settings everywhere, and a cache that any change to the package renews."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.extending import register_jitable

# Fused multiply-adds only: the other fast-math licences would lose NaNs, or let an answer depend on its neighbours.
_SETTINGS = {"error_model": "numpy", "fastmath": {"contract"}}


@cache
def _source_digest() -> str:
    """Compiled code holds helpers and constants from other files, while Numba watches only the function's own."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("[!.]*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


class _NamedBySource(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba writes an index before its code, so under an unchanged name another process could load the old code."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_source_digest()}"


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _NamedBySource

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # on a full disk, the next run compiles again
            for path in Path(self.cache_path).glob("*.nb[ic]"):
                if _source_digest() not in path.name:
                    path.unlink(missing_ok=True)
            super().save_overload(sig, data)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and cache on disk where any folder is writable."""
    dispatcher = numba.njit(**_SETTINGS)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def shared[Function: Callable[..., Any]](function: Function) -> Function:
    """A formula that takes arrays from Python, and numbers from compiled code."""
    return cast(Function, register_jitable(**_SETTINGS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper of compiled loops, merged into them so that they vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_SETTINGS)(function))
