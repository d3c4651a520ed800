"""Write a run's files for the supervisor, and limit the rate of its log."""

import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from ..config.changeable_settings import describe_changes
from ..config.run_config import RunConfig
from ..config.yaml_io import config_text
from ..protocol.job import Job
from ..protocol.run_update import RunUpdate
from ..runs import plot_marks
from ..runs.diagnosis import Diagnosis, write_diagnosis
from ..runs.metrics import MetricWriter
from ..runs.plot_marks import Mark
from ..runs.status import Status, write_status
from ..util import atomic
from .provenance import provenance_line

_RESERVE_BYTES = 256 * 1024
_LARGEST_LOG = 20_000_000

_BURST_CHARACTERS = 100_000
_CHARACTERS_A_SECOND = 500
_HELD_CHARACTERS = 2000
_SECONDS_BETWEEN_RELEASES = 4.0
_SECONDS_FOR_A_LINE = 1.0


class RunWriter:
    """Write a run's status, metrics, settings, marks, diagnosis, provenance and log.

    What cannot be written stays in memory for the next try. The caller holds the folder's locks. A resume leaves the
    metrics and the settings unchanged until `begin`.
    """

    def __init__(self, job: Job) -> None:
        folder = self._folder = job.folder
        self._reserve = folder.path / ".reserve"
        self._unwritten: dict[Path, list[str]] = {folder.log: [], folder.marks: [], folder.provenance: []}
        self._config: RunConfig | None = None
        self._diagnosis: Diagnosis | None = None
        self._metrics: MetricWriter | None = None
        self._job = job
        atomic.remove_leftovers(folder.path)
        atomic.remove_leftovers(folder.checkpoints)
        for path in self._unwritten:
            if path.exists() and path.stat().st_size and not _ends_a_line(path):
                self._unwritten[path].append("\n")  # a crash cut its last line short
        if not job.checkpoint:
            self.begin()

    def begin(self) -> None:
        """Start a new segment of the metrics, and mark the resume if there is one."""
        job = self._job
        if job.checkpoint:
            changes = "" if job.config.script else describe_changes(job.checkpoint.config, job.config, job.keys_given)
            self._unwritten[job.folder.marks].append(
                Mark(plot_marks.RESUME, job.first_step, time.time(), changes).line()
            )
        self._metrics = MetricWriter(job.folder.metrics, job.first_step)
        self._config = job.config

    def add_provenance(self) -> None:
        """Buffer the provenance record. It is a separate call because listing the installed packages is slow."""
        self._unwritten[self._folder.provenance].append(provenance_line(self._job))

    def add(self, update: RunUpdate) -> None:
        """Buffer an update's points, marks, log and settings for the next write."""
        if self._metrics:
            self._metrics.add(update.points)
        self._unwritten[self._folder.marks] += [mark.line() for mark in update.marks]
        if update.log:
            self._unwritten[self._folder.log].append(update.log)
        self._config = update.config or self._config
        self._diagnosis = update.diagnosis or self._diagnosis

    def write(self, status: Status) -> None:
        """Flush the buffered data, and then write the status.

        The status comes last so that it is never ahead of the other files, but it is written even if they fail.
        """
        try:
            self.flush()
        finally:
            write_status(self._folder.status, status)

    def create_reserve(self) -> None:
        """Create a file to delete when the disk is full, so that the status and commands can still be written."""
        with suppress(OSError):
            if not self._reserve.exists() and shutil.disk_usage(self._folder.path).free > 4 * _RESERVE_BYTES:
                self._reserve.write_bytes(b"\xff" * _RESERVE_BYTES)

    def release_reserve(self) -> None:
        with suppress(OSError):
            self._reserve.unlink()

    def flush(self) -> None:
        """Write all buffered data, which is everything but the status."""
        with ExitStack() as writes:  # it makes every call, last first, even if one raises
            for path in self._unwritten:
                writes.callback(self._flush_text, path)
            writes.callback(self._flush_diagnosis)
            writes.callback(self._flush_config)
            if self._metrics:
                writes.callback(self._metrics.flush)

    def _flush_config(self) -> None:
        if self._config:
            atomic.write_atomically(self._folder.config, config_text(self._config).encode())
            self._config = None

    def _flush_diagnosis(self) -> None:
        if self._diagnosis:
            write_diagnosis(self._folder.diagnosis, self._diagnosis)
            self._diagnosis = None

    def _flush_text(self, path: Path) -> None:
        if texts := self._unwritten[path]:
            _append(path, "".join(texts))
            texts.clear()
            if path == self._folder.log and path.stat().st_size > _LARGEST_LOG:
                _cut_out_the_middle(path)


