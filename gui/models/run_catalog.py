"""Every run that the window lists, looked up again and again off its thread."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from ...core.runs.folder import RunFolder
from ...core.runs.listing import ListedRun, LogLister, RunLister, add_to_the_list
from ...core.runs.status import Status
from ..workers.background import Background

_LIST_MS = 1500
_RUNS = "listing runs"
_LOGS = "listing logs"


class RunCatalog(QObject):
    """Logs are listed apart from runs, so that reading a large one holds no run's state up."""

    listed = Signal()
    progressed = Signal(ListedRun)
    """Between two listings."""
    failed = Signal(object)

    def __init__(self, background: Background, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self.runs: dict[Path, ListedRun] = {}
        self._parts: dict[str, list[ListedRun]] = {_RUNS: [], _LOGS: []}
        self._logs = LogLister()
        self._newest_request = object()
        self._listers = {_RUNS: (RunLister().list, threading.Lock()), _LOGS: (self._logs.list, threading.Lock())}
        self.timer = QTimer(self, interval=_LIST_MS)
        self.timer.timeout.connect(self._refresh_if_idle)
        self.timer.start()
        self.refresh()

    def refresh(self) -> None:
        for part in self._parts:
            self._list_soon(part)

    def add(
        self, paths: Sequence[Path], take: Callable[[list[ListedRun]], None], fail: Callable[[BaseException], None]
    ) -> None:
        """`take` gets the runs at or below `paths`, unless others have been asked for since."""
        request = self._newest_request = object()

        def work() -> tuple[set[Path], dict[str, list[ListedRun]]]:
            found = list(map(add_to_the_list, paths))
            self._logs.search_again()
            places = {folder.path for each in found for folder in each.runs}
            places |= {file for each in found for files in each.logs.values() for file in files}
            return places, {part: self._list(part) for part in self._parts}

        def done(result: tuple[set[Path], dict[str, list[ListedRun]]]) -> None:
            for part, runs in result[1].items():
                self._background.forget(part)
                self._take(part, runs)
            if request is self._newest_request:
                take([run for run in self.runs.values() if not result[0].isdisjoint((run.path, *run.log_files))])

        self._background.do(work, done, fail)

    def note_status(self, folder: RunFolder, status: Status) -> None:
        if run := self.runs.get(folder.path):
            self.runs[run.path] = run = replace(run, status=status)
            self.progressed.emit(run)

    def _refresh_if_idle(self) -> None:
        for part in self._parts:
            if not self._background.is_busy(part):
                self._list_soon(part)

    def _list_soon(self, part: str) -> None:
        self._background.run(part, partial(self._list, part), partial(self._take, part), self.failed.emit)

    def _list(self, part: str) -> list[ListedRun]:
        lister, lock = self._listers[part]
        with lock:
            return lister()

    def _take(self, part: str, runs: list[ListedRun]) -> None:
        if runs != self._parts[part] or any(not each.status.state.is_over for each in runs):
            self._parts[part] = runs
            self.runs = {run.path: run for each in self._parts.values() for run in each}
            self.listed.emit()
