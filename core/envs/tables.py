"""A CSV file as a pandas DataFrame, however a spreadsheet saved it."""

import csv
import importlib
import io
import re
import statistics
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..errors import BadSetting, install_advice
from ..text import decode

_KEY = "hyperparams.env_kwargs"
_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 50
_DECIMAL_COMMA = re.compile(r"[$€£¥ +-]*[\d. ]*\d,\d+([eE][+-]?\d+)? ?[$€£¥]?")
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"


def read_table(path: Path) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise BadSetting(_KEY, f"reading {path} needs pandas. {install_advice('pandas')}") from None
    try:
        text = re.sub(r"\r+\n?", "\n", decode(path.read_bytes())).rstrip("\x1a\x00").strip("\n")
        announced = re.match(r"sep=(.)\n", text)  # Excel's way to name the separator
        text = text[announced.end() :] if announced else text
        separator = announced[1] if announced else max(_SEPARATORS, key=lambda each: _likelihood(text, each))
        text = re.sub(rf"^[ {re.escape(separator)}]*(\n|\Z)", "", text, flags=re.MULTILINE)
        rows = _rows(text, separator)
        commas = separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for row in rows[1:] for cell in row)
        decimal = "," if commas else "."
        options = {"sep": separator, "decimal": decimal, "skiprows": _title_rows(rows), "skipinitialspace": True}
        table = pandas.read_csv(io.StringIO(text), **options)
        # Spreadsheets save the empty columns that were once used.
        unused = [name for name in table.columns if name.startswith("Unnamed: ") and table[name].isna().all()]
        return table.drop(columns=unused).rename(columns=str.strip).apply(_numbers_in, decimal=decimal)
    except OSError as error:
        raise BadSetting(_KEY, f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise BadSetting(_KEY, f"{path} cannot be read as a table: {str(error).strip()}") from None


def _rows(text: str, separator: str) -> list[list[str]]:
    lines = text.split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator) if row]


def _likelihood(text: str, separator: str) -> tuple[int, bool]:
    return _usual_width(_rows(text, separator)), separator in text.partition("\n")[0]


def _usual_width(rows: list[list[str]]) -> int:
    """The fields that most rows have, provided that one of the first few, the header, has as many."""
    widths = [len(row) for row in rows]
    usual = statistics.mode(widths[::-1] or [0])
    return usual if usual in widths[: max(len(widths) // 2, 1)] else 0


def _title_rows(rows: list[list[str]]) -> int:
    """The lines above the header: each has one cell, where the table has at least three or they have no separator."""
    width = _usual_width(rows)
    titles = takewhile(lambda row: sum(map(bool, row)) <= 1 and (width > 2 or len(row) < width), rows[:-1])
    return len(list(titles))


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
