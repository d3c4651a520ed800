"""The supervisor's files. What cannot be written stays in memory for the next try."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from ..config.changes import describe_changes
from ..config.files import config_text
from ..config.spec import RunConfig
from ..runs import atomic, marks
from ..runs.marks import Mark
from ..runs.metrics import MetricWriter
from ..runs.status import Status, write_status
from ..training.job import Job
from .bulletin import Bulletin
from .provenance import provenance_line

_RESERVE_BYTES = 256 * 1024
_LARGEST_LOG = 20_000_000


class Journal:
    """The caller holds the folder's locks. A resume changes nothing but the log and the status until it begins."""

    def __init__(self, job: Job) -> None:
        folder = self._folder = job.folder
        self._reserve = folder.path / ".reserve"
        self._unwritten: dict[Path, list[str]] = {folder.log: [], folder.marks: [], folder.provenance: []}
        self._config: RunConfig | None = None
        self._metrics: MetricWriter | None = None
        self._job = job
        atomic.sweep(folder.path)
        atomic.sweep(folder.checkpoints)
        for path in self._unwritten:
            if path.exists() and path.stat().st_size and not _ends_a_line(path):
                self._unwritten[path].append("\n")  # a crash cut its last line short
        if not job.checkpoint:
            self.begin()

    def begin(self) -> None:
        """Starts a segment."""
        job = self._job
        if job.checkpoint:
            changes = "" if job.config.script else describe_changes(job.checkpoint.config, job.config, job.keys_given)
            self._unwritten[job.folder.marks].append(Mark(marks.RESUME, job.first_step, time.time(), changes).line())
        self._metrics, self._config = MetricWriter(job.folder.metrics, job.first_step), job.config

    def note_provenance(self) -> None:
        """Apart from the rest, because listing the installed packages takes a moment."""
        self._unwritten[self._folder.provenance].append(provenance_line(self._job))

    def keep(self, bulletin: Bulletin) -> None:
        if self._metrics:
            self._metrics.add(bulletin.points)
        self._unwritten[self._folder.marks] += [mark.line() for mark in bulletin.marks]
        if bulletin.log:
            self._unwritten[self._folder.log].append(bulletin.log)
        self._config = bulletin.config or self._config

    def write(self, status: Status) -> None:
        """The status comes last, so that it never promises more than is there; but it is tried in any case."""
        try:
            self.write_the_rest()
        finally:
            write_status(self._folder.status, status)

    def keep_a_reserve(self) -> None:
        """Space to give back on a full disk, so that the status and commands still get through."""
        with suppress(OSError):
            if not self._reserve.exists() and shutil.disk_usage(self._folder.path).free > 4 * _RESERVE_BYTES:
                self._reserve.write_bytes(b"\xff" * _RESERVE_BYTES)

    def give_up_the_reserve(self) -> None:
        with suppress(OSError):
            self._reserve.unlink()

    def write_the_rest(self) -> None:
        if self._metrics:
            self._metrics.flush()
        if self._config:
            atomic.write_atomically(self._folder.config, config_text(self._config).encode())
            self._config = None
        for path, texts in self._unwritten.items():
            if texts:
                _append(path, "".join(texts))
                texts.clear()
                if path == self._folder.log and path.stat().st_size > _LARGEST_LOG:
                    _cut_out_the_middle(path)


def _append(path: Path, text: str) -> None:
    """All of it or none, so that the next try repeats nothing."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError:
        with suppress(OSError), path.open("r+b") as damaged:
            damaged.truncate(size)
        raise


def _cut_out_the_middle(log: Path) -> None:
    text, kept = log.read_bytes(), _LARGEST_LOG // 10
    atomic.write_atomically(log, text[:kept] + b"\n[older output left out]\n" + text[-kept:])


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, 2)
        return file.read() == b"\n"
