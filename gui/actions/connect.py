"""Handle the actions that connect to another machine and disconnect from it."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from ...core.remote.askpass import Question
from ...core.remote.machines import machine_named
from ...core.util.remote_paths import machine_of, path_on, plain_path
from ..dialogs.connect import ConnectDialog, QuestionDialog
from ..models.connections import Answer
from ..models.workspace import Workspace


def ask_for_machine(
    window: QWidget, workspace: Workspace, tried: Path | None = None, problem: BaseException | None = None
) -> None:
    """Open the Connect dialog. After a failure, it has what was `tried`, and says what the `problem` was."""
    dialog = ConnectDialog(window, *((machine_of(tried), plain_path(tried)) if tried else ("", "")), problem)

    def connect() -> None:
        machine, folder = dialog.machine_and_folder
        place = dialog.place_line.text().strip()
        workspace.background.do(
            lambda: machine_named(machine).remember_place(place) if place else None,
            lambda _: workspace.open_paths([path_on(machine, folder)]),
            partial(workspace.failed.emit, "The connection cannot be made"),
        )

    dialog.accepted.connect(connect)
    dialog.open()


def ask_question(window: QWidget, machine: str, question: Question, answer: Answer) -> None:
    """Show a host's question, above any dialog that is waiting for its answer."""
    QuestionDialog(QApplication.activeModalWidget() or window, machine, question, answer).open()


def disconnect(workspace: Workspace, machine: str) -> None:
    workspace.disconnect_from(machine)
    workspace.noticed.emit(f"Disconnected from {machine}. Its runs go on")
