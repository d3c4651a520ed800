"""Start Qt, show the main window, and shut down cleanly when the window closes or a stop signal arrives."""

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
from ..workers.preloading import Preloader
from .single_instance import SingleInstance

_MIN_FONT_POINTS = 10
_MS_BEFORE_PRELOADING = 300  # so that the window is painted first


def set_up(application: QApplication) -> None:
    """Set the application's name, icon, style and font, and move garbage collection to the GUI thread."""
    application.setApplicationName("Reins")
    application.setDesktopFileName("reins")
    application.setWindowIcon(QIcon(str(RESOURCES / "icons" / "reins.svg")))
    application.setStyle("Fusion")
    font = application.font()
    font.setPointSizeF(max(font.pointSizeF(), _MIN_FONT_POINTS))
    application.setFont(font)
    GarbageCollector(application)


def preload_while_choosing(window: MainWindow, *, shows_gallery: bool) -> Preloader:
    """Load what training needs once the user is at the presets or the form. Reading runs and logs needs none of it."""
    preloader = Preloader(window)
    preloader.finished.connect(window.pages.prepare_run_page)
    for name in ("presets", "new"):
        window.controls[name].triggered.connect(preloader.start_once)
    if shows_gallery:
        QTimer.singleShot(_MS_BEFORE_PRELOADING, preloader, preloader.start_once)
    return preloader


def run_application(job: Job | None, host: str | None, paths: Sequence[Path]) -> int:
    """Run the application, training `job` and opening `paths` if there are any, and return the exit status.

    Without a job, the paths are handed to a window that is already open, if there is one. A launch with a job always
    gets its own window, because its exit status is the run's: 1 if the run failed.
    """
    application = QApplication(["reins"])
    single_instance = SingleInstance()
    if single_instance.hand_over_or_listen(None if job else paths):
        return 0
    set_up(application)
    window = MainWindow()

    sys.excepthook = lambda _kind, error, _traceback: window.uncaught_error.emit(error)
    single_instance.launched_again.connect(window.activate_and_open)
    window.show_restored()
    if job:
        window.workspace.train(lambda: job, host)
    window.open_actions.open_all(paths)
    preloader = preload_while_choosing(window, shows_gallery=not (job or paths))
    with on_stop_signals(lambda: QTimer.singleShot(0, window.quit_handler.stop_and_quit)):
        application.exec()
    single_instance.close()
    window.workspace.shut_down()
    preloader.wait()
    return int(job is not None and read_status(job.folder.status).state is State.FAILED)
