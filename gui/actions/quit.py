"""Close the window safely while a run is starting, or is training in the window's own process."""

import os
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from ...core.launch.prepare_job import PROCESS, prepare_resume
from ...core.runs.status import State
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..widgets import message_box


class QuitHandler(QObject):
    """Delay quitting until the run in the window's training thread has stopped and been saved.

    If the user chooses, the run is then resumed in a background process. Any failure cancels the quit.
    """

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._quitting = workspace.quitting
        self._to_background = False
        self._stopped_run: RunModel | None = None
        workspace.changed.connect(self._continue_quitting, Qt.ConnectionType.QueuedConnection)
        workspace.failed.connect(self._cancel_quitting)

    def may_close(self) -> bool:
        """Return whether the window can close at once.

        If it cannot, the user is asked about the training run, or a run that is starting is waited for. The window
        then closes by itself, unless the user cancels.
        """
        local = self._workspace.local
        if local and local.stopping and not self._quitting.is_set():
            self.stop_and_quit()  # the user has stopped it already, so there is nothing to ask
        elif local:
            if self._window.findChild(QMessageBox, "quit") is None:
                self._ask_how_to_quit()
        elif self._workspace.preparing:
            self.stop_and_quit()
        else:
            return True
        return False

    def stop_and_quit(self, *, to_background: bool = False) -> None:
        """Stop and save the run in the window's thread, if there is one, and then close the window.

        With `to_background`, the run is resumed in a process of its own before the window closes.
        """
        self._quitting.set()
        self._to_background = to_background
        self._continue_quitting()

    def _continue_quitting(self) -> None:
        """Take the next step of a pending quit. It is called whenever the workspace changes."""
        workspace = self._workspace
        if not self._quitting.is_set() or workspace.preparing:
            return
        if workspace.local:
            self._stopped_run = workspace.local.model
            if not workspace.local.stopping:
                workspace.local.stop()
            return
        run = self._stopped_run
        self._stopped_run = None
        if run and run.status.state is State.FAILED:
            self._cancel_quitting()  # stay open, to show why saving failed
        elif run and self._to_background and run.status.state is State.STOPPED:
            workspace.train(partial(prepare_resume, run.folder, None, {}), PROCESS)
        else:
            self._quitting.clear()
            self._window.close()

    def _cancel_quitting(self) -> None:
        self._quitting.clear()

    def _ask_how_to_quit(self) -> None:
        accept = QMessageBox.ButtonRole.AcceptRole
        reject = QMessageBox.ButtonRole.RejectRole
        if self._quitting.is_set():
            text = "The run has not stopped yet. If you quit now, what it learned since its last checkpoint is lost."
            box = message_box(self._window, "Quit Reins", text)
            # A thread cannot be killed, so end the whole process.
            box.addButton("Quit anyway", accept).clicked.connect(lambda: os._exit(1))
            box.setDefaultButton(box.addButton("Wait", reject))
        else:
            text = "A run is training in this window. It can go on in the background, and be here when you come back."
            box = message_box(self._window, "Quit Reins", text)
            box.addButton("Continue in the background", accept).clicked.connect(
                lambda: self.stop_and_quit(to_background=True)
            )
            stop = box.addButton("Stop, save and quit", accept)
            stop.clicked.connect(lambda: self.stop_and_quit())
            box.addButton("Cancel", reject)
            box.setDefaultButton(stop)
        box.setObjectName("quit")
        box.open()
