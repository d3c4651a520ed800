"""Export runs and episodes as CSV tables."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..errors import BadInput
from ..runs.episode import RecordedEpisode
from ..runs.listing import ListedRun
from ..runs.metrics import Points
from ..util.atomic import write_atomically

Row = Sequence[object]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HEADER_STARTS = (b"run,", b"t,reward,", b"<!DOCTYPE html>")
_CHUNK_ROWS = 100_000


def distinct_names(runs: Sequence[ListedRun]) -> list[str]:
    """Return each run's name, after that of any other machine, or its path where several runs share that."""
    names = [f"{run.machine}:{run.name}" if run.machine else run.name for run in runs]
    counts = Counter(names)
    return [name if counts[name] == 1 else str(run.path) for name, run in zip(names, runs, strict=True)]


def metric_rows(runs: Sequence[tuple[ListedRun, dict[str, Points]]]) -> Iterator[Row]:
    """Yield a header, and then one row for each point of each metric of each run."""
    unique = {run.path: (run, metrics) for run, metrics in runs}.values()
    yield "run", "metric", "step", "wall_time", "value"
    for name, (_, metrics) in zip(distinct_names([run for run, _ in unique]), unique, strict=True):
        for metric, points in sorted(metrics.items()):
            labels = escape_formula(name), escape_formula(metric)
            for first in range(0, len(points), _CHUNK_ROWS):
                yield from ((*labels, *point) for point in points[first : first + _CHUNK_ROWS].tolist())


def episode_rows(episode: RecordedEpisode) -> Iterator[Row]:
    """Yield a header, and then a row for each step of an episode. A cell is empty where nothing was recorded."""
    columns = {"t": np.arange(len(episode)), "reward": episode.rewards, "value": episode.values}
    columns |= {"return": episode.returns, "td_error": episode.td_errors, **episode.action_columns}
    columns |= {f"output/{index}": each for index, each in enumerate(episode.outputs.T)} | episode.observation_columns
    columns |= {f"info/{name}": each for name, each in episode.step_infos.items()}
    yield list(columns)
    cells = (map(_cell, each[: len(episode)]) for each in columns.values())
    yield from zip_longest(*cells, fillvalue="")


def _cell(value: Any) -> object:
    if isinstance(value, str):
        return escape_formula(str(value))
    return int(value) if isinstance(value, np.bool_) else "" if np.isnan(value) else str(value)


def write_rows(output: TextIO, rows: Iterable[Row]) -> None:
    csv.writer(output, lineterminator="\n").writerows(rows)


def save_rows(path: Path, rows: Iterable[Row]) -> None:
    try:
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            write_rows(file, rows)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def require_a_place_for(path: Path) -> None:
    """Raise `BadInput` now if a file that takes long to make could not be written to `path`."""
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'there is no such folder'}")


def save_file(path: Path, data: bytes) -> None:
    try:
        write_atomically(path, data)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def refuse_to_overwrite(path: Path, sources: Iterable[Path]) -> None:
    """Raise `BadInput` if writing to `path` would overwrite a file at or below one of `sources`.

    An earlier export or an empty file may be overwritten.
    """
    with suppress(OSError):
        if path.is_file() and not {each.resolve() for each in sources}.isdisjoint(
            [path.resolve(), *path.resolve().parents]
        ):
            with path.open("rb") as file:
                if (start := file.read(100)) and not start.startswith(_HEADER_STARTS):
                    raise BadInput(
                        f"{path} belongs to what is being exported, and is never changed. Choose another name"
                    )


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would run as a formula (CSV injection)."""
    return f"'{cell}" if cell.lstrip(" \n").startswith(_FORMULA_STARTS) else cell
