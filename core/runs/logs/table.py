"""The rows and numbers of a log's table, as SB3 wrote it or as a spreadsheet saved it again."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import BadInput
from ...util import limits
from ...util.csv_text import evident_decimal_mark, fractions_in, plain_lines, read_csv_text, read_number
from ...util.encoding import decode
from ...util.formatting import counted
from .log_file import LogFile

_ROWS_SAMPLED = 2000
_FLAGS = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}
_POINTS_AS_THOUSANDS = re.compile(r"-?\d{1,3}(\.\d{3}){2,}")
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,'\u2019\s]+)\)$|^([\d.,'\u2019\s]+)[-−]$")

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))


@dataclass(frozen=True)
class Column:
    values: NDArray[np.float64]
    is_number: NDArray[np.bool_]
    """`nan` is a number, and an empty cell is none."""
    unreadable: int


def read_text(path: Path) -> str:
    limits.require_within(limits.TABLE_BYTES, path.stat().st_size, f"{path} has {{}} bytes")
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{path} is a spreadsheet's own file, not text. Save it as CSV")
    text = plain_lines(decode(data))
    longest = max(map(len, text.split("\n")))
    limits.require_within(limits.LINE_CHARACTERS, longest, f"a line of {path} has {{}} characters")
    return text.replace("\0", "\ufffd")


class Table:
    def __init__(self, part: LogFile, text: str) -> None:
        self._part = part
        self._ends_a_line = text.endswith("\n")
        try:
            sheet = read_csv_text(text)
            lines = sheet.text.split("\n")[sheet.title_rows :]
            # A line at a time, so that a stray quote spoils no other.
            self.rows = [
                next(csv.reader([line], delimiter=sheet.separator, skipinitialspace=True))
                if '"' in line
                else line.split(sheet.separator)
                for line in lines
                if line
            ]
        except csv.Error as error:
            raise BadInput(f"{part.path} cannot be read as a table: {error}") from None
        self._decimal = _decimal_mark(part.path, self.rows[:_ROWS_SAMPLED], sheet.separator)
        self._is_last_row_kept = True
        self._bad: list[list[str]] = []
        self._separator = sheet.separator

    def take_header(self) -> list[str]:
        header = [cell.strip() for cell in self.rows.pop(0)] if self.rows else []
        limits.require_within(limits.METRICS, len(header), f"{self._part.path} has {{}} columns")
        return header

    def columns(self, header: Sequence[str], fewest: int) -> dict[str, Column]:
        """Rows with more cells than the header, or with under `fewest`, are left out, as is one that was cut off."""
        width = max((index + 1 for index, name in enumerate(header) if name), default=0)
        fits = np.array([fewest <= len(row) and not any(map(str.strip, row[width:])) for row in self.rows], bool)
        if self.rows and not self._ends_a_line and len(self.rows[-1]) < width:
            fits[-1] = False
        self.leave_out(~fits)
        padded = (row if len(row) >= width else row + [""] * (width - len(row)) for row in self.rows)
        cells = list(zip(*padded, strict=False)) or [()] * width
        return {name: self._column(name, each) for name, each in zip(header, cells, strict=False) if name}

    def leave_out(self, is_bad: NDArray[np.bool_]) -> None:
        if is_bad.any():
            self._is_last_row_kept &= not is_bad[-1]
            self._bad += [self.rows[index] for index in np.flatnonzero(is_bad)]
            self.rows = [self.rows[index] for index in np.flatnonzero(~is_bad)]

    def report(self) -> None:
        if self._bad:
            example = self._separator.join(self._bad[0])[:60]
            self._part.note(f"left out {counted(len(self._bad), 'bad row')}, such as {example!r}.")
        if self.rows and self._is_last_row_kept and not self._ends_a_line:
            self._part.note("its last line has no line end, so the last number on it may be cut short.")

    def number(self, cell: str) -> float | None:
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
                f"{self._part.path} has {mangled} under {name}: a spreadsheet has taken its decimal points for "
                "thousands. Open the original file"
            )
        is_number = np.array([number is not None for number in numbers], bool)
        return Column(np.array(numbers, float), is_number, len(others))


def _decimal_mark(path: Path, rows: list[list[str]], separator: str) -> str:
    cells = [cell.strip().strip("()-−") for row in rows for cell in row]
    if mark := evident_decimal_mark(cells):
        return mark
    if separator != ";":
        return "."
    if fractions_in(cells, ","):
        return ","
    if doubtful := fractions_in(cells, "."):
        raise BadInput(f"{path} has {doubtful[0]}: its point may mark thousands or decimals. Remove thousands marks")
    return "."
