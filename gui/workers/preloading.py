"""Import what training needs while the user is still choosing what to train."""

from PySide6.QtCore import QObject, QThread

from ...core.hosts.load_and_train import load_training
from ...core.util.error_log import logging_errors
from .garbage_collection import freeze_loaded_objects
from .run_worker import STACK_BYTES


class Preloader(QThread):
    """Import torch and SB3, once. If that fails, the first run meets the same error and reports it."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-preloading")
        self.setStackSize(STACK_BYTES)

    def start_once(self) -> None:
        if not (self.isFinished() or self.isRunning()):
            self.start()

    def run(self) -> None:
        with logging_errors("Training could not be loaded in advance", Exception):
            load_training()
            freeze_loaded_objects()
