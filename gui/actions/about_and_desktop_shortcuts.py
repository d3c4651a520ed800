"""Handle the actions that concern Reins itself: its desktop shortcuts and the About box."""

from functools import partial

from PySide6.QtWidgets import QMessageBox, QWidget

from ...core.desktop.shortcut import change_shortcuts
from ...core.util.data_folder import home
from ...core.version import __version__
from ..models.workspace import Workspace
from ..widgets import message_box


def offer_shortcuts(window: QWidget, workspace: Workspace) -> None:
    """Ask whether to add or remove the shortcuts in the application menu and on the desktop, and do it."""

    def change(*, remove: bool) -> None:
        failed = partial(workspace.failed.emit, "The shortcuts cannot be changed")
        workspace.background.do(partial(change_shortcuts, remove=remove), workspace.noticed.emit, failed)

    box = message_box(window, "Shortcuts", "Put Reins in the application menu and on the desktop?")
    role = QMessageBox.ButtonRole
    box.addButton("Add", role.AcceptRole).clicked.connect(lambda: change(remove=False))
    box.addButton("Remove", role.DestructiveRole).clicked.connect(lambda: change(remove=True))
    box.addButton("Cancel", role.RejectRole)
    box.open()


def show_about(window: QWidget) -> None:
    text = f"Reins {__version__} trains Stable-Baselines3 agents and keeps you in control."
    message_box(window, "About Reins", f"{text}\n\nRuns, preferences and reins.log are kept in {home()}").open()
