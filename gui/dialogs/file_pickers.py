"""Get the files and folders that the user picks or drops."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QWidget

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


def dropped_path(event: QDropEvent) -> Path | None:
    return next(iter(dropped_paths(event)), None)


def dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def _pick(dialog: QFileDialog, on_picked: PathCallback) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.DontResolveSymlinks)  # a venv's Python is a link out of the venv
    dialog.fileSelected.connect(lambda path: on_picked(Path(path)))
    dialog.open()
