"""The cells of each sheet of a workbook."""

import io
from typing import IO, Any

import pandas as pd
lazy import xlrd

from volweave.errors import InputError


def _old_sheets(stream: IO[bytes]) -> dict[str, pd.DataFrame]:
    """pandas is dropping this library, and the one that it keeps can abort the process on a damaged file."""
    book = xlrd.open_workbook(file_contents=stream.read(), logfile=io.StringIO())

    def value(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment if cell.value >= 1 else moment.time()
        return xlrd.error_text_from_code[cell.value] if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    return {
        sheet.name: pd.DataFrame([list(map(value, row)) for row in sheet.get_rows()], dtype=object)
        for sheet in book.sheets()
    }


def read_sheets(stream: IO[bytes], name: str, *, is_old: bool) -> dict[str, pd.DataFrame]:
    """Of an xlsx file, or an xls file if `is_old`. An empty cell is empty text."""
    try:
        if is_old:
            return _old_sheets(stream)
        return pd.read_excel(stream, None, header=None, dtype=object, engine="openpyxl", na_filter=False)
    except Exception as error:  # both libraries let every kind of error through for a damaged workbook
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again, or as CSV.") from error
