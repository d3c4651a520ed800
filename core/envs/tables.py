"""A CSV file as a pandas DataFrame, however a spreadsheet saved it."""

import csv
import importlib
import io
import re
from pathlib import Path
from typing import Any

from ..errors import BadSetting, install_advice
from ..sheets import read_sheet
from ..text import decode

_KEY = "hyperparams.env_kwargs"
_DECIMAL_COMMA = re.compile(r"[$€£¥ +-]*[\d. ]*\d,\d+([eE][+-]?\d+)? ?[$€£¥]?")
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"


def read_table(path: Path) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise BadSetting(_KEY, f"reading {path} needs pandas. {install_advice('pandas')}") from None
    try:
        sheet = read_sheet(decode(path.read_bytes()))
        separator, rows = sheet.separator, sheet.first_rows
        commas = separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for row in rows[1:] for cell in row)
        decimal = "," if commas else "."
        options = {"sep": separator, "decimal": decimal, "skiprows": sheet.title_rows, "skipinitialspace": True}
        table = pandas.read_csv(io.StringIO(sheet.text), **options)
        # Spreadsheets save the empty columns that were once used.
        unused = [name for name in table.columns if name.startswith("Unnamed: ") and table[name].isna().all()]
        return table.drop(columns=unused).rename(columns=str.strip).apply(_numbers_in, decimal=decimal)
    except OSError as error:
        raise BadSetting(_KEY, f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise BadSetting(_KEY, f"{path} cannot be read as a table: {str(error).strip()}") from None


def _numbers_in(column: Any, decimal: str) -> Any:
    """A column of text that holds only numbers as a spreadsheet shows them, such as $1,200.50, becomes numbers."""
    if column.dtype.kind != "O" or column.isna().all():
        return column
    cells = column.dropna().astype(str).str.normalize("NFKC").str.strip()
    if len(errors := cells[cells.str.fullmatch(_SPREADSHEET_ERROR)]):
        raise ValueError(f"row {errors.index[0] + 1} of {column.name} holds the error {errors.iloc[0]}")
    group = "[, ']" if decimal == "." else "[. ']"
    is_number = cells.str.fullmatch(rf"-?[$€£¥]? ?-?(\d{{1,3}}({group}\d{{3}})+|\d+)([{decimal}]\d+)? ?[$€£¥]?")
    if is_number.all():
        plain = cells.str.replace(rf"[^-\d{decimal}]", "", regex=True).str.replace(decimal, ".")
        return plain.astype(float).reindex(column.index)
    if len(cells) > 2 and cells.index[0] == 0 and is_number.iloc[1:].all():
        raise ValueError(f"{column.name} has {cells.iloc[0]!r} above its numbers. Keep one line of headings")
    return column
