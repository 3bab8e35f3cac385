"""Checks on the files that a command will write, made before it writes any."""

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path

from volweave.errors import InputError
from volweave.storage.atomic import WriteError, is_stream, refuse_read_only, writing


def _identity(path: Path) -> Hashable:
    """The same for every link to a file, and every spelling of its name."""
    try:
        status = path.stat()
    except OSError:
        status = None
    # Some network drives give every file the inode 0.
    return (status.st_dev, status.st_ino) if status and status.st_ino else os.path.normcase(os.path.realpath(path))


def files_read(files: Iterable[Path], options: Mapping[str, object]) -> list[Path]:
    """The quote files, the file behind standard input, and the file that the reading options name."""
    rate = options.get("rate")
    named = [Path(rate)] if isinstance(rate, str | os.PathLike) else []
    return [Path("/dev/stdin") if str(path) == "-" else path for path in (*files, *named)]


def check_outputs(inputs: Iterable[Path], *outputs: Path | None) -> None:
    """Refuse before the work, rather than overwrite an input or fail after it."""
    taken = {_identity(path.expanduser()) for path in inputs}
    for given in filter(None, outputs):
        with writing(given):
            if is_stream(path := given.expanduser()):
                continue
            if (identity := _identity(path)) in taken:
                raise InputError(f"{given} is also an input or another output. Write somewhere else.")
            taken.add(identity)
            folder = Path(os.path.realpath(path)).parent
            if path.is_dir() or not folder.is_dir():
                raise WriteError(
                    f"Cannot write {given}: it is a folder, or its folder does not exist. Write somewhere else."
                )
            if not os.access(folder, os.W_OK):
                raise WriteError(f"The folder {folder} is read-only. Make it writable, or write somewhere else.")
            refuse_read_only(path)


def refuse_to_replace(foreign: list[Path], writer: str) -> None:
    """For a command that is given a folder, and chooses the names in it by itself."""
    if foreign:
        others = f" The same holds for {len(foreign) - 1:,} more, such as {foreign[-1]}." if len(foreign) > 1 else ""
        raise InputError(
            f"{foreign[0]} would be overwritten, and {writer} did not write it. "
            f"Move it, or choose another output folder.{others}"
        )
