"""A CSV file as a pandas DataFrame, however a spreadsheet saved it."""

import csv
import importlib
import io
import re
from pathlib import Path
from typing import Any

from ..errors import BadSetting, install_advice
from ..text import decode

_KEY = "hyperparams.env_kwargs"
_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 50
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")


def read_table(path: Path) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise BadSetting(_KEY, f"reading {path} needs pandas. {install_advice('pandas')}") from None
    try:
        text = re.sub(r"\r+\n?", "\n", decode(path.read_bytes())).rstrip("\x1a\x00").strip("\n")
        announced = re.match(r"sep=(.)\n", text)  # Excel's way to name the separator
        text = text[announced.end() :] if announced else text
        lines = [line for line in text.split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED] if line.strip()]
        separator = announced[1] if announced else max(_SEPARATORS, key=lambda each: _width(lines, each))
        cells = [cell.strip() for row in csv.reader(lines[1:], delimiter=separator) for cell in row]
        commas = separator != "," and any(map(_DECIMAL_COMMA.fullmatch, cells))
        table = pandas.read_csv(io.StringIO(text), sep=separator, decimal="," if commas else ".", skipinitialspace=True)
    except OSError as error:
        raise BadSetting(_KEY, f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise BadSetting(_KEY, f"{path} is not a table: {str(error).strip()}") from None
    # Spreadsheets save the empty rows and columns that were once used.
    unused = [name for name in table.columns if name.startswith("Unnamed: ") and table[name].isna().all()]
    return table.drop(columns=unused).dropna(how="all").reset_index(drop=True).rename(columns=str.strip)


def _width(lines: list[str], separator: str) -> int:
    return len(next(csv.reader(lines[:1], delimiter=separator), []))
