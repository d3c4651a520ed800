"""Parse the rows and numbers of a CSV log, as SB3 wrote it or as a spreadsheet saved it again."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import BadInput
from ...util import size_limits
from ...util.csv_dialect import fractions_in, infer_decimal_mark, normalise_line_ends, read_csv_text, read_number
from ...util.encoding import decode
from ...util.formatting import counted
from .log_file import LogFile

_ROWS_SAMPLED = 2000
_FLAGS = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}
_POINTS_AS_THOUSANDS = re.compile(r"-?\d{1,3}(\.\d{3}){2,}")
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,'\u2019\s]+)\)$|^([\d.,'\u2019\s]+)[-−]$")

csv.field_size_limit(max(csv.field_size_limit(), size_limits.LINE_CHARACTERS))


@dataclass(frozen=True)
class Column:
    """A column holds the numbers under one heading, and counts the cells whose text is not a number."""

    values: NDArray[np.float64]
    is_number: NDArray[np.bool_]
    """Which cells hold a number. `nan` counts as one, and an empty cell does not."""
    unreadable: int


def read_text(path: Path) -> str:
    """Decode a text log, and raise `BadInput` if it is too large or is a spreadsheet's binary file."""
    size_limits.require_within(size_limits.TABLE_BYTES, path.stat().st_size, f"{path} has {{}} bytes")
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{path} is a spreadsheet's own file, not text. Save it as CSV")
    text = normalise_line_ends(decode(data, strict=False))
    longest = max(map(len, text.split("\n")))
    size_limits.require_within(size_limits.LINE_CHARACTERS, longest, f"a line of {path} has {{}} characters")
    return text.replace("\0", "\ufffd")


class Table:
    """Split CSV text into rows and numeric columns, and note the bad rows in a `LogFile`."""

    def __init__(self, log: LogFile, text: str) -> None:
        self._log = log
        self._ends_with_newline = text.endswith("\n")
        try:
            csv_text = read_csv_text(text)
            lines = csv_text.text.split("\n")[csv_text.title_rows :]
            # Parse each line alone, so that a stray quote cannot affect the others.
            self.rows = [
                next(csv.reader([line], delimiter=csv_text.separator, skipinitialspace=True))
                if '"' in line
                else line.split(csv_text.separator)
                for line in lines
                if line
            ]
        except csv.Error as error:
            raise BadInput(f"{log.path} cannot be read as a table: {error}") from None
        self._decimal = _decimal_mark(log.path, self.rows[:_ROWS_SAMPLED], csv_text.separator)
        self._is_last_row_kept = True
        self._bad_rows: list[list[str]] = []
        self._separator = csv_text.separator

    def take_header(self) -> list[str]:
        """Remove the first row and return its cells."""
        header = [cell.strip() for cell in self.rows.pop(0)] if self.rows else []
        size_limits.require_within(size_limits.METRICS, len(header), f"{self._log.path} has {{}} columns")
        return header

    def columns(self, header: Sequence[str], min_cells: int) -> dict[str, Column]:
        """Parse the rows into a column for each name in `header`.

        Rows with more cells than the header, or with fewer than `min_cells`, are left out, as is a truncated last row.
        """
        width = max((index + 1 for index, name in enumerate(header) if name), default=0)
        fits = np.array([min_cells <= len(row) and not any(map(str.strip, row[width:])) for row in self.rows], bool)
        if self.rows and not self._ends_with_newline and len(self.rows[-1]) < width:
            fits[-1] = False
        self.leave_out(~fits)
        padded = (row if len(row) >= width else row + [""] * (width - len(row)) for row in self.rows)
        cells = list(zip(*padded, strict=False)) or [()] * width
        return {name: self._column(name, each) for name, each in zip(header, cells, strict=False) if name}

    def leave_out(self, is_bad: NDArray[np.bool_]) -> None:
        """Remove the rows that the mask `is_bad` selects, and keep them for `report`."""
        if is_bad.any():
            self._is_last_row_kept &= not is_bad[-1]
            self._bad_rows += [self.rows[index] for index in np.flatnonzero(is_bad)]
            self.rows = [self.rows[index] for index in np.flatnonzero(~is_bad)]

    def report(self) -> None:
        """Add notes to the log about the rows that were left out, and about a last line that may be truncated."""
        if self._bad_rows:
            example = self._separator.join(self._bad_rows[0])[:60]
            self._log.note(f"left out {counted(len(self._bad_rows), 'bad row')}, such as {example!r}.")
        if self.rows and self._is_last_row_kept and not self._ends_with_newline:
            self._log.note("its last line has no line end, so the last number on it may be cut short.")

    def number(self, cell: str) -> float | None:
        """Parse a cell as a number, a percentage or a boolean, or return None if it is none of these."""
        text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", cell.strip().lstrip("'"))
        number = read_number(text.removesuffix("%"), self._decimal)
        return _FLAGS.get(text.lower()) if number is None else number / (100 if text.endswith("%") else 1)

    def _column(self, name: str, cells: Sequence[str]) -> Column:
        is_filled = np.fromiter(map(bool, cells), bool, len(cells))
        if self._decimal == ".":
            try:
                return Column(np.array([float(cell) if cell else math.nan for cell in cells]), is_filled, 0)
            except ValueError:
                pass
        numbers = [self.number(cell) if cell else None for cell in cells]
        others = [cell.strip() for cell, number in zip(cells, numbers, strict=True) if number is None and cell.strip()]
        if mangled := next(filter(_POINTS_AS_THOUSANDS.fullmatch, others), None):
            raise BadInput(
                f"{self._log.path} has {mangled} under {name}: a spreadsheet has taken its decimal points for "
                "thousands. Open the original file"
            )
        is_number = np.array([number is not None for number in numbers], bool)
        return Column(np.array(numbers, float), is_number, len(others))


def _decimal_mark(path: Path, rows: list[list[str]], separator: str) -> str:
    cells = [cell.strip().strip("()-−") for row in rows for cell in row]
    if mark := infer_decimal_mark(cells):
        return mark
    if separator != ";":
        return "."
    if fractions_in(cells, ","):
        return ","
    if ambiguous := fractions_in(cells, "."):
        raise BadInput(f"{path} has {ambiguous[0]}: its point may mark thousands or decimals. Remove thousands marks")
    return "."
