"""What every saved file shares: a JSON object that starts with its format and version."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from volweave.errors import InputError


class Envelope(NamedTuple):
    noun: str  # what the file holds
    version: int  # the newest that can be read
    largest: int  # bytes
    how_to_make: str
    how_to_mend: str

    @property
    def format(self) -> str:
        return f"volweave.{self.noun}"

    def matches(self, path: Path) -> bool:
        """Judged from the first bytes, so a damaged file matches too."""
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return self.format.encode() in file.read(200)

    @contextmanager
    def opened(self, path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
        """The file's JSON. An error that the block meets in it is reported as damage to the file."""
        file = Path(path).expanduser()
        try:
            yield self._read(file)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{file.name} is damaged, or is no saved {self.noun}: {cause}. {self.how_to_mend}"
            ) from error

    def _read(self, file: Path) -> dict[str, Any]:
        if file.stat().st_size > self.largest:
            raise ValueError(f"it has over {self.largest:,} bytes")
        document = json.loads(file.read_text(encoding="utf-8-sig"))
        if not isinstance(document, dict) or document.get("format") != self.format:
            raise InputError(f"{file.name} is not a volweave {self.noun}. {self.how_to_make}")
        if document["version"] > self.version:
            raise InputError(
                f"{file.name} has format version {document['version']}, newer than {self.version}. Upgrade volweave."
            )
        return document
