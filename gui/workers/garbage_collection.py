"""Collects garbage on the window's thread only: a Qt object freed by the trainer's thread can crash the process."""

import gc
from functools import cache

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250


class GarbageCollector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
        due = [generation for generation, (count, threshold) in enumerate(counts) if count > threshold]
        if due:
            gc.collect(max(due))


@cache
def freeze_what_is_loaded() -> None:
    """Once: walking through torch's modules would stall the window for 300 ms at every full collection."""
    gc.freeze()
