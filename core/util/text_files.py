"""Text files, in whichever encoding an editor or a spreadsheet saved them."""

import codecs
import csv
import re
import statistics
from dataclasses import dataclass
from itertools import takewhile

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 50


def decode(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


@dataclass(frozen=True)
class CsvText:
    text: str
    """With plain line ends, and no empty rows."""
    separator: str
    first_rows: list[list[str]]

    @property
    def title_rows(self) -> int:
        """The lines above the header: each has one cell, where the table has at least three or they have no more."""
        rows, width = self.first_rows, _usual_width(self.first_rows)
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
