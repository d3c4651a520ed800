"""Show a run's log and progress bar in a terminal."""

import math
import shutil
import time
from contextlib import suppress
from typing import TextIO

from ..protocol.run_update import RunUpdate
from ..runs.status import Status
from ..util.formatting import counted, format_duration, format_share, format_value

_BAR_WIDTH = 20
_SECONDS_BETWEEN_LINES = 10.0


class ProgressBar:
    """Print a run's log, and below it a progress line that is redrawn in place.

    If the output is a file or a pipe, print a new progress line every few seconds instead.
    """

    def __init__(self, log: TextIO, bar: TextIO) -> None:
        self._log = log
        self._bar = bar
        self._redraws = bar.isatty()
        self._drawn_width = 0
        self._last_line_time = -math.inf

    def __call__(self, update: RunUpdate) -> None:
        with suppress(OSError, ValueError):  # a closed terminal must not end the run
            self._show(update)

    def _show(self, update: RunUpdate) -> None:
        is_over = update.status.state.is_over
        if update.log:
            self._draw("")
            self._log.write(update.log)
            self._log.flush()
        if self._redraws:
            self._draw(progress_line(update.status)[: shutil.get_terminal_size().columns - 1])
            self._bar.write("\n" if is_over else "")
        elif is_over or time.monotonic() - self._last_line_time >= _SECONDS_BETWEEN_LINES:
            self._last_line_time = time.monotonic()
            self._bar.write(progress_line(update.status) + "\n")
        self._bar.flush()

    def _draw(self, line: str) -> None:
        if self._redraws:
            self._bar.write(f"\r{line.ljust(self._drawn_width)}\r")
            self._bar.flush()
            self._drawn_width = len(line)


def progress_line(status: Status) -> str:
    """Format a run's progress, phase, recent reward and speed as one line."""
    parts = [counted(status.steps, "step")]
    if (share := status.share_done) is not None:
        bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
        parts = [f"{share:4.0%} [{bar}] {status.steps:,}/{status.total_steps:,}"]
    if status.stale:
        return f"{parts[0]} | stale: {status.stale}"
    if status.seconds_left is not None:
        parts.append(f"{format_duration(status.seconds_left)} left")
    parts.append((status.state if status.state.is_over else status.phase).value)
    if status.stall:
        parts[-1] = f"stuck while {parts[-1]}"
    parts += filter(None, (status.evaluation_progress, status.place))
    if status.recent_reward is not None:
        parts.append(f"reward {format_value(status.recent_reward)}")
    if status.recent_success is not None:
        parts.append(f"success {format_share(status.recent_success)}")
    if status.steps_per_second:
        parts.append(f"{format_value(status.steps_per_second)} steps/s")
    return " | ".join(parts)
