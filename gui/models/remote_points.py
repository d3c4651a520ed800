"""Fetch the points of the shown run, if that is on another machine."""

import time
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from ...core.remote.channels import ConnectionLost
from ...core.remote.points import RemoteReader
from ...core.runs.folder import RunFolder
from ...core.runs.labels import Labels
from ...core.runs.listing import ListedRun, NewData
from ...core.runs.status import Status
from ..curves.series import Curves
from ..workers.background import Background
from .run_model import RunModel

_POLL_MS = 300
_SECONDS_TO_BE_WRITTEN = 3.0
"""How long after a step its points may reach the run's files."""
_IDLE_SECONDS = 5.0


class PointSource:
    """Read one remote run's points, and build curves of those that replace all earlier ones."""

    def __init__(self, folder: RunFolder, started: float) -> None:
        self._run = ListedRun(folder.path, folder.name, Status(), Labels())
        self._started = started
        self._reader = RemoteReader(self._run, wants_details=False)
        self.is_partial = True

    def read(self) -> Curves | NewData:
        data = self._reader.read(self._run)
        self.is_partial = data.is_partial
        return Curves(self._started, data.points) if data.replaces_all else data


class RemotePoints(QObject):
    """Poll a `PointSource` for a model: often while the run moves or points are missing, and else seldom."""

    failed = Signal(object)

    def __init__(self, background: Background, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self._followed: tuple[RunModel, PointSource] | None = None
        self._progress: object = None
        self._moved_at = self._read_at = 0.0
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    def follow(self, run: RunModel, source: PointSource) -> None:
        self._background.forget(self)
        self._followed = run, source
        self._progress = None
        self._timer.start()

    def stop_unless(self, run: RunModel | None) -> None:
        if self._followed and self._followed[0] is not run:
            self._background.forget(self)
            self._followed = None
            self._timer.stop()

    def _poll(self) -> None:
        if not self._followed or self._background.is_busy(self):
            return
        run, source = self._followed
        now = time.monotonic()
        if (progress := (run.status.steps, run.status.state, run.status.phase)) != self._progress:
            self._progress = progress
            self._moved_at = now
        is_behind = source.is_partial or self._read_at < self._moved_at + _SECONDS_TO_BE_WRITTEN
        if is_behind or (not run.status.state.is_over and now > self._read_at + _IDLE_SECONDS):
            self._background.run(self, source.read, partial(self._apply, run, source, now), self._report)

    def _report(self, error: BaseException) -> None:
        if not isinstance(error, ConnectionLost):  # the list shows that, and the next poll asks again
            self.failed.emit(error)

    def _apply(self, run: RunModel, source: PointSource, asked_at: float, new: Curves | NewData) -> None:
        self._read_at = asked_at
        if isinstance(new, Curves):
            run.set_curves(new)
        else:
            run.add_points(new.points)
        if source.is_partial:
            self._poll()
