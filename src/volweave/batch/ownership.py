"""Which files in its folder a batch may replace: those that a batch wrote, and no others."""

import json
import re
import secrets
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import locket

from volweave.batch.folder import GRID, INDEX, INFERRED, SUMMARY, Folder, folder_name
from volweave.batch.outputs import is_batch_table
from volweave.errors import InputError
from volweave.storage.atomic import PARTIAL_FILES, make_folder, write_text, writing
from volweave.storage.surface_file import is_surface_file, load
from volweave.storage.targets import check_outputs, refuse_to_replace

_SURFACE_NAME = re.compile(r"(?P<day>.+?)(T\d{6})?(_\d+)?\.json")


def _is_damaged(path: Path) -> bool:
    try:
        if is_surface_file(path):
            load(path)
        else:
            json.loads(path.read_bytes())
    except ValueError, RecursionError:
        return True
    return False


def is_own_surface(path: Path, folder: Folder) -> bool:
    """Whether a batch recorded this file, and nobody has since saved something sound over it."""
    record = folder.record_of(path)
    if not (record.is_file() and path.is_file()):
        return False
    try:
        result = json.loads(record.read_bytes())
    except ValueError:  # torn by a power cut
        is_recorded = is_surface_file(path)
    else:
        checksums = [result[key] for key in ("crc32", "old_crc32") if key in result]
        is_older = path.stat().st_mtime <= record.stat().st_mtime  # all that the first layout tells of a failed chain
        is_recorded = zlib.crc32(path.read_bytes()) in checksums if checksums else is_older
    return is_recorded or _is_damaged(path)


def check_tables(folder: Folder, inputs: list[Path]) -> None:
    tables = [make_folder(folder.root) / name for name in (SUMMARY, GRID, INDEX, *INFERRED.values())]
    check_outputs(inputs, *tables)
    refuse_to_replace([path for path in tables if path.exists() and not is_batch_table(path)], "a batch")


def check_surfaces(folder: Folder, names_and_days: Iterable[tuple[str, str]], inputs: list[Path]) -> None:
    """Every snapshot of a day counts, since their times are known only once a worker has read them."""
    days = defaultdict(set)
    for name, day in names_and_days:
        days[folder.root / folder_name(name)].add(day)
    with writing(folder.root):
        present = [
            path
            for place, its_days in days.items()
            for path in sorted(place.glob("*.json"))
            if (match := _SURFACE_NAME.fullmatch(path.name)) and match["day"] in its_days
        ]
        check_outputs(inputs, *present)
        foreign = [path for path in present if not is_own_surface(path, folder)]
        refuse_to_replace([place for place in days if place.is_file()] + foreign, "a batch")


def _unrecorded(folder: Folder) -> list[Path]:
    """Surfaces that a batch wrote, though no record says so."""
    summary = folder.root / SUMMARY
    if summary.exists() and not folder.results.exists():  # the records were deleted, to fit everything again
        listed = set(re.split("[,\n]", summary.read_text("utf-8", errors="replace")))
        return [path for path in folder.root.glob("*/*.json") if path.relative_to(folder.root).as_posix() in listed]
    if folder.lock.exists() and not folder.layout.exists():
        # The first layout wrote a surface before its record, so a run that was stopped may have left one without.
        started = folder.lock.stat().st_mtime
        if not summary.exists() or summary.stat().st_mtime < started:
            return [path for path in folder.root.glob("*/*.json") if path.stat().st_mtime >= started]
    return []


def _prepare(folder: Folder, unrecorded: list[Path]) -> Path:
    """Clear what a killed run left. Returns a file unique to this run."""
    for path in unrecorded:
        if is_surface_file(path) and not is_own_surface(path, folder):
            make_folder(folder.record_of(path).parent)
            write_text(folder.record_of(path), "", durable=False)  # an empty record owns a file but skips no work
    write_text(folder.layout, "2\n", durable=False)
    shutil.rmtree(folder.spool, ignore_errors=True)
    for place in ("", "*/", ".volweave/results/*/", ".volweave/rates/*/"):
        for leftover in folder.root.glob(place + PARTIAL_FILES):
            leftover.unlink(missing_ok=True)
    folder.spool.mkdir(mode=0o700, exist_ok=True)
    (marker := folder.spool / secrets.token_hex(8)).touch()
    return marker


@contextmanager
def claimed(folder: Folder) -> Iterator[Path]:
    """Lock the folder for one run. Yields a file by which a worker can show that it sees the same folder."""
    with writing(folder.root):
        unrecorded, is_new = _unrecorded(folder), not folder.state.exists()  # before locking redates the lock
        make_folder(folder.state)
        lock = locket.lock_file(folder.lock, timeout=0)
        try:
            lock.acquire()
        except locket.LockError as error:
            raise InputError(
                f"Another batch is writing to {folder.root}. Wait for it, or choose another folder."
            ) from error
    try:
        with writing(folder.root):
            marker = _prepare(folder, unrecorded)
        yield marker
    finally:
        shutil.rmtree(folder.spool, ignore_errors=True)
        lock.release()
        if is_new and not folder.results.exists():  # a refused run leaves no trace
            shutil.rmtree(folder.state, ignore_errors=True)
