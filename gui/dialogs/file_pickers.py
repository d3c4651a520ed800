"""Get the files and folders that the user picks or drops."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from ..workers.background import Background
from .remote_file_picker import RemoteFilePicker

PYTHON_FILES = "Python files (*.py)"

PathCallback = Callable[[Path], object]


def pick_file(parent: QWidget, title: str, kinds: str, on_picked: PathCallback) -> None:
    """Open a dialog to choose an existing file; `kinds` is a `QFileDialog` name filter."""
    _pick(QFileDialog(parent, title, "", kinds, fileMode=QFileDialog.FileMode.ExistingFile), on_picked)


def pick_folder(parent: QWidget, title: str, on_picked: PathCallback) -> None:
    _pick(QFileDialog(parent, title, fileMode=QFileDialog.FileMode.Directory), on_picked)


def pick_target(parent: QWidget, title: str, name: str, kinds: dict[str, str], on_picked: PathCallback) -> None:
    """Open a dialog to choose a file to write.

    `kinds` maps each suffix to its description. A name typed without a suffix gets that of the chosen kind.
    """
    suffixes = {f"{description} (*.{suffix})": suffix for suffix, description in kinds.items()}
    dialog = QFileDialog(parent, title, "", ";;".join(suffixes), acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds)))
    dialog.selectFile(re.sub(r"[^\w-]+", "_", name))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(suffixes[chosen]))
    _pick(dialog, on_picked)


class Picker:
    """Pick files and folders for a form, on the `machine` that the form is for."""

    def __init__(self, background: Background, machine: str = "") -> None:
        self._background = background
        self.machine = machine
        self._last_folders: dict[str, str] = {}

    def file(self, parent: QWidget, title: str, kinds: str, on_picked: PathCallback) -> None:
        if self.machine:
            self._pick_remotely(parent, title, re.findall(r"\*(\.\w+)", kinds) * ("(*)" not in kinds), on_picked)
        else:
            pick_file(parent, title, kinds, on_picked)

    def folder(self, parent: QWidget, title: str, on_picked: PathCallback) -> None:
        if self.machine:
            self._pick_remotely(parent, title, None, on_picked)
        else:
            pick_folder(parent, title, on_picked)

    def _pick_remotely(self, parent: QWidget, title: str, suffixes: list[str] | None, on_picked: PathCallback) -> None:
        machine = self.machine
        start = self._last_folders.get(machine, "~")
        dialog = RemoteFilePicker(parent.window(), self._background, machine, title, suffixes, start)
        dialog.picked.connect(lambda _: self._last_folders.update({machine: dialog.folder}))
        dialog.picked.connect(on_picked)
        dialog.open()


def dropped_path(event: QDropEvent) -> Path | None:
    return next(iter(dropped_paths(event)), None)


def dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def _pick(dialog: QFileDialog, on_picked: PathCallback) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.DontResolveSymlinks)  # a venv's Python is a link out of the venv
    dialog.fileSelected.connect(lambda path: on_picked(Path(path)))
    dialog.open()