def _append(path: Path, text: str) -> None:
    """Append all of the text or none of it, so that the next try repeats nothing."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("a", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
    except OSError:
        with suppress(OSError), path.open("r+b") as damaged:
            damaged.truncate(size)
        raise


def _cut_out_the_middle(log: Path) -> None:
    text = log.read_bytes()
    kept = _LARGEST_LOG // 10
    atomic.write_atomically(log, text[:kept] + b"\n[older output left out]\n" + text[-kept:])


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, 2)
        return file.read() == b"\n"


class LogRateLimiter:
    """Limit the rate of log output with a token bucket.

    Once a first burst is used up, it lets the newest lines through every few seconds and says how many it left out.
    """

    def __init__(self) -> None:
        self._allowance = float(_BURST_CHARACTERS)
        self._checked = time.monotonic()
        self._held = ""
        self._lines_left_out = 0
        self._held_since = 0.0

    def admit(self, text: str) -> str:
        """Take new output, and return the text that may be logged at this point."""
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._checked) * _CHARACTERS_A_SECOND, _BURST_CHARACTERS)
        self._checked = now
        if not self._held and len(text) <= self._allowance:
            self._allowance -= len(text)
            return text
        if not self._held:
            self._held_since = now
        held = self._held + text
        start = (
            (held.find("\n", -_HELD_CHARACTERS, -1) + 1 or len(held) - _HELD_CHARACTERS)
            if len(held) > _HELD_CHARACTERS
            else 0
        )
        self._lines_left_out += held.count("\n", 0, start) or bool(start)
        self._held = held[start:]
        return self.release() if now - self._held_since >= _SECONDS_BETWEEN_RELEASES else ""

    def release(self) -> str:
        """Return the lines that were held back. The last output matters most when something has gone wrong."""
        gap = f"[{self._lines_left_out:,} lines left out]\n" if self._lines_left_out else ""
        text = gap + self._held
        self._held = ""
        self._lines_left_out = 0
        self._allowance = max(self._allowance - len(text), 0)
        return text


class LineKeeper:
    """Keep Reins' own text out of the middle of a line that the user's code is printing.

    The two arrive through different pipes. A line that stays open, as a progress bar's does, is not waited for long.
    """

    def __init__(self) -> None:
        self._is_line_open = False
        self._held = ""
        self._held_since = 0.0

    def output(self, text: str) -> str:
        """Take output of the user's code, and return it with any held text after its first line end."""
        if text:
            self._is_line_open = not text.endswith("\n")
        line, end, rest = text.partition("\n")
        if not (end and self._held):
            return text
        held = self._held
        self._held = ""
        return line + end + held + rest

    def own(self, text: str) -> str:
        """Take Reins' own text, and return it unless it has to wait."""
        if not self._is_line_open:
            return text
        if not self._held:
            self._held_since = time.monotonic()
        self._held += text
        return ""

    def overdue(self, *, is_last: bool) -> str:
        """Return the held text on a line of its own, if it can wait no longer."""
        if self._held and (is_last or time.monotonic() - self._held_since > _SECONDS_FOR_A_LINE):
            return self.output("\n")
        return ""
