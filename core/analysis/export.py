"""Runs as CSV tables."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from ..errors import BadInput
from ..runs.listing import ListedRun
from ..runs.metrics import Points

Row = Sequence[object]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FIRST_HEADING = b"run,"
_ROWS_AT_ONCE = 100_000


def distinct_names(runs: Sequence[ListedRun]) -> list[str]:
    """Namesakes are told apart by their paths."""
    namesakes = Counter(run.name for run in runs)
    return [run.name if namesakes[run.name] == 1 else str(run.path) for run in runs]


def every_point(runs: Sequence[tuple[ListedRun, dict[str, Points]]]) -> Iterator[Row]:
    unique = {run.path: (run, metrics) for run, metrics in runs}.values()
    yield "run", "metric", "step", "wall_time", "value"
    for name, (_, metrics) in zip(distinct_names([run for run, _ in unique]), unique, strict=True):
        for metric, points in sorted(metrics.items()):
            labels = as_text(name), as_text(metric)
            for first in range(0, len(points), _ROWS_AT_ONCE):
                yield from ((*labels, *point) for point in points[first : first + _ROWS_AT_ONCE].tolist())


def write_rows(output: TextIO, rows: Iterable[Row]) -> None:
    csv.writer(output, lineterminator="\n").writerows(rows)


def save_rows(path: Path, rows: Iterable[Row]) -> None:
    try:
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            write_rows(file, rows)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def refuse_to_overwrite(path: Path, sources: Iterable[Path]) -> None:
    """Of the files at or below `sources`, only an earlier export is replaced."""
    with suppress(OSError):
        if path.is_file() and not {each.resolve() for each in sources}.isdisjoint(
            [path.resolve(), *path.resolve().parents]
        ):
            with path.open("rb") as file:
                if file.read(len(_FIRST_HEADING)) not in (_FIRST_HEADING, b""):
                    raise BadInput(
                        f"{path} belongs to what is being exported, and is never changed. Choose another name"
                    )


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip(" \n").startswith(_FORMULA_STARTS) else cell
