"""Which runs there are, which one is shown, and which ones this window steers. It has no widgets."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, QThread, Signal

from ...core.envs.keymaps.keymap import KeyMap
from ...core.envs.keymaps.store import own_keymap
from ...core.errors import BadInput
from ...core.launch.prepare import PROCESS, THREAD, suits_a_thread
from ...core.process.spawn import start_detached
from ...core.protocol.job import Job
from ...core.protocol.link import PolicyCopy
from ...core.runs.checkpoints import list_checkpoints
from ...core.runs.folder import RunFolder
from ...core.runs.listing import ListedRun
from ...core.runs.logs.reader import natural_order
from ...core.runs.record import RunRecord, read_run
from ...core.runs.registry import remember
from ...core.runs.status import Status
from ...core.supervisor.connection import RunConnection, connect
from ..curves.series import Curves, curves_of
from ..workers.background import Background
from ..workers.run_worker import FollowWorker, TrainingWorker, Worker
from .comparison import Comparison
from .run_catalog import RunCatalog
from .run_controller import RunController
from .run_model import RunModel

_OPENING = "opening"
_PREPARING = "preparing"
_MOST_TICKED_ON_OPENING = 100
_CANNOT_START = "The run cannot start"
_CANNOT_OPEN = "The run cannot be opened"

Loaded = tuple[RunRecord, Curves]


class Workspace(QObject):
    changed = Signal()
    """Which run is shown, or what a live one is doing."""
    loading = Signal()
    """A run is being read or prepared."""
    progressed = Signal(RunFolder, Status)
    policy_copied = Signal(PolicyCopy)
    noticed = Signal(str)
    located = Signal(str)
    failed = Signal(str, object)
    """What was being tried, and the exception."""

    def __init__(self, preferences: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.quitting = threading.Event()
        """Set while the window waits to close, so that a start that waits for another run gives up."""
        self.shown: RunModel | None = None
        self.local: RunController | None = None
        """The run in this window's own thread. Runs share the global random generators, so there is only one."""
        self._remote: RunController | None = None
        """The run that is shown, if another process trains it. Those not shown need no connection."""
        self.catalog = RunCatalog(self.background, self)
        self.comparison = Comparison(self.catalog, self.background, preferences)
        self.catalog.listed.connect(self._keep_up)
        self.catalog.failed.connect(self._notice_error)
        self.progressed.connect(self.catalog.note_status)

    @property
    def preparing(self) -> bool:
        return self.background.is_busy(_PREPARING)

    @property
    def live(self) -> RunController | None:
        """The run that is shown, if this window can steer it."""
        return next((each for each in (self.local, self._remote) if each and each.model is self.shown), None)

    @property
    def near(self) -> RunController | None:
        """The run that is shown, if keys and pictures reach it too."""
        return self.live if self.live and self.live.has_keys_and_frames else None

    def train(self, prepare: Callable[[], Job], host: str | None = None) -> None:
        """`prepare` runs in the background. Without a `host`, the thread is taken where it is free and suits."""
        thread_is_free = self.local is None

        def start() -> tuple[Job, Loaded | None]:
            job = prepare()
            if thread_is_free and (host == THREAD or (host != PROCESS and suits_a_thread(job.config))):
                return job, _load(job.folder)
            start_detached(job)
            return job, None

        if not self.preparing:
            self.background.run(_PREPARING, start, self._started, partial(self._fail, _CANNOT_START))
            self.noticed.emit("Starting…")
            self.loading.emit()
            self.changed.emit()

    def open(self, folder: RunFolder) -> None:
        if self.local and self.local.model.folder == folder:
            self.show(self.local.model)
        else:
            self.background.run(_OPENING, partial(_reach, folder), self._opened, partial(self._fail, _CANNOT_OPEN))
            self.loading.emit()

    def open_listed(self, run: ListedRun) -> None:
        if run.log_files:
            self.show(None, [run.path])
        else:
            self.open(run.folder)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Runs and logs at any depth. Several are ticked, and shown together."""

        def take(runs: list[ListedRun]) -> None:
            ticked = runs[:_MOST_TICKED_ON_OPENING]
            self.noticed.emit(f"The first {len(ticked)} of {len(runs):,} runs are ticked" if runs != ticked else "")
            if len(runs) == 1:
                self.open_listed(runs[0])
            elif runs:
                self.compare([run.path for run in sorted(ticked, key=lambda run: natural_order(run.name))])
            elif (paths[0] / "status.json").exists():
                self.open(RunFolder(paths[0]))  # to say what is wrong with it
            else:
                self._fail(_CANNOT_OPEN, BadInput(f"{paths[0]} has no points yet. They are listed once there are some"))

        self.noticed.emit("Reading…")
        self.catalog.add(paths, take, partial(self._fail, _CANNOT_OPEN))

    def compare(self, paths: Sequence[Path]) -> None:
        self.comparison.tick(paths)
        self.show(None, self.comparison.ticked)

    def show(self, run: RunModel | None, compared: Sequence[Path] = ()) -> None:
        """One run, or else several together, or else nothing."""
        self.background.forget(_OPENING)
        self.shown = run
        self.comparison.show(compared)
        if self._remote and self._remote.model is not run:
            self._remote.let_go()
            self._remote = None
        self.changed.emit()

    def do(self, attempt: str, work: Callable[[], object], notice: str = "") -> None:
        """Something with files, after which the list may be out of date."""

        def done(_: object) -> None:
            self.noticed.emit(notice)
            self.catalog.refresh()

        self.background.do(work, done, partial(self.failed.emit, attempt))

    def hold_keys(self, keys: tuple[str, ...]) -> None:
        if self.live:
            self.live.hold_keys(keys)

    def edit_checkpoints(self, run: RunModel, attempt: str, edit: Callable[[], None]) -> None:
        def work() -> Any:
            edit()
            return list_checkpoints(run.folder)

        self.background.do(work, run.set_checkpoints, partial(self._fail, attempt))

    def find_keys(self, stock: KeyMap, take: Callable[[KeyMap], None]) -> None:
        """`take` gets the person's own map for that environment, or else `stock`."""

        def fall_back(error: BaseException) -> None:
            self._notice_error(error)
            take(stock)

        self.background.do(partial(own_keymap, stock), take, fall_back)

    def shut_down(self) -> None:
        """A run in this window's thread is stopped and saved; those in other processes go on."""
        self.catalog.timer.stop()
        self.comparison.timer.stop()
        self.background.shut_down()
        if self.local:
            self.local.stop()
        self.local = self._remote = None
        for worker in self.findChildren(QThread):
            worker.requestInterruption()
        for worker in self.findChildren(QThread):
            worker.wait()

    def _started(self, started: tuple[Job, Loaded | None]) -> None:
        job, loaded = started
        if loaded:
            worker = TrainingWorker(job, self)
            worker.refused.connect(self._refused)
            self.local = self._follow(RunModel(*loaded), worker)
            self.show(self.local.model)
        else:
            self.open(job.folder)
            self.changed.emit()
        self.catalog.refresh()

    def _opened(self, reached: tuple[Loaded, RunConnection | None]) -> None:
        loaded, connection = reached
        model = RunModel(*loaded)
        if connection:
            if self._remote:
                self._remote.let_go()
            self._remote = self._follow(model, FollowWorker(connection, self))
        self.show(model)

    def _follow(self, model: RunModel, worker: Worker) -> RunController:
        live = RunController(model, worker, self)
        live.changed.connect(self.changed)
        live.keymap_found.connect(partial(self._give_keys, model))
        live.policy_copied.connect(self.policy_copied)
        live.noticed.connect(self.noticed)
        live.located.connect(self.located)
        live.progressed.connect(self.progressed)
        live.ended.connect(self._ended)
        worker.start()
        return live

    def _give_keys(self, model: RunModel, stock: KeyMap) -> None:
        def take(own: KeyMap) -> None:
            if model.keymap is stock:  # or the person has chosen keys while the disk was being read
                model.set_keymap(own)

        model.set_keymap(stock)
        self.find_keys(stock, take)

    def _ended(self, live: RunController) -> None:
        live.deleteLater()
        if live in (self.local, self._remote):
            self.local, self._remote = (None if each is live else each for each in (self.local, self._remote))
            self.catalog.refresh()
            self.changed.emit()

    def _refused(self, error: BaseException) -> None:
        self._fail(_CANNOT_START, error)

    def _fail(self, attempt: str, error: BaseException) -> None:
        if not isinstance(error, CancelledError):
            self.failed.emit(attempt, error)
        self.changed.emit()

    def _keep_up(self) -> None:
        """Another process may have resumed the run that is shown, or started it from a queue, or have died."""
        shown = self.shown
        if shown is None or self.live or self.preparing or self.background.is_busy(_OPENING):
            return
        run = self.catalog.runs.get(shown.folder.path)
        if run and (run.status != shown.status or not run.status.state.is_over):
            self.background.run(_OPENING, partial(_reach, shown.folder), self._opened, self._notice_error)

    def _notice_error(self, error: BaseException) -> None:
        self.noticed.emit(str(error))


def _load(folder: RunFolder) -> Loaded:
    record = read_run(folder)
    return record, curves_of(record)


def _reach(folder: RunFolder) -> tuple[Loaded, RunConnection | None]:
    loaded = _load(folder)
    remember(folder)
    return loaded, None if loaded[0].status.state.is_over else connect(folder)
