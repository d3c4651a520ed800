"""Keep the list of all runs and logs up to date, by polling in the background."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from ...core.runs.folder import RunFolder
from ...core.runs.listing import ListedRun, LogLister, RunLister, add_to_run_list
from ...core.runs.status import Status
from ..workers.background import Background

_LIST_MS = 1500
_RUNS = "listing runs"
_LOGS = "listing logs"


class RunCatalog(QObject):
    """List runs and logs on a timer, off the GUI thread.

    Logs are listed separately, so that reading a large one does not delay the status of any run.
    """

    listed = Signal()
    progressed = Signal(ListedRun)
    """A run's status has changed between two listings."""
    failed = Signal(object)

    def __init__(self, background: Background, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self.runs: dict[Path, ListedRun] = {}
        self._listings: dict[str, list[ListedRun]] = {_RUNS: [], _LOGS: []}
        self._logs = LogLister()
        self._newest_request = object()
        self._listers = {_RUNS: (RunLister().list, threading.Lock()), _LOGS: (self._logs.list, threading.Lock())}
        self.timer = QTimer(self, interval=_LIST_MS)
        self.timer.timeout.connect(self._refresh_if_idle)
        self.timer.start()
        self.refresh()

    def refresh(self) -> None:
        for kind in self._listings:
            self._list_soon(kind)

    def add(
        self,
        paths: Sequence[Path],
        on_added: Callable[[list[ListedRun]], None],
        on_error: Callable[[BaseException], None],
    ) -> None:
        """Add the runs and logs at or below `paths` to the list, and pass them to `on_added`.

        `on_added` is not called if `add` has been called again in the meantime.
        """
        request = self._newest_request = object()

        def work() -> tuple[set[Path], dict[str, list[ListedRun]]]:
            found = list(map(add_to_run_list, paths))
            self._logs.search_again()
            found_paths = {folder.path for each in found for folder in each.runs}
            found_paths |= {file for each in found for files in each.logs.values() for file in files}
            return found_paths, {kind: self._list(kind) for kind in self._listings}

        def done(result: tuple[set[Path], dict[str, list[ListedRun]]]) -> None:
            for kind, runs in result[1].items():
                self._background.forget(kind)
                self._apply_listing(kind, runs)
            if request is self._newest_request:
                on_added([run for run in self.runs.values() if not result[0].isdisjoint((run.path, *run.log_files))])

        self._background.do(work, done, on_error)

    def note_status(self, folder: RunFolder, status: Status) -> None:
        """Update a run's status without waiting for the next listing."""
        if run := self.runs.get(folder.path):
            self.runs[run.path] = run = replace(run, status=status)
            self.progressed.emit(run)

    def _refresh_if_idle(self) -> None:
        for kind in self._listings:
            if not self._background.is_busy(kind):
                self._list_soon(kind)

    def _list_soon(self, kind: str) -> None:
        self._background.run(kind, partial(self._list, kind), partial(self._apply_listing, kind), self.failed.emit)

    def _list(self, kind: str) -> list[ListedRun]:
        lister, lock = self._listers[kind]
        with lock:
            return lister()

    def _apply_listing(self, kind: str, runs: list[ListedRun]) -> None:
        if runs != self._listings[kind] or any(not each.status.state.is_over for each in runs):
            self._listings[kind] = runs
            self.runs = {run.path: run for each in self._listings.values() for run in each}
            self.listed.emit()
