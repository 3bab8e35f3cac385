"""Writes that leave the old file or the new one, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from volweave.errors import InputError

PARTIAL_FILES = "." + "[0-9a-f]" * 16 + ".partial"  # a glob for what a killed write leaves


class WriteError(InputError):
    """The fault lies in the place written to, and not in any quotes."""


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the place and the cause of a failed write."""
    try:
        yield
    except BrokenPipeError:  # the reader has left, so there is nothing to mend
        raise
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Choose a writable folder with free space."
        ) from error


def is_stream(path: Path) -> bool:
    """A device or a pipe, or standard output even where the shell has pointed it at a file."""
    if path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


def refuse_read_only(path: Path) -> None:
    """A rename would replace such a file regardless. The mode counts too, as root has access to everything."""
    if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise WriteError(f"{path} is read-only. Make it writable, or write somewhere else.")


@contextmanager
def replacing(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block ends well. A `durable` file also survives a power cut."""
    with writing(path):
        target = Path(path).expanduser()
        if is_stream(target):
            yield target
            return
        refuse_read_only(target)
        target = Path(os.path.realpath(target))
        scratch = target.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            yield scratch
            if durable:
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
            if target.is_file():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            with suppress(OSError):
                scratch.unlink()


def write_text(path: str | os.PathLike[str], text: str, *, durable: bool = True) -> None:
    # Appending keeps what a stream already holds.
    with replacing(path, durable=durable) as scratch, scratch.open("ab") as file:
        file.write(text.encode(errors="backslashreplace"))


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(os.path.realpath(Path(path).expanduser()))
    with writing(path):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
