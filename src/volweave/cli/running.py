"""What every command shares: the reading options, plain errors, and progress on standard error."""

import ast
import errno
import functools
import inspect
import os
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import typer
lazy from numba.core import event
lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress

from volweave.cli.reading import read_options
from volweave.errors import InputError, MissingExtraError

FOUND_FAULT, BAD_INPUT, UNEXPECTED = 1, 2, 3
CLOSED_PIPE = 141  # what a shell reports for any program whose reader has left

_READING = inspect.signature(read_options).parameters
_FLAGS = {name: name for name in (*_READING, "prior", "shape")} | {
    "columns": "column",
    "dividends": "dividend",
    "events": "event",
}
# A string as repr writes it.
_TEXT = "|".join(rf"{quote}(?:[^{quote}\\\n]|\\[\\'nrt]|\\x[0-9a-f]{{2}}|\\u[0-9a-f]{{4}})*{quote}" for quote in "'\"")
_KEYWORD = re.compile(rf"\b({'|'.join(_FLAGS)})=(?:True\b|(-?\d+)|'([^']*)'|\{{({_TEXT}): ({_TEXT})\}})?")


def say(message: str) -> None:
    with suppress(OSError):  # with nowhere to say it, the exit code still tells
        print(message, file=sys.stderr)


def _flag(match: re.Match[str]) -> str:
    keyword, number, value, key, entry = match.groups()
    if key:  # a mapping, as in columns={'Geld': 'bid'}
        value = shlex.quote(f"{ast.literal_eval(key)}={ast.literal_eval(entry)}")
    return f"--{_FLAGS[keyword].replace('_', '-')} {value or number or ''}".rstrip()


def as_flags(message: str) -> str:
    """The library's messages name keywords, such as as_of=; a command's user needs --as-of."""
    return _KEYWORD.sub(_flag, message)


def printable(text: str) -> str:
    """Text from a file must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, InputError | MissingExtraError):
        return BAD_INPUT, as_flags(str(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return BAD_INPUT, f"Cannot write the output: {error.strerror}. Free some space, or send it somewhere else."
    if isinstance(error, MemoryError):
        return BAD_INPUT, "There is not enough memory. Allow more, or give fewer quotes at a time."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return UNEXPECTED, f"Unexpected {type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {error}"


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a message, and never with code 1, which Python, Typer and Rich would each use for a failure."""
    try:
        yield
    except typer.Exit, typer.BadParameter:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
            raise SystemExit(CLOSED_PIPE) from None
        if isinstance(error, SystemExit):
            raise
        code, message = _explained(error)
        say(f"Error: {printable(message)}")
        raise SystemExit(code) from error


@contextmanager
def standard_streams() -> Iterator[None]:
    """Escape what the terminal cannot show, and flush while a failure can still be reported."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_errors():
            try:
                yield
            except SystemExit as ending:
                if ending.code in (0, FOUND_FAULT):  # any other code has had its message
                    print(end="", flush=True)
                raise
    finally:
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            try:
                stream.flush()
            except OSError:  # Python would try once more as it exits, and change the exit code
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function that advances by one, or that takes the count done and the total."""
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done=None, total=None: bar.update(task, completed=done, total=total, advance=int(done is None))


@contextmanager
def _announcing_compilation() -> Iterator[None]:
    class Announcer(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, _: object) -> None:
            if not self.has_spoken:
                say("Compiling volweave's inner loops. This takes a few seconds, once.")
            self.has_spoken = True

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def command(function: Callable[..., None]) -> Callable[..., None]:
    """A `reading` parameter stands for all the options of `read_options`, and receives them as one dictionary."""
    signature = inspect.signature(function)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    reads = len(own) < len(signature.parameters)

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fits use one thread, so do not start more
        with plain_errors():
            if reads:
                arguments["reading"] = read_options(**{name: arguments.pop(name) for name in _READING})
            with _announcing_compilation():
                function(**arguments)

    parameters = [*own, *(_READING.values() if reads else ())]
    run.__signature__ = signature.replace(parameters=[p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
