"""Connect a run to the window through a thread, with the same signals wherever the run trains."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from PySide6.QtCore import QObject, QThread, Signal

from ...core.envs.frames import Frame
from ...core.errors import BadInput
from ...core.hosts.thread import host_in_thread
from ...core.protocol.commands import Message
from ...core.protocol.job import Job
from ...core.protocol.link import Link
from ...core.protocol.run_update import RunUpdate
from ...core.runs.status import Status
from ...core.supervisor.connection import RunConnection
from ..curves.series import curves_of
from .garbage_collection import freeze_loaded_objects

STACK_BYTES = 16 * 2**20  # macOS gives a thread 512 kB, too little for importing torch


class Worker(QThread):
    """Turn a run's updates into signals, as the base of `TrainingWorker` and `FollowWorker`.

    Updates come ten times a second, and sooner when a frame or a reply is waiting.
    """

    status_changed = Signal(Status)
    points_added = Signal(object)
    """Carries a `dict[str, Points]`."""
    frame_waiting = Signal()
    """`take_frame` has a frame. A busy window skips to the newest, and never works through a backlog."""
    updated = Signal(RunUpdate, object)
    """Carries an update without its points and frame, and the `Curves` of its record if it has one."""
    refused = Signal(BadInput)
    """The run could not start."""

    has_keys_and_frames = True

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._frames: deque[Frame] = deque(maxlen=1)
        self._early_messages: list[Message] = []
        self._deliver: Callable[[Message], None] = self._early_messages.append
        self._delivery_lock = threading.Lock()

    def send(self, message: Message) -> None:
        """Send a message to the run, or keep it until the run can receive messages."""
        with self._delivery_lock:
            self._deliver(message)

    def take_frame(self) -> Frame | None:
        """Remove and return the newest frame, if one is waiting."""
        return self._frames.pop() if self._frames else None

    def _deliver_to(self, deliver: Callable[[Message], None]) -> None:
        with self._delivery_lock:
            self._deliver = deliver
            while self._early_messages:
                deliver(self._early_messages.pop(0))

    def _emit_update(self, update: RunUpdate) -> None:
        # Curves are built here, since a long run's would hold up the GUI thread.
        self.updated.emit(replace(update, points={}, frame=None), update.record and curves_of(update.record))
        if update.points:
            self.points_added.emit(update.points)
        if update.frame:
            self._frames.append(update.frame)
            self.frame_waiting.emit()
        self.status_changed.emit(update.status)


class TrainingWorker(Worker):
    """Train in the window's own process, by running SB3's `learn()` on this thread."""

    def __init__(self, job: Job, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-training")
        self.setStackSize(STACK_BYTES)
        self._job = job

    def run(self) -> None:
        try:
            host_in_thread(
                self._job,
                Link(),
                self._emit_update,
                lambda started: self._deliver_to(started.send),
                freeze_loaded_objects,
            )
        except BadInput as error:
            self.refused.emit(error)


class FollowWorker(Worker):
    """Follow a run in another process, until it ends or `requestInterruption` is called."""

    def __init__(self, connection: RunConnection, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-follow")
        self.has_keys_and_frames = connection.has_keys_and_frames
        self._connection = connection

    def run(self) -> None:
        with closing(self._connection):
            self._deliver_to(self._connection.send)
            for update in self._connection.updates(self.isInterruptionRequested):
                self._emit_update(update)
            self._deliver_to(lambda _message: None)
