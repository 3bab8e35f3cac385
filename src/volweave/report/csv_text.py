"""Tables as CSV that a spreadsheet will not run."""

import re

import pandas as pd

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    """Text that starts like a formula gets a leading apostrophe."""
    texts = [name for name, kind in table.dtypes.items() if pd.api.types.is_string_dtype(kind)]
    safe = {name: pd.Series(map(_as_text, table[name]), table.index, dtype=object) for name in texts}
    return table.assign(**safe).to_csv(index=False, float_format="%.10g", lineterminator="\n")
