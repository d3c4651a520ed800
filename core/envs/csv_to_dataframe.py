"""Read a CSV file as a pandas DataFrame for an environment's constructor, however a spreadsheet saved it."""

import csv
import importlib
import io
import os
import re
import subprocess
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..config.run_config import ENV_KWARGS
from ..errors import BadSetting, install_advice
from ..util.csv_dialect import fractions_in, infer_decimal_mark, read_csv_text, read_number
from ..util.external_programs import REINS_PYTHON, run_program

_DECODER = Path(__file__).parents[1] / "util" / "encoding.py"
_SECONDS_TO_DECODE = 600
_CURRENCY = re.compile(r" ?[$€£¥] ?")
_DIGITS_AND_MARKS = re.compile(r"[-+−]?[\d.,'\u2019 ]+([eE][-+]?\d+)?")
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"


def read_table(path: Path) -> Any:
    """Read a CSV file as a DataFrame, detecting its encoding, separator, decimal mark and title rows."""
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise BadSetting(ENV_KWARGS, f"reading {path} needs pandas. {install_advice('pandas')}") from None
    try:
        csv_text = read_csv_text(_decode_file(path.resolve(), path.stat().st_mtime_ns))
        cells = [_CURRENCY.sub("", cell) for row in csv_text.first_rows[1:] for cell in row]
        has_commas = csv_text.separator != "," and fractions_in(cells, ",")
        decimal = (infer_decimal_mark(cells) or ",") if has_commas else "."
        options = {
            "sep": csv_text.separator,
            "decimal": decimal,
            "skiprows": csv_text.title_rows,
            "skipinitialspace": True,
        }
        table = pandas.read_csv(io.StringIO(csv_text.text), **options)
        # Spreadsheets save the empty columns that were once used.
        unused = [name for name in table.columns if name.startswith("Unnamed: ") and table[name].isna().all()]
        return table.drop(columns=unused).rename(columns=str.strip).apply(_to_numbers, decimal=decimal)
    except OSError as error:
        raise BadSetting(ENV_KWARGS, f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error, subprocess.TimeoutExpired) as error:
        raise BadSetting(ENV_KWARGS, f"{path} cannot be read as a table: {str(error).strip()}") from None


@lru_cache(maxsize=2)  # each environment of a run reads the same files
def _decode_file(path: Path, _modified: int) -> str:
    """Decode the file in Reins' own Python, since the trainer's Python may have only what SB3 needs."""
    python = os.environ.get(REINS_PYTHON, sys.executable)
    path.open("rb").close()  # raises an `OSError` that names the cause
    result = run_program([python, "-P", str(_DECODER), str(path)], _SECONDS_TO_DECODE)
    if result.returncode:
        raise ValueError(result.stderr.strip().rpartition("Error: ")[2])
    return result.stdout


def _to_numbers(column: Any, decimal: str) -> Any:
    """Turn a column of text into numbers, if it holds only numbers as a spreadsheet shows them, such as $1,200.50."""
    if column.dtype.kind != "O" or column.isna().all():
        return column
    cells = column.dropna().astype(str).str.normalize("NFKC").str.strip()
    if len(errors := cells[cells.str.fullmatch(_SPREADSHEET_ERROR)]):
        raise ValueError(f"row {errors.index[0] + 1} of {column.name} holds the error {errors.iloc[0]}")
    plain = cells.str.replace(_CURRENCY, "", regex=True)
    numbers = plain.map(lambda cell: read_number(cell, decimal) if _DIGITS_AND_MARKS.fullmatch(cell) else None)
    if numbers.notna().all():
        return numbers.astype(float).reindex(column.index)
    if len(cells) > 2 and cells.index[0] == 0 and numbers.iloc[1:].notna().all():
        raise ValueError(f"{column.name} has {cells.iloc[0]!r} above its numbers. Keep one line of headings")
    return column
