"""Files and folders that a person picks or drops."""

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


def dropped_path(event: QDropEvent) -> Path | None:
    return next((Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()), None)


def _pick(dialog: QFileDialog, take: Take) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.DontResolveSymlinks)  # a venv's Python is a link out of the venv
    dialog.fileSelected.connect(lambda path: take(Path(path)))
    dialog.open()
