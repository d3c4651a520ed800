"""Starts Qt, shows the window, and ends cleanly however it is asked to."""

import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from ...core.process.signals import on_stop_signals
from ...core.protocol.job import Job
from ...core.runs.liveness import read_status
from ...core.runs.status import State
from ...resources import RESOURCES
from ..main_window import MainWindow
from ..workers.garbage_collection import GarbageCollector
from .single_instance import SingleInstance

_SMALLEST_FONT_POINTS = 10


def set_up(application: QApplication) -> None:
    application.setApplicationName("Reins")
    application.setDesktopFileName("reins")
    application.setWindowIcon(QIcon(str(RESOURCES / "icons" / "reins.svg")))
    application.setStyle("Fusion")
    font = application.font()
    font.setPointSizeF(max(font.pointSizeF(), _SMALLEST_FONT_POINTS))
    application.setFont(font)
    GarbageCollector(application)


def run_application(job: Job | None, host: str | None, paths: Sequence[Path]) -> int:
    """A command that trains keeps a window of its own, since its exit status is the run's."""
    application = QApplication(["reins"])
    single_instance = SingleInstance()
    if single_instance.hand_over_or_listen(None if job else paths):
        return 0
    set_up(application)
    window = MainWindow()

    sys.excepthook = lambda _kind, error, _traceback: window.erred.emit(error)
    single_instance.launched_again.connect(window.come_forward)
    window.show_whole()
    if job:
        window.workspace.train(lambda: job, host)
    window.open_actions.open_all(paths)
    with on_stop_signals(lambda: QTimer.singleShot(0, window.quitting.stop_and_quit)):
        application.exec()
    single_instance.close()
    window.workspace.shut_down()
    return int(job is not None and read_status(job.folder.status).state is State.FAILED)
