"""Detect the separator and number format of CSV text, however a spreadsheet saved it."""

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
# For each mark, these match a number that has it as the thousands separator, and one that has it as the decimal mark.
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+([^{mark}\d]\d+)?") for mark in ".,"}
_FRACTION = {mark: re.compile(rf"[-+]?[\d{_OTHER_MARK[mark]}' ]*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class CsvText:
    """A `CsvText` holds cleaned CSV text, its separator and a sample of its rows."""

    text: str
    """The text, with LF line ends and no empty rows."""
    separator: str
    first_rows: list[list[str]]

    @property
    def title_rows(self) -> int:
        """Count the title lines above the header.

        A title line has at most one filled cell. In a table of one or two columns, it must also have fewer cells than
        the table has columns.
        """
        rows = self.first_rows
        width = _usual_width(self.first_rows)
        titles = takewhile(lambda row: sum(map(bool, row)) <= 1 and (width > 2 or len(row) < width), rows[:-1])
        return len(list(titles))


def normalise_line_ends(text: str) -> str:
    """Convert line ends to LF, and strip trailing Ctrl-Z and NUL characters."""
    return re.sub(r"\r+\n?", "\n", text).rstrip("\x1a\x00")


def read_csv_text(text: str) -> CsvText:
    """Detect the separator of CSV text, and drop its empty rows."""
    text = normalise_line_ends(text).strip("\n")
    declared = re.match(r"sep=(.)\n", text)  # Excel's way to name the separator
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _separator_score(text, each))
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
    """Return the cells in which `mark` could be the decimal mark."""
    return [cell for cell in cells if mark in cell and _FRACTION[mark].fullmatch(cell)]


def infer_decimal_mark(cells: Sequence[str]) -> str | None:
    """Infer the decimal mark from the numbers that can be read in only one way, which 2,048 cannot.

    Return None if they favour neither mark.
    """
    counts = {mark: sum(not _GROUPED[mark].fullmatch(cell) for cell in fractions_in(cells, mark)) for mark in ".,"}
    return None if counts["."] == counts[","] else max(counts, key=counts.__getitem__)


def _rows(text: str, separator: str) -> list[list[str]]:
    lines = text.split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator) if row]


def _separator_score(text: str, separator: str) -> tuple[int, bool]:
    return max(_usual_width(_rows(text, separator)), 1), separator in text.partition("\n")[0]


def _usual_width(rows: list[list[str]]) -> int:
    """Return the most common number of cells in a row, or 0 if no row in the first half has that many.

    The header is among the first rows, and must be as wide as the data.
    """
    widths = [len(row) for row in rows]
    usual = statistics.mode(widths[::-1] or [0])
    return usual if usual in widths[: max(len(widths) // 2, 1)] else 0
