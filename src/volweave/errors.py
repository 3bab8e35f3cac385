"""The exceptions volweave raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used. The message names the value, the place and the remedy."""


class MissingExtraError(ImportError):
    """A feature needs an optional dependency that is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the name of the extra that supplies it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This feature needs {error.name}. In the volweave folder, run: pip install '.[{extra}]'"
        ) from error
