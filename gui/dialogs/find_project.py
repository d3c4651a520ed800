"""Ask the user where a run's project has gone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMessageBox, QWidget

from ...core.launch.moved_project import ProjectMissing, remember_move
from ..widgets import message_box
from ..workers.background import Background
from .file_pickers import pick_folder


def ask_for_project(parent: QWidget, background: Background, lost: ProjectMissing, retry: Callable[[], object]) -> None:
    """Let the user pick the project's new folder, remember that for all of its runs, and call `retry`."""

    def remember(folder: Path) -> None:
        background.do(partial(remember_move, lost.folder, folder), lambda _: retry(), lambda _: retry())

    text = f"This run's project was in {lost.folder}, which is gone. Where is it now?"
    box = message_box(parent, "Find the project", text)
    choose = box.addButton("Choose its folder…", QMessageBox.ButtonRole.AcceptRole)
    choose.clicked.connect(lambda: pick_folder(parent, f"Where {Path(lost.folder).name} is now", remember))
    box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole)
    box.setDefaultButton(choose)
    box.open()
