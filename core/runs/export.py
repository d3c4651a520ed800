"""Every point of some runs as one CSV table."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from .folder import RunFolder
from .liveness import read_status
from .metrics import Points, read_metrics

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 100_000


class Export:
    """Reads first, so that a damaged run is found before any output file is touched."""

    def __init__(self, folders: Sequence[RunFolder]) -> None:
        unique = list(dict.fromkeys(folders))
        namesakes = Counter(folder.name for folder in unique)
        self._runs: dict[str, dict[str, Points]] = {}
        for folder in unique:
            read_status(folder.status)  # refuses a newer format
            label = folder.name if namesakes[folder.name] == 1 else str(folder.path)
            self._runs[label] = read_metrics(folder.metrics)

    def write(self, output: TextIO) -> None:
        writer = csv.writer(output, lineterminator="\n")
        writer.writerow(("run", "metric", "step", "wall_time", "value"))
        writer.writerows(self._rows())

    def _rows(self) -> Iterator[tuple[object, ...]]:
        for run, metrics in self._runs.items():
            for metric, points in metrics.items():
                labels = _as_text(run), _as_text(metric)
                for first in range(0, len(points), _ROWS_AT_ONCE):
                    yield from ((*labels, *point) for point in points[first : first + _ROWS_AT_ONCE].tolist())


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
