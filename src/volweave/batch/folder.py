"""Where a batch keeps things. No name from the data can leave the folder, or share a place with another name."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

SUMMARY, GRID, INDEX = "summary.csv", "grid.parquet", "index.html"
# Not plain dividends.csv and events.csv, which are likely names for the user's own tables.
INFERRED = {kind: f"fitted_{kind}.csv" for kind in ("carry", "dividends", "events")}
LONGEST_NAME = 80
_RESERVED = re.compile(
    r"(CON|PRN|AUX|NUL|COM\d|LPT\d)(\..*)?|(SUMMARY|FITTED_(CARRY|DIVIDENDS|EVENTS))\.CSV|GRID\.PARQUET|INDEX\.HTML"
    r"|\..*|.*\.|-.*",
    re.DOTALL,
)


def folder_name(name: str) -> str:
    """Percent-encoded, so that distinct names stay distinct even where letter case is ignored."""
    text = re.sub(r"[a-z~]", lambda match: f"%{ord(match[0]):02X}", quote(name, safe="", errors="replace"))
    if _RESERVED.fullmatch(text):
        first = "%" if text[0] == "%" else f"%{ord(text[0]):02X}"
        text = first + text[1:].replace(".", "%2E")
    if len(text) > LONGEST_NAME:
        return f"{text[: LONGEST_NAME - 20]}~{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return text or "%"


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def state(self) -> Path:
        return self.root / ".volweave"

    @property
    def spool(self) -> Path:
        """Quotes split by name and day, for the length of a run."""
        return self.state / "spool"

    @property
    def results(self) -> Path:
        return self.state / "results"

    @property
    def lock(self) -> Path:
        return self.state / "lock"

    @property
    def layout(self) -> Path:
        """Holds the version of the rules by which the records were written."""
        return self.state / "layout"

    def record_of(self, surface: Path) -> Path:
        return self.results / surface.relative_to(self.root)

    def surface(self, name: str, when: str) -> Path:
        return self.root / folder_name(name) / f"{when}.json"

    def evidence(self, name: str, day: str) -> Path:
        """What a name's own quotes say of the day's rate."""
        return self.state / "rates" / folder_name(name) / f"{day}.json"

    def result(self, name: str, when: str) -> Path:
        return self.record_of(self.surface(name, when))
