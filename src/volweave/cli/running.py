"""What every command shares: the reading options, plain errors, and progress on standard error."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from volweave.cli.reading import read_options
from volweave.errors import InputError, MissingExtraError

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
CalendarOrder = Annotated[
    bool | None,
    typer.Option(
        help="Whether total variance must rise with expiry. By default it must, except on futures.", show_default=False
    ),
]
BAD_INPUT, FOUND_FAULT = 2, 1

_READING = inspect.signature(read_options).parameters
_FLAGS = {name: name for name in (*_READING, "prior")} | {
    "columns": "column",
    "dividends": "dividend",
    "events": "event",
}
_KEYWORD = re.compile(rf"\b({'|'.join(_FLAGS)})=(?:True\b|'([^']*)')?")


def say(message: str) -> None:
    print(message, file=sys.stderr)


def as_flags(message: str) -> str:
    """The library's messages name keywords, such as as_of=; a command's user needs --as-of."""
    return _KEYWORD.sub(lambda match: f"--{_FLAGS[match[1]].replace('_', '-')} {match[2] or ''}".rstrip(), message)


def printable(text: str) -> str:
    """Text from a file must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def check_outputs(inputs: list[Path], *outputs: Path | None) -> None:
    """Refuse before the work, rather than overwrite an input or fail after it."""
    taken = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is also an input or another output. Choose another file to write.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist. Choose another file.")
        taken.append(path.resolve())


@contextmanager
def progress_bar(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function that advances by one, or that takes the count done and the total."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done=None, total=None: bar.update(task, completed=done, total=total, advance=int(done is None))


@contextmanager
def _announcing_compilation() -> Iterator[None]:
    from numba.core import event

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
        try:
            if reads:
                arguments["reading"] = read_options(**{name: arguments.pop(name) for name in _READING})
            with _announcing_compilation():
                function(**arguments)
        except (InputError, MissingExtraError) as error:
            say(f"Error: {printable(as_flags(str(error)))}")
            raise typer.Exit(BAD_INPUT) from error

    parameters = [*own, *(_READING.values() if reads else ())]
    run.__signature__ = signature.replace(parameters=[p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
