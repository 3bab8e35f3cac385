"""Writes that leave the old file or the new one, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from volweave.errors import InputError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block ends well. A `durable` file also survives a power cut."""
    target = Path(path).expanduser()
    if target.exists() and not (target.is_file() or target.is_dir()):  # a device or a pipe, such as /dev/stdout
        yield target
        return
    target = target.resolve()
    scratch = target.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        if target.is_file():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose a file in a writable folder.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: str | os.PathLike[str], text: str, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser().resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}. Choose another.") from error
    return folder
