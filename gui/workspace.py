"""Which runs there are, which one is shown, and which ones this window steers. It has no widgets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from ..core.envs.keymap import KeyMap
from ..core.hosts.channel import connect
from ..core.hosts.detached import start_detached
from ..core.hosts.preparation import PROCESS, THREAD, suits_a_thread
from ..core.runs.checkpoints import list_checkpoints
from ..core.runs.folder import RunFolder
from ..core.runs.keymap_store import own_keymap
from ..core.runs.library import ListedRun, list_runs, remember
from ..core.runs.record import RunRecord, read_run
from ..core.runs.status import Status
from ..core.training.job import Job
from .background import Background
from .live_run import LiveRun
from .run_model import RunModel
from .worker import RelayWorker, TrainingWorker, Worker

_LIST_MS = 1500
_LISTING, _OPENING, _PREPARING = "listing", "opening", "preparing"
_CANNOT_START = "The run cannot start"


class Workspace(QObject):
    changed = Signal()
    """Which run is shown, or what a live one is doing."""
    listed = Signal(object)
    """A `list[ListedRun]`."""
    progressed = Signal(RunFolder, Status)
    noticed = Signal(str)
    located = Signal(str)
    failed = Signal(str, object)
    """What was being tried, and the exception."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.shown: RunModel | None = None
        self.local: LiveRun | None = None
        """The run in this window's own thread. Runs share the global random generators, so there is only one."""
        self._remote: LiveRun | None = None
        """The run that is shown, if another process trains it. Those not shown need no connection."""
        self._list_timer = QTimer(self, interval=_LIST_MS)
        self._list_timer.timeout.connect(self._list_if_idle)
        self._list_timer.start()
        self._list()

    @property
    def preparing(self) -> bool:
        return self.background.is_busy(_PREPARING)

    @property
    def live(self) -> LiveRun | None:
        """The run that is shown, if this window can steer it."""
        return next((each for each in (self.local, self._remote) if each and each.model is self.shown), None)

    def train(self, prepare: Callable[[], Job], host: str | None = None) -> None:
        """`prepare` runs in the background. Without a `host`, the thread is taken where it is free and suits."""
        thread_is_free = self.local is None

        def start() -> tuple[Job, RunRecord | None]:
            job = prepare()
            if thread_is_free and (host == THREAD or (host != PROCESS and suits_a_thread(job.config))):
                return job, read_run(job.folder)
            start_detached(job)
            return job, None

        if not self.preparing:
            self.background.run(_PREPARING, start, self._started, partial(self._fail, _CANNOT_START))
            self.noticed.emit("Starting…")
            self.changed.emit()

    def open(self, folder: RunFolder) -> None:
        if self.local and self.local.model.folder == folder:
            self.show(self.local.model)
        else:
            self.background.run(
                _OPENING, partial(_reach, folder), self._opened, partial(self._fail, "The run cannot be opened")
            )

    def show(self, run: RunModel | None) -> None:
        self.background.forget(_OPENING)
        self.shown = run
        if self._remote and self._remote.model is not run:
            self._remote.let_go()
            self._remote = None
        self.changed.emit()

    def edit_checkpoints(self, attempt: str, edit: Callable[[], None]) -> None:
        """Of the run that is shown."""
        run = self.shown
        assert run is not None

        def work() -> Any:
            edit()
            return list_checkpoints(run.folder)

        self.background.run(f"{attempt} {id(edit)}", work, run.set_checkpoints, partial(self._fail, attempt))

    def find_keys(self, stock: KeyMap, take: Callable[[KeyMap], None]) -> None:
        """`take` gets the person's own map for that environment, or else `stock`."""

        def fall_back(error: BaseException) -> None:
            self._notice_error(error)
            take(stock)

        self.background.run(f"keys {id(take)}", partial(own_keymap, stock), take, fall_back)

    def shut_down(self) -> None:
        """A run in this window's thread is stopped and saved; those in other processes go on."""
        self._list_timer.stop()
        self.background.shut_down()
        if self.local:
            self.local.stop()
        self.local = self._remote = None
        for worker in self.findChildren(QThread):
            worker.requestInterruption()
        for worker in self.findChildren(QThread):
            worker.wait()

    def _started(self, started: tuple[Job, RunRecord | None]) -> None:
        job, record = started
        if record:
            worker = TrainingWorker(job, self)
            worker.refused.connect(self._refused)
            self.local = self._follow(record, worker)
            self.show(self.local.model)
        else:
            self.open(job.folder)
            self.changed.emit()
        self._list()

    def _opened(self, reached: tuple[RunRecord, Any]) -> None:
        record, channel = reached
        if channel is None:
            self.show(RunModel(record))
            return
        if self._remote:
            self._remote.let_go()
        self._remote = self._follow(record, RelayWorker(channel, self))
        self.show(self._remote.model)

    def _follow(self, record: RunRecord, worker: Worker) -> LiveRun:
        live = LiveRun(record, worker, self)
        live.changed.connect(self.changed)
        live.keymap_found.connect(live.model.set_keymap)  # until the disk has said whether the person has their own
        live.keymap_found.connect(lambda stock: self.find_keys(stock, live.model.set_keymap))
        live.noticed.connect(self.noticed)
        live.located.connect(self.located)
        live.progressed.connect(self.progressed)
        live.ended.connect(self._ended)
        worker.start()
        return live

    def _ended(self, live: LiveRun) -> None:
        live.deleteLater()
        if live in (self.local, self._remote):
            self.local, self._remote = (None if each is live else each for each in (self.local, self._remote))
            self._list()
            self.changed.emit()

    def _refused(self, error: BaseException) -> None:
        self._fail(_CANNOT_START, error)

    def _fail(self, attempt: str, error: BaseException) -> None:
        self.failed.emit(attempt, error)
        self.changed.emit()

    def _list_if_idle(self) -> None:
        if not self.background.is_busy(_LISTING):
            self._list()

    def _list(self) -> None:
        self.background.run(_LISTING, list_runs, self._take_list, self._notice_error)

    def _take_list(self, runs: list[ListedRun]) -> None:
        self.listed.emit(runs)
        shown = self.shown
        if shown is None or self.live or self.preparing or self.background.is_busy(_OPENING):
            return
        if any(run.folder == shown.folder and run.status != shown.status for run in runs):
            # Another process has resumed it, or trains it out of this window's reach, or has died.
            self.background.run(_OPENING, partial(_reach, shown.folder), self._opened, self._notice_error)

    def _notice_error(self, error: BaseException) -> None:
        self.noticed.emit(str(error))


def _reach(folder: RunFolder) -> tuple[RunRecord, Any]:
    record = read_run(folder)
    remember(folder)
    return record, None if record.status.state.is_over else connect(folder)
