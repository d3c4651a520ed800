"""Read the `monitor.csv` files that SB3's `Monitor` writes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import BadInput
from ..metrics import EPISODE_LENGTH, EPISODE_REWARD, points_of
from .csv_log import Table, read_text
from .log_file import LogFile

_STANDARD_COLUMNS = ("r", "l", "t")
_COMMENT = re.compile(r'^"?#[{ ].*\n?', re.MULTILINE)
_START = re.compile(r"t_start\W+(\d+\.?\d*)")
_LONGEST_EPISODE = 1e12


def is_monitor_text(text: str) -> bool:
    """Return whether text has a monitor file's `t_start` or its column headings `r`, `l` and `t`."""
    return bool(_START.search(text) or re.search(r"^\W*r\W+l\W+t\b", text, re.MULTILINE | re.IGNORECASE))


def read_monitor(path: Path) -> LogFile:
    """Read the episodes in one monitor file.

    Each point's step is the number of steps since the point before, until `join_monitors` adds them up.
    """
    text = read_text(path)
    start = _START.search(text[:2000])
    log = LogFile(path, started=float(start[1]) if start else None)
    table = Table(log, _COMMENT.sub("", text))
    if not table.rows:
        return log
    has_header = table.number(table.rows[0][0]) is None
    header = table.take_header() if has_header else [*_STANDARD_COLUMNS, *map(str, range(4, len(table.rows[0]) + 1))]
    header = [name.lower() if name.lower() in _STANDARD_COLUMNS else name for name in header]
    if missing := [name for name in _STANDARD_COLUMNS if name not in header]:
        raise BadInput(f"{path} has no column {missing[0]}. A monitor file has r, l and t")
    columns = table.columns(header, min_cells=1 + max(map(header.index, _STANDARD_COLUMNS)))
    rewards, lengths, seconds = (columns.pop(name) for name in _STANDARD_COLUMNS)
    with np.errstate(invalid="ignore"):
        is_valid_length = (lengths.values % 1 == 0) & (lengths.values >= 0) & (lengths.values < _LONGEST_EPISODE)
    good = rewards.is_number & is_valid_length & np.isfinite(seconds.values)
    table.leave_out(~good)
    table.report()
    if good.any():
        elapsed = np.maximum.accumulate(seconds.values[good])  # keeps the rows in sequence if the clock went back
        times = elapsed + (log.started or path.stat().st_mtime - elapsed[-1])
        extras = {
            f"episode/{name}": each
            for name, each in columns.items()
            if has_header and each.is_number.sum() > each.unreadable
        }
        # An episode whose reward is unreadable has still taken its steps.
        ends = np.where(is_valid_length, lengths.values, 0).cumsum()[good]
        for name, column in ({EPISODE_REWARD: rewards, EPISODE_LENGTH: lengths} | extras).items():
            if column.is_number.any():
                log.metrics[name] = points_of(np.diff(ends, prepend=0), times, column.values[good])
    return log


def join_monitors(logs: Sequence[LogFile]) -> LogFile:
    """Merge the monitor files of one run's environments, by time.

    An episode's step is the sum of the lengths so far, as in SB3's `ts2xy`.
    """
    joined = LogFile(logs[0].path, notes=[note for each in logs for note in each.notes])
    joined.started = min(filter(None, (each.started for each in logs)), default=None)
    for name in logs[0].metrics:
        if all(name in each.metrics for each in logs):
            points = np.concatenate([each.metrics[name] for each in logs])
            points = points[points["wall_time"].argsort(kind="stable")]
            points["step"] = points["step"].cumsum()
            joined.metrics[name] = points
    return joined
