"""Which runs there are, which one is shown, and which one is training. It has no widgets."""

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from ..core.config.spec import Settings
from ..core.hosts.launch import PreparedRun, prepare_run
from ..core.runs.folder import RunFolder
from ..core.runs.library import ListedRun, list_runs, remember
from ..core.runs.record import RunRecord, read_run
from ..core.runs.status import Status
from .background import Background
from .live_run import LiveRun
from .run_model import RunModel

_LIST_MS = 2000
_LISTING, _OPENING, _PREPARING = "listing", "opening", "preparing"


class Workspace(QObject):
    changed = Signal()
    """`shown`, `live`, or what `live` is doing."""
    listed = Signal(object)
    """A `list[ListedRun]`."""
    progressed = Signal(RunFolder, Status)
    noticed = Signal(str)
    failed = Signal(str, object)
    """What was being tried, and the exception."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.shown: RunModel | None = None
        self.live: LiveRun | None = None
        self._list_timer = QTimer(self, interval=_LIST_MS)
        self._list_timer.timeout.connect(self._list_if_idle)
        self._list_timer.start()
        self._list()

    @property
    def preparing(self) -> bool:
        return self.background.is_busy(_PREPARING)

    @property
    def training(self) -> bool:
        return self.preparing or self.live is not None

    @property
    def shown_live(self) -> LiveRun | None:
        return self.live if self.live and self.live.model is self.shown else None

    def train(self, run: Settings | PreparedRun) -> None:
        def prepare() -> tuple[PreparedRun, RunRecord]:
            prepared = run if isinstance(run, PreparedRun) else prepare_run(run)
            return prepared, read_run(prepared.folder)

        if not self.training:
            self.background.run(_PREPARING, prepare, self._start, partial(self._fail, "The run cannot start"))
            self.noticed.emit("Starting…")
            self.changed.emit()

    def open(self, folder: RunFolder) -> None:
        def read() -> RunRecord:
            record = read_run(folder)
            remember(folder)
            return record

        if self.live and self.live.model.folder == folder:
            self.show(self.live.model)
        else:
            self.background.run(_OPENING, read, self._show_record, partial(self._fail, "The run cannot be opened"))

    def show(self, run: RunModel | None) -> None:
        self.background.forget(_OPENING)
        self.shown = run
        self.changed.emit()

    def shut_down(self) -> None:
        self._list_timer.stop()
        self.background.shut_down()
        if self.live:
            self.live.ended.disconnect(self._end)
            self.live.stop()
            self.live.wait()
            self.live = None

    def _start(self, ready: tuple[PreparedRun, RunRecord]) -> None:
        self.live = LiveRun(*ready, self)
        self.live.changed.connect(self.changed)
        self.live.model.status_changed.connect(self._report_progress)
        self.live.noticed.connect(self.noticed)
        self.live.ended.connect(self._end)
        self.show(self.live.model)
        self._list()
        self.live.start()

    def _report_progress(self) -> None:
        if self.live:
            self.progressed.emit(self.live.model.folder, self.live.model.status)

    def _end(self) -> None:
        assert self.live is not None
        self.live.deleteLater()
        self.live = None
        self._list()
        self.changed.emit()

    def _show_record(self, record: RunRecord) -> None:
        self.show(RunModel(record))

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
        elsewhere = shown and not self.shown_live and not shown.status.state.is_over
        if shown and elsewhere and not self.background.is_busy(_OPENING):
            # Another process is training it, so read it again.
            self.background.run(_OPENING, partial(read_run, shown.folder), self._show_record, self._notice_error)

    def _notice_error(self, error: BaseException) -> None:
        self.noticed.emit(str(error))
