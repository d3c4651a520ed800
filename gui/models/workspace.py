"""Keep track of which runs exist, which one is shown, and which ones this window steers."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, QThread, Signal

from ...core.envs.keymaps.keymap import KeyMap
from ...core.envs.keymaps.store import load_user_keymap
from ...core.errors import BadInput
from ...core.launch.moved_project import ProjectMissing
from ...core.launch.prepare_job import PROCESS, THREAD, can_run_in_thread
from ...core.process.spawn import start_detached
from ...core.protocol.job import Job
from ...core.protocol.link import PolicyCopy
from ...core.remote.machines import disconnect_all, machine_named, on_machine
from ...core.remote.run_connection import RemoteConnection
from ...core.runs.checkpoints import list_checkpoints
from ...core.runs.create_and_find import register_run
from ...core.runs.folder import RunFolder
from ...core.runs.listing import ListedRun
from ...core.runs.logs.reader import natural_order
from ...core.runs.read_whole_run import RunRecord, read_run
from ...core.runs.status import Status
from ...core.studies.extra import require_optuna
from ...core.supervisor.connection import RunConnection, connect
from ...core.util.remote_paths import machine_of, plain_path
from ..curves.series import Curves, curves_of
from ..workers.background import Background
from ..workers.run_worker import FollowWorker, TrainingWorker, Worker
from .compared_runs import Comparison
from .connections import Connections
from .remote_points import PointSource, RemotePoints
from .run_catalog import RunCatalog
from .run_controller import RunController
from .run_model import RunModel

_OPENING = "opening"
_PREPARING = "preparing"
MOST_COMPARED_ON_OPENING = 100
_CANNOT_START = "The run cannot start"
_CANNOT_OPEN = "The run cannot be opened"


@dataclass(frozen=True)
class _Loaded:
    """This holds what has been read of a run in the background, and the ways to follow it from there."""

    record: RunRecord
    curves: Curves
    connection: RunConnection | None = None
    points: PointSource | None = None


class Workspace(QObject):
    """Start, open and compare runs, and own the catalogue, the comparison and the controllers of live runs."""

    changed = Signal()
    """Another run is shown, or a live run's state has changed."""
    loading = Signal()
    """A run is being read or prepared."""
    progressed = Signal(RunFolder, Status)
    policy_copied = Signal(PolicyCopy)
    noticed = Signal(str)
    stacks_received = Signal(str)
    failed = Signal(str, object)
    """Carries a heading that says what failed, and the exception."""
    project_missing = Signal(ProjectMissing, object)
    """Carries the error, and a function that tries again once the user has said where the project is."""
    connection_failed = Signal(Path, object)
    """Carries the remote path that was to be opened, and the exception."""
    machine_opened = Signal(str)

    def __init__(self, preferences: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.quitting = threading.Event()
        """Set while the window waits to close, so that a start that waits for another run gives up."""
        self.shown: RunModel | None = None
        self.study: Path | None = None
        """The folder of the study that is shown in place of a run or a comparison."""
        self.local: RunController | None = None
        """The run in this window's own thread. Runs share the global random generators, so there is only one."""
        self._followed: RunController | None = None
        """The shown run, if another process trains it. Runs that are not shown need no connection."""
        self._remote_points = RemotePoints(self.background, self)
        self._remote_points.failed.connect(self._show_error_notice)
        self.connections = Connections(self.background, preferences, self)
        self.connections.noticed.connect(self.noticed)
        self.catalog = RunCatalog(self.background, self.connections, self)
        self.comparison = Comparison(self.catalog, self.background, preferences)
        self.catalog.listed.connect(self._reopen_if_changed)
        self.catalog.failed.connect(self._show_error_notice)
        self.progressed.connect(self.catalog.note_status)

    @property
    def preparing(self) -> bool:
        return self.background.is_busy(_PREPARING)

    @property
    def live(self) -> RunController | None:
        """Return the controller of the shown run, if this window can steer it."""
        return next((each for each in (self.local, self._followed) if each and each.model is self.shown), None)

    @property
    def interactive(self) -> RunController | None:
        """Return the controller of the shown run, if its connection also carries keys and frames."""
        return self.live if self.live and self.live.has_keys_and_frames else None

    def train(self, prepare: Callable[[], Job], host: str | None = None, *, machine: str = "") -> None:
        """Call `prepare` in the background, then start its job and show the run.

        On another `machine`, `prepare` must be a `partial`. It is called there, and the job gets a process there.

        Without a `host`, the job trains in this window's training thread if that is free and `can_run_in_thread` allows
        it, and in its own process otherwise.
        """
        thread_is_free = self.local is None

        def start() -> RunFolder | tuple[Job, _Loaded]:
            if machine:
                assert isinstance(prepare, partial)
                return machine_named(machine).start(prepare)
            job = prepare()
            if thread_is_free and (host == THREAD or (host != PROCESS and can_run_in_thread(job.config))):
                return job, _load(job.folder)
            start_detached(job)
            return job.folder

        retry = partial(self.train, prepare, host, machine=machine)
        if not self.preparing:
            self.background.run(_PREPARING, start, self._started, partial(self.fail_or_ask, _CANNOT_START, retry))
            self.noticed.emit("Starting…")
            self.loading.emit()
            self.changed.emit()

    def open(self, folder: RunFolder, on_shown: Callable[[RunModel], object] = lambda _: None) -> None:
        if self.local and self.local.model.folder == folder:
            self.show(self.local.model)
            on_shown(self.local.model)
        else:
            opened = partial(self._opened, on_shown=on_shown)
            self.background.run(_OPENING, partial(_load_and_connect, folder), opened, partial(self._fail, _CANNOT_OPEN))
            self.loading.emit()

    def open_listed(self, run: ListedRun) -> None:
        if run.log_files:
            self.show(None, [run.path])
        else:
            self.open(run.folder)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open the runs and logs at any depth below `paths`, once their machines are connected.

        If there are several, tick and compare them. `HOST:` alone only has that machine's runs listed.
        """
        self.when_connected(paths, partial(self._open_connected_paths, paths))

    def disconnect_from(self, machine: str) -> None:
        shown = self.shown.folder.path if self.shown else self.study
        if shown and machine_of(shown) == machine:
            self.show(None)
        self.connections.remove(machine)

    def when_connected(self, paths: Sequence[Path], then: Callable[[], object]) -> None:
        """Call `then` once the machines of all `paths` answer. They may ask the user to sign in."""
        remote = {machine_of(each): each for each in reversed(paths) if machine_of(each)}
        for machine, path in remote.items():
            then = partial(self.connections.when_connected, machine, then, partial(self.connection_failed.emit, path))
        then()

    def _open_connected_paths(self, wanted: Sequence[Path]) -> None:
        def on_added(paths: list[Path], runs: list[ListedRun]) -> None:
            if runs and all([each.study] == paths for each in runs):
                self.show_study(paths[0])
                return
            ticked = runs[:MOST_COMPARED_ON_OPENING]
            self.noticed.emit(f"The first {len(ticked)} of {len(runs):,} runs are ticked" if runs != ticked else "")
            if len(runs) == 1:
                self.open_listed(runs[0])
            elif runs:
                self.compare([run.path for run in sorted(ticked, key=lambda run: natural_order(run.name))])
            elif not machine_of(paths[0]) and (paths[0] / "status.json").exists():
                self.open(RunFolder(paths[0]))  # opening it reports what is wrong with it
            else:
                self._fail(_CANNOT_OPEN, BadInput(f"{paths[0]} has no points yet. They are listed once there are some"))

        if named := [each for each in wanted if plain_path(each)]:
            self.noticed.emit("Reading…")
            self.catalog.add(named, on_added, partial(self._fail, _CANNOT_OPEN))
        elif wanted:
            self.machine_opened.emit(machine_of(wanted[0]))

    def compare(self, paths: Sequence[Path]) -> None:
        self.comparison.tick(paths)
        self.show(None, self.comparison.ticked)

    def show_study(self, folder: Path) -> None:
        """Show a study or, without Optuna, compare its runs."""
        try:
            require_optuna()
        except BadInput as problem:
            self._show_error_notice(problem)
            self.show(None, [each.path for each in self.runs_of(folder)[:MOST_COMPARED_ON_OPENING]])
        else:
            self.noticed.emit("")
            self.show(None, study=folder)

    def runs_of(self, study: Path | None) -> list[ListedRun]:
        return [each for each in self.catalog.runs.values() if study and each.study == study]

    def show(self, run: RunModel | None, compared: Sequence[Path] = (), study: Path | None = None) -> None:
        """Show `run`, the `compared` runs together or a `study`, or else nothing."""
        self.background.forget(_OPENING)
        self.shown = run
        self.study = study
        self.comparison.show(compared)
        self._remote_points.stop_unless(run)
        if self._followed and self._followed.model is not run:
            self._followed.detach()
            self._followed = None
        self.changed.emit()

    def do(self, attempt: str, work: Callable[[], object], notice: str = "") -> None:
        """Run work on files in the background, then show `notice` and refresh the list of runs.

        `attempt` is the heading of the error message if the work fails.
        """

        def done(_: object) -> None:
            self.noticed.emit(notice)
            self.catalog.refresh()

        self.background.do(work, done, partial(self.failed.emit, attempt))

    def fail_or_ask(self, attempt: str, retry: Callable[[], object], error: BaseException) -> None:
        """Report an error, or if it is that of a lost project, have the user find that and then call `retry`."""
        if isinstance(error, ProjectMissing):
            self.noticed.emit("")
            self.project_missing.emit(error, retry)
            self.changed.emit()
        else:
            self._fail(attempt, error)

    def hold_keys(self, keys: tuple[str, ...]) -> None:
        if self.live:
            self.live.hold_keys(keys)

    def edit_checkpoints(self, run: RunModel, attempt: str, edit: Callable[[], None]) -> None:
        """Run `edit` in the background, then list the run's checkpoints again."""

        def work() -> Any:
            edit()
            return on_machine(run.folder.machine, list_checkpoints)(run.folder)

        self.background.do(work, run.set_checkpoints, partial(self._fail, attempt))

    def find_keys(self, stock: KeyMap, on_found: Callable[[KeyMap], None]) -> None:
        """Pass the user's own key map for this environment, or else `stock`, to `on_found`."""

        def fall_back(error: BaseException) -> None:
            self._show_error_notice(error)
            on_found(stock)

        self.background.do(partial(load_user_keymap, stock), on_found, fall_back)

    def set_keymap(self, model: RunModel, stock: KeyMap) -> None:
        """Give a run its environment's key map, and then the user's own, if there is one."""

        def on_found(own: KeyMap) -> None:
            if model.keymap is stock:  # otherwise the user chose keys while the disk was being read
                model.set_keymap(own)

        model.set_keymap(stock)
        self.find_keys(stock, on_found)

    def shut_down(self) -> None:
        """Stop and save the run in this window's thread, and wait for all threads. Runs in other processes go on."""
        self.catalog.timer.stop()
        self.comparison.timer.stop()
        self._remote_points.stop_unless(None)
        self.connections.stop_connecting()
        disconnect_all()  # first, or threads would wait for a machine that has fallen silent
        self.background.shut_down()
        if self.local:
            self.local.stop()
        self.local = self._followed = None
        for worker in self.findChildren(QThread):
            worker.requestInterruption()
        for worker in self.findChildren(QThread):
            worker.wait()

    def _started(self, started: RunFolder | tuple[Job, _Loaded]) -> None:
        if isinstance(started, RunFolder):
            self.open(started)
            self.changed.emit()
        else:
            job, loaded = started
            worker = TrainingWorker(job, self)
            worker.refused.connect(self._refused)
            self.local = self._follow(RunModel(loaded.record, loaded.curves), worker)
            self.show(self.local.model)
        self.catalog.refresh()

    def _opened(self, loaded: _Loaded, on_shown: Callable[[RunModel], object] = lambda _: None) -> None:
        model = RunModel(loaded.record, loaded.curves)
        if loaded.connection:
            if self._followed:
                self._followed.detach()
            self._followed = self._follow(model, FollowWorker(loaded.connection, self))
        if loaded.points:
            self._remote_points.follow(model, loaded.points)
        self.show(model)
        on_shown(model)

    def _follow(self, model: RunModel, worker: Worker) -> RunController:
        live = RunController(model, worker, self)
        live.changed.connect(self.changed)
        live.keymap_found.connect(partial(self.set_keymap, model))
        live.policy_copied.connect(self.policy_copied)
        live.noticed.connect(self.noticed)
        live.stacks_received.connect(self.stacks_received)
        live.progressed.connect(self.progressed)
        live.ended.connect(self._ended)
        worker.start()
        return live

    def _ended(self, live: RunController) -> None:
        live.deleteLater()
        if live in (self.local, self._followed):
            self.local, self._followed = (None if each is live else each for each in (self.local, self._followed))
            self.catalog.refresh()
            self.changed.emit()

    def _refused(self, error: BaseException) -> None:
        self._fail(_CANNOT_START, error)

    def _fail(self, attempt: str, error: BaseException) -> None:
        if not isinstance(error, CancelledError):
            self.failed.emit(attempt, error)
        self.changed.emit()

    def _reopen_if_changed(self) -> None:
        """Reopen the shown run if the listing says that it is live or has changed.

        Another process may have resumed it or started it from a queue, or its process may have died.
        """
        shown = self.shown
        if shown is None or self.live or self.preparing or self.background.is_busy(_OPENING):
            return
        run = self.catalog.runs.get(shown.folder.path)
        if (
            run
            and not self.connections.stale(run.machine)
            and (run.status != shown.status or not run.status.state.is_over)
        ):
            self.background.run(
                _OPENING, partial(_load_and_connect, shown.folder), self._opened, self._show_error_notice
            )

    def _show_error_notice(self, error: BaseException) -> None:
        self.noticed.emit(str(error))


def _load(folder: RunFolder) -> _Loaded:
    record = read_run(folder)
    return _Loaded(record, curves_of(record))


def _load_and_connect(folder: RunFolder) -> _Loaded:
    """Load a run, add it to the list of runs, and connect to it unless it is over."""
    if folder.machine:
        return _load_remotely(folder)
    loaded = _load(folder)
    register_run(folder)
    return replace(loaded, connection=None if loaded.record.status.state.is_over else connect(folder))


def _load_remotely(folder: RunFolder) -> _Loaded:
    """Load a run on another machine. Of a long run's points, only an outline comes at first."""
    record = on_machine(folder.machine, read_run)(folder, {})
    points = PointSource(folder, record.status.started)
    curves = points.read()
    connection = None if record.status.state.is_over else RemoteConnection(folder)
    return _Loaded(record, curves if isinstance(curves, Curves) else curves_of(record), connection, points)
