"""Keep the list of all runs and logs up to date, by polling in the background."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from ...core.remote.channels import ConnectionLost
from ...core.remote.listing import RemoteListing
from ...core.remote.machines import on_machine
from ...core.runs.create_and_find import find_path
from ...core.runs.folder import RunFolder
from ...core.runs.listing import LISTED_KINDS, ListedRun, Listing
from ...core.runs.status import Status
from ...core.util.remote_paths import machine_of, plain_path
from ..workers.background import Background
from .connections import Connections

_LIST_MS = 1500

_Part = tuple[str, str]
"""A machine and one of `LISTED_KINDS`."""


class RunCatalog(QObject):
    """List the runs and logs of this machine and of the connected ones on a timer, off the GUI thread."""

    listed = Signal()
    progressed = Signal(ListedRun)
    """A run's status has changed between two listings."""
    failed = Signal(object)

    def __init__(self, background: Background, connections: Connections, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self._connections = connections
        self.runs: dict[Path, ListedRun] = {}
        self._listings: dict[str, Listing | RemoteListing] = {"": Listing()}
        self._parts: dict[_Part, list[ListedRun]] = {}
        self._newest_request = object()
        self.timer = QTimer(self, interval=_LIST_MS)
        self.timer.timeout.connect(self._refresh_if_idle)
        self.timer.start()
        connections.changed.connect(self._follow_connections)
        self.refresh()

    def refresh(self) -> None:
        for part in self._reachable_parts():
            self._list_soon(part)

    def add(
        self,
        paths: Sequence[Path],
        on_added: Callable[[list[Path], list[ListedRun]], None],
        on_error: Callable[[BaseException], None],
    ) -> None:
        """Add the runs and logs at or below `paths` to the list, and pass the paths in full and them to `on_added`.

        `on_added` is not called if `add` has been called again in the meantime.
        """
        request = self._newest_request = object()
        listings = {machine: self._listings[machine] for machine in map(machine_of, paths)}

        def work() -> tuple[list[Path], set[Path], dict[_Part, list[ListedRun]]]:
            full = [on_machine(machine_of(e), find_path)(plain_path(e)) if machine_of(e) else e for e in paths]
            found = (each.add([path for path in full if machine_of(path) == name]) for name, each in listings.items())
            added = set().union(*found)
            return (
                full,
                added,
                {(name, kind): listings[name].list(kind) for name, kind in product(listings, LISTED_KINDS)},
            )

        def done(result: tuple[list[Path], set[Path], dict[_Part, list[ListedRun]]]) -> None:
            full, added, parts = result
            for part, runs in parts.items():
                self._background.forget(part)
                self._apply_listing(part, runs)
            if request is self._newest_request:
                on_added(full, [run for run in self.runs.values() if not added.isdisjoint((run.path, *run.log_files))])

        self._background.do(work, done, on_error)

    def note_status(self, folder: RunFolder, status: Status) -> None:
        """Update a run's status without waiting for the next listing."""
        if run := self.runs.get(folder.path):
            self.runs[run.path] = run = replace(run, status=status)
            self.progressed.emit(run)

    def _reachable_parts(self) -> Iterator[_Part]:
        return product((name for name in self._listings if not self._connections.stale(name)), LISTED_KINDS)

    def _follow_connections(self) -> None:
        names = ("", *self._connections.names)
        self._listings = {name: self._listings.get(name) or RemoteListing(name) for name in names}
        self._publish()
        self._refresh_if_idle()

    def _refresh_if_idle(self) -> None:
        for part in self._reachable_parts():
            if not self._background.is_busy(part):
                self._list_soon(part)

    def _list_soon(self, part: _Part) -> None:
        machine, kind = part
        work = partial(self._listings[machine].list, kind)
        self._background.run(part, work, partial(self._apply_listing, part), self._report)

    def _report(self, error: BaseException) -> None:
        if not isinstance(error, ConnectionLost):  # the machine's heading says so
            self.failed.emit(error)

    def _apply_listing(self, part: _Part, runs: list[ListedRun]) -> None:
        if runs != self._parts.get(part, []) or any(not each.status.state.is_over for each in runs):
            self._parts[part] = runs
            self._publish()

    def _publish(self) -> None:
        """Gather the parts. What a machine that does not answer has said of its live runs is marked as stale."""
        self.runs = {}
        for part in product(self._listings, LISTED_KINDS):
            stale = self._connections.stale(part[0])
            for run in self._parts.get(part, ()):
                is_stale = stale and not run.status.state.is_over
                self.runs[run.path] = replace(run, status=replace(run.status, stale=stale)) if is_stale else run
        self.listed.emit()
