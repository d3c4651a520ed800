"""Read the `progress.csv` and `progress.json` files that SB3's logger writes."""

import json
import math
from pathlib import Path

import numpy as np

from ...errors import BadInput
from ...util import size_limits
from ...util.formatting import counted
from ..metrics import points_of
from .csv_log import Column, Table, read_text
from .log_file import LogFile

_STEP_COLUMNS = (
    "time/total_timesteps",
    "time/total timesteps",
    "total_timesteps",
    "total timesteps",
    "misc/total_timesteps",
)
_TIME_COLUMNS = ("time/time_elapsed", "time_elapsed")
_SECTIONS = ("time", "rollout", "train", "eval")
_LARGEST_STEP = 1e15


def read_progress_csv(path: Path) -> LogFile:
    log = LogFile(path)
    table = Table(log, read_text(path))
    # A spreadsheet can change the case of SB3's own names.
    header = [name.lower().replace(" ", "_") if _is_recased(name) else name for name in table.take_header()]
    if any(table.number(name) is not None for name in header):
        raise BadInput(f"{path} has no line of headings above its numbers")
    columns = table.columns(header, min_cells=1)
    table.report()
    if table.rows and not any(column.is_number.any() for column in columns.values()):
        raise BadInput(f"{path} has no column of numbers")
    for name, column in columns.items():
        if column.unreadable and column.is_number.any():
            log.note(f"left out {counted(column.unreadable, 'cell')} of {name} that held no number.")
    return _with_metrics(log, columns)


def read_progress_json(path: Path) -> LogFile:
    log = LogFile(path)
    lines = [line for line in read_text(path).split("\n") if line.strip()]
    cells: dict[str, tuple[list[int], list[float]]] = {}
    count = 0
    for line in lines:
        try:
            numbers = {key: float(value) for key, value in json.loads(line).items() if isinstance(value, int | float)}
        except (ValueError, AttributeError, OverflowError, RecursionError):
            continue
        for key, number in numbers.items():
            rows, values = cells.setdefault(key, ([], []))
            rows.append(count)
            values.append(number)
        count += 1
        size_limits.require_within(size_limits.METRICS, len(cells), f"{path} has at least {{}} metrics")
    if count < len(lines):
        if not count:
            raise BadInput(f"{path} does not have one JSON object on each line, as SB3 writes it")
        log.note(f"left out {counted(len(lines) - count, 'bad row')}.")
    size_limits.require_within(size_limits.TABLE_BYTES, 8 * count * len(cells), f"{path} unpacks to {{}} bytes")
    columns = {key: Column(np.full(count, math.nan), np.zeros(count, bool), 0) for key in cells}
    for key, (rows, values) in cells.items():
        columns[key].values[rows] = values
        columns[key].is_number[rows] = True
    return _with_metrics(log, columns)


def _is_recased(name: str) -> bool:
    section = name.partition("/")[0]
    return not section.islower() and section.lower() in _SECTIONS and "/" in name


def _with_metrics(log: LogFile, columns: dict[str, Column]) -> LogFile:
    """Add a metric to `log` for each numeric column, and return `log`."""
    columns = {name: column for name, column in columns.items() if column.is_number.any()}
    if not columns:
        return log
    count = len(next(iter(columns.values())).values)
    steps = _forward_filled(columns, _STEP_COLUMNS)
    seconds = _forward_filled(columns, _TIME_COLUMNS)
    if steps is None:
        log.note(f"it has no {_STEP_COLUMNS[0]}, so rows are counted in place of steps.")
        steps = np.arange(1.0, count + 1)
    seconds = np.zeros(count) if seconds is None else seconds
    times = log.path.stat().st_mtime - seconds.max() + seconds
    for name, column in columns.items():
        log.metrics[name] = points_of(*(each[column.is_number] for each in (steps, times, column.values)))
    return log


def _forward_filled(columns: dict[str, Column], names: tuple[str, ...]) -> np.ndarray | None:
    """Return the first of the columns `names` that exists, with its gaps filled, or None if it has no values.

    A row without a value, such as an evaluation's in an old log, takes the previous row's value, or else the first
    value.
    """
    values = next((columns[name].values for name in names if name in columns), np.empty(0))
    known = np.flatnonzero(np.abs(values) < _LARGEST_STEP)
    if not len(known):
        return None
    return np.asarray(values[known[np.maximum(np.searchsorted(known, np.arange(len(values)), "right") - 1, 0)]])
