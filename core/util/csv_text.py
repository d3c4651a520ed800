"""The rows and numbers of CSV text, however a spreadsheet saved it."""

import csv
import re
import statistics
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 50
_OTHER_MARK = {".": ",", ",": "."}
# For each mark: a number whose thousands it divides, and a number whose decimals it starts.
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+([^{mark}\d]\d+)?") for mark in ".,"}
_FRACTION = {mark: re.compile(rf"[-+]?[\d{_OTHER_MARK[mark]}' ]*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class CsvText:
    text: str
    """With plain line ends, and no empty rows."""
    separator: str
    first_rows: list[list[str]]

    @property
    def title_rows(self) -> int:
        """The lines above the header: each has one cell, where the table has at least three or they have no more."""
        rows = self.first_rows
        width = _usual_width(self.first_rows)
        titles = takewhile(lambda row: sum(map(bool, row)) <= 1 and (width > 2 or len(row) < width), rows[:-1])
        return len(list(titles))


def plain_lines(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", text).rstrip("\x1a\x00")


def read_csv_text(text: str) -> CsvText:
    text = plain_lines(text).strip("\n")
    announced = re.match(r"sep=(.)\n", text)  # Excel's way to name the separator
    text = text[announced.end() :] if announced else text
    separator = announced[1] if announced else max(_SEPARATORS, key=lambda each: _likelihood(text, each))
    text = re.sub(rf"^[ {re.escape(separator)}]*(\n|\Z)", "", text, flags=re.MULTILINE)
    rows = _rows(text, separator)
    if len(rows) > 1 and all(any(map(row[0].__contains__, _SEPARATORS)) and not any(row[1:]) for row in rows):
        # A spreadsheet that expected another separator has put each whole line in one cell.
        lines = [row[0] for row in csv.reader(text.split("\n"), delimiter=separator) if row]
        if _usual_width(_rows(inner := "\n".join(lines), ",")) > 2 and inner != text:
            return read_csv_text(inner)
    return CsvText(text, separator, rows)


def read_number(cell: str, decimal_mark: str) -> float | None:
    """Read a number as a spreadsheet shows it, with or without thousands marks. Return None for anything else."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-").replace("\u2019", "'")
    if _GROUPED[_OTHER_MARK[decimal_mark]].fullmatch(text):
        text = re.sub(f"[{_OTHER_MARK[decimal_mark]} ']", "", text)
    try:
        return float(text.replace(decimal_mark, "."))
    except ValueError:
        return None


def fractions_in(cells: Sequence[str], mark: str) -> list[str]:
    """Return the cells in which this mark could start the decimals."""
    return [cell for cell in cells if mark in cell and _FRACTION[mark].fullmatch(cell)]


def evident_decimal_mark(cells: Sequence[str]) -> str | None:
    """Find the decimal mark by the numbers that can be read in only one way. 2,048 is not one of them."""
    counts = {mark: sum(not _GROUPED[mark].fullmatch(cell) for cell in fractions_in(cells, mark)) for mark in ".,"}
    return None if counts["."] == counts[","] else max(counts, key=counts.__getitem__)


def _rows(text: str, separator: str) -> list[list[str]]:
    lines = text.split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator) if row]


def _likelihood(text: str, separator: str) -> tuple[int, bool]:
    return max(_usual_width(_rows(text, separator)), 1), separator in text.partition("\n")[0]


def _usual_width(rows: list[list[str]]) -> int:
    """The fields that most rows have, provided that one of the first few, the header, has as many."""
    widths = [len(row) for row in rows]
    usual = statistics.mode(widths[::-1] or [0])
    return usual if usual in widths[: max(len(widths) // 2, 1)] else 0
