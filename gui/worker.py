"""The thread that trains, and the signals that it sends to the window."""

from collections import deque

from PySide6.QtCore import QObject, QThread, Signal

from ..core.envs.keymap import KeyMap
from ..core.envs.pictures import Picture
from ..core.hosts.launch import PreparedRun, host_run
from ..core.hosts.supervisor import Batch
from ..core.runs.marks import Mark
from ..core.runs.status import Status
from ..core.training.commands import Command
from ..core.training.link import Link
from .garbage import freeze_what_is_loaded

_STACK_BYTES = 16 * 2**20  # macOS gives a thread 512 kB, too little for importing torch


class TrainingWorker(QThread):
    """Runs SB3's `learn()`. Signals come in batches, ten a second unless a picture or an answer is waiting."""

    status_changed = Signal(Status, int)
    """With the number of commands that it reflects."""
    points_added = Signal(object)
    """A `dict[str, Points]`."""
    checkpoints_changed = Signal(object)
    """A `list[CheckpointInfo]`."""
    marked = Signal(Mark)
    logged = Signal(str)
    noticed = Signal(str)
    keymap_found = Signal(KeyMap)
    picture_waiting = Signal()
    """`take_picture` has one. A busy window skips to the newest, and never works through a backlog."""

    def __init__(self, prepared: PreparedRun, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-training")
        self.setStackSize(_STACK_BYTES)
        self._prepared = prepared
        self._link = Link()
        self._pictures: deque[Picture] = deque(maxlen=1)

    def send(self, command: Command) -> None:
        self._link.send(command)

    def take_picture(self) -> Picture | None:
        return self._pictures.pop() if self._pictures else None

    def run(self) -> None:
        host_run(self._prepared, self._link, self._relay, on_loaded=freeze_what_is_loaded)

    def _relay(self, batch: Batch) -> None:
        if batch.keymap:
            self.keymap_found.emit(batch.keymap)
        if batch.points:
            self.points_added.emit(batch.points)
        if batch.checkpoints is not None:
            self.checkpoints_changed.emit(batch.checkpoints)
        for mark in batch.marks:
            self.marked.emit(mark)
        if batch.log:
            self.logged.emit(batch.log)
        if batch.notice:
            self.noticed.emit(batch.notice)
        if batch.picture:
            self._pictures.append(batch.picture)
            self.picture_waiting.emit()
        self.status_changed.emit(batch.status, batch.commands_read)
