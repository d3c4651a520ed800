"""Closing the window while its own thread is training."""

import os
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from ...core.launch.prepare import PROCESS, prepare_resume
from ...core.runs.status import State
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..widgets import message_box


class QuitHandler(QObject):
    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._leaving = workspace.quitting
        self._to_background = False
        self._stopped: RunModel | None = None
        workspace.changed.connect(self._go_on, Qt.ConnectionType.QueuedConnection)
        workspace.failed.connect(self._stay)

    def may_close(self) -> bool:
        """If not, the window closes by itself when it can."""
        if self._workspace.local:
            if self._window.findChild(QMessageBox, "quit") is None:
                self._ask()
        elif self._workspace.preparing:
            self.stop_and_quit()
        else:
            return True
        return False

    def stop_and_quit(self, *, to_background: bool = False) -> None:
        self._leaving.set()
        self._to_background = to_background
        self._go_on()

    def _go_on(self) -> None:
        workspace = self._workspace
        if not self._leaving.is_set() or workspace.preparing:
            return
        if workspace.local:
            self._stopped = workspace.local.model
            if not workspace.local.stopping:
                workspace.local.stop()
            return
        run = self._stopped
        self._stopped = None
        if run and run.status.state is State.FAILED:
            self._stay()  # to show why saving failed
        elif run and self._to_background and run.status.state is State.STOPPED:
            workspace.train(partial(prepare_resume, run.folder, None, {}), PROCESS)
        else:
            self._leaving.clear()
            self._window.close()

    def _stay(self) -> None:
        self._leaving.clear()

    def _ask(self) -> None:
        accept = QMessageBox.ButtonRole.AcceptRole
        reject = QMessageBox.ButtonRole.RejectRole
        if self._leaving.is_set():
            text = "The run has not stopped yet. If you quit now, what it learned since its last checkpoint is lost."
            box = message_box(self._window, "Quit Reins", text)
            # A thread cannot be ended from outside; only the process can.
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
