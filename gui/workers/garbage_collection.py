"""Collect garbage on the GUI thread only: a Qt object freed by the training thread can crash the process."""

import gc
from functools import cache

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250


class GarbageCollector(QObject):
    """Turn automatic garbage collection off, and collect from a timer when a threshold of `gc` is passed."""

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
def freeze_loaded_objects() -> None:
    """Exempt all existing objects from garbage collection with `gc.freeze`, on the first call only.

    Walking through torch's modules would stall the window for 300 ms at every full collection.
    """
    gc.freeze()
