"""The `monitor.csv` files of SB3's `Monitor`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import BadInput
from ..metrics import EPISODE_LENGTH, EPISODE_REWARD, points_of
from .log_file import LogFile
from .table import Table, read_text

_OWN_COLUMNS = ("r", "l", "t")
_COMMENT = re.compile(r'^"?#[{ ].*\n?', re.MULTILINE)
_START = re.compile(r"t_start\W+(\d+\.?\d*)")
_LONGEST_EPISODE = 1e12


def is_monitor_text(text: str) -> bool:
    return bool(_START.search(text) or re.search(r"^\W*r\W+l\W+t\b", text, re.MULTILINE | re.IGNORECASE))


def read_monitor(path: Path) -> LogFile:
    """Each episode's step is its own length, until `join_monitors` adds them up."""
    text = read_text(path)
    start = _START.search(text[:2000])
    part = LogFile(path, started=float(start[1]) if start else None)
    table = Table(part, _COMMENT.sub("", text))
    if not table.rows:
        return part
    has_header = table.number(table.rows[0][0]) is None
    header = table.take_header() if has_header else [*_OWN_COLUMNS, *map(str, range(4, len(table.rows[0]) + 1))]
    header = [name.lower() if name.lower() in _OWN_COLUMNS else name for name in header]
    if missing := [name for name in _OWN_COLUMNS if name not in header]:
        raise BadInput(f"{path} has no column {missing[0]}. A monitor file has r, l and t")
    columns = table.columns(header, fewest=1 + max(map(header.index, _OWN_COLUMNS)))
    rewards, lengths, seconds = (columns.pop(name) for name in _OWN_COLUMNS)
    with np.errstate(invalid="ignore"):
        is_whole = (lengths.values % 1 == 0) & (lengths.values >= 0) & (lengths.values < _LONGEST_EPISODE)
    good = rewards.is_number & is_whole & np.isfinite(seconds.values)
    table.leave_out(~good)
    table.report()
    if good.any():
        elapsed = np.maximum.accumulate(seconds.values[good])  # a file's own order stands, whatever its clock did
        times = elapsed + (part.started or path.stat().st_mtime - elapsed[-1])
        extras = {
            f"episode/{name}": each
            for name, each in columns.items()
            if has_header and each.is_number.sum() > each.unreadable
        }
        for name, column in ({EPISODE_REWARD: rewards, EPISODE_LENGTH: lengths} | extras).items():
            if column.is_number.any():
                part.metrics[name] = points_of(lengths.values[good], times, column.values[good])
    return part


def join_monitors(parts: Sequence[LogFile]) -> LogFile:
    """The environments of one run. An episode's step is the sum of the lengths so far, as in SB3's `ts2xy`."""
    joined = LogFile(parts[0].path, notes=[note for each in parts for note in each.notes])
    joined.started = min(filter(None, (each.started for each in parts)), default=None)
    for name in parts[0].metrics:
        if all(name in each.metrics for each in parts):
            points = np.concatenate([each.metrics[name] for each in parts])
            points = points[points["wall_time"].argsort(kind="stable")]
            points["step"] = points["step"].cumsum()
            joined.metrics[name] = points
    return joined
