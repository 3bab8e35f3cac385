"""The exceptions volweave raises on purpose."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

A_FRAME, A_STREAM = "the table", "the input"  # what stands for a file's name where there is no file


def as_sentence(text: str) -> str:
    """With a capital if it starts with one of those names. A file's name keeps its case."""
    return "T" + text[1:] if re.match(rf"(?:{A_FRAME}|{A_STREAM})[ ,:/\[]", text) else text


class InputError(ValueError):
    """Input that cannot be used. The message names the value, the place and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(as_sentence(message))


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
