"""Files and folders that a person picks or drops."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QWidget

PYTHON_FILES = "Python files (*.py)"

Take = Callable[[Path], object]


def pick_file(parent: QWidget, title: str, kinds: str, take: Take) -> None:
    _pick(QFileDialog(parent, title, "", kinds, fileMode=QFileDialog.FileMode.ExistingFile), take)


def pick_folder(parent: QWidget, title: str, take: Take) -> None:
    _pick(QFileDialog(parent, title, fileMode=QFileDialog.FileMode.Directory), take)


def pick_target(parent: QWidget, title: str, name: str, kinds: dict[str, str], take: Take) -> None:
    """A file to write. `kinds` has words for each suffix; a name typed without one gets that of the chosen kind."""
    suffixes = {f"{words} (*.{suffix})": suffix for suffix, words in kinds.items()}
    dialog = QFileDialog(parent, title, "", ";;".join(suffixes), acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds)))
    dialog.selectFile(re.sub(r"[^\w-]+", "_", name))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(suffixes[chosen]))
    _pick(dialog, take)


def dropped_path(event: QDropEvent) -> Path | None:
    return next(iter(dropped_paths(event)), None)


def dropped_paths(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def _pick(dialog: QFileDialog, take: Take) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.DontResolveSymlinks)  # a venv's Python is a link out of the venv
    dialog.fileSelected.connect(lambda path: take(Path(path)))
    dialog.open()
