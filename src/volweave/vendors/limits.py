"""The largest inputs that are read. Each is well above what a real chain needs."""

from volweave.errors import InputError

FILE_BYTES = 500_000_000  # on disk or unpacked, for a file that is read whole
DOCUMENT_BYTES = 100_000_000  # JSON and spreadsheets, which cannot be read in parts
ROWS = 2_000_000
COLUMNS = 500
ARCHIVE_MEMBERS = 10_000
TITLE_LINES = 50
NESTING = 16  # of JSON
QUOTES = 500_000  # in one chain
EXPIRIES = 1_000
YEARS = 60.0
_SPLIT = "Split it; `volweave batch` reads CSV and Parquet panels of any size, one chain at a time"


def refuse_over(size: float, limit: float, what: str, place: str, remedy: str = _SPLIT) -> None:
    if size > limit:
        raise InputError(f"{place} has over {limit:,.0f} {what}, which is the limit. {remedy}.")
