"""Provide the dialog that picks a file or a folder on another machine."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from ...core.remote.files import list_folder
from ...core.remote.machines import on_machine
from ...core.util.remote_paths import path_on
from ..widgets import Dialog, column, footer, label, set_size
from ..workers.background import Background

_UP = "../"


class RemoteFilePicker(Dialog):
    """List a host's folders, and pick a file with one of `suffixes`, or any file if there are none.

    If `suffixes` is None, a folder is picked. Return opens whatever the line or the list names.
    """

    picked = Signal(Path)

    def __init__(
        self,
        parent: QWidget,
        background: Background,
        machine: str,
        title: str,
        suffixes: Sequence[str] | None,
        start: str,
    ) -> None:
        super().__init__(parent, f"{title} on {machine}")
        self._background = background
        self._machine = machine
        self._suffixes = suffixes
        self.folder = start
        self.path_line = QLineEdit()
        self.path_line.setAccessibleName("Path")
        self.entries = QListWidget()
        self.entries.setAccessibleName("Files and folders")
        self.problem_label = label(role="error", wrap=True)
        bottom, self.choose_button = footer(
            self, "Choose this folder" if suffixes is None else "Open", self.problem_label
        )
        self.choose_button.setDefault(False)
        self.choose_button.setAutoDefault(False)
        self.setLayout(column(self.path_line, self.entries, bottom, margin=16, grow=self.entries))
        set_size(self, 90, 440)
        self.path_line.returnPressed.connect(lambda: self._open(self.path_line.text()))
        self.entries.itemActivated.connect(self._open_entry)
        self.finished.connect(lambda: background.forget(self))
        self._open(start)

    def accept(self) -> None:
        item = next(iter(self.entries.selectedItems()), None)
        typed = self.path_line.text()
        self._open(f"{self.folder}/{item.text()}" if item and typed == self.folder else typed, may_pick_folder=True)

    def _open_entry(self, item: QListWidgetItem) -> None:
        self._open(f"{self.folder}/{item.text()}")

    def _open(self, typed: str, *, may_pick_folder: bool = False) -> None:
        work = partial(on_machine(self._machine, list_folder), typed.strip())
        self._background.run(self, work, partial(self._show, may_pick_folder), self._show_problem)

    def _show(self, may_pick_folder: bool, found: tuple[str, list[str] | None]) -> None:
        path, names = found
        wants_folder = self._suffixes is None
        if (names is None and not wants_folder) or (names is not None and wants_folder and may_pick_folder):
            self.picked.emit(path_on(self._machine, path))
            super().accept()
        elif names is None:
            self._show_problem(f"{PurePosixPath(path).name} is no folder")
        else:
            self.folder = path
            self.path_line.setText(path)
            self.problem_label.clear()
            self.entries.clear()
            shown = sorted(
                filter(self._is_offered, names), key=lambda e: (not e.endswith("/"), e[0] == ".", e.casefold())
            )
            self.entries.addItems([_UP] * (path != "/") + shown)

    def _is_offered(self, name: str) -> bool:
        suffixes = self._suffixes
        return name.endswith("/") or (suffixes is not None and name.lower().endswith(tuple(suffixes) or ""))

    def _show_problem(self, problem: object) -> None:
        self.problem_label.setText(str(problem))
