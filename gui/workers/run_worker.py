"""The threads that stand for a run in the window. All send the same signals."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing

from PySide6.QtCore import QObject, QThread, Signal

from ...core.config.run_config import RunConfig
from ...core.envs.frames import Frame
from ...core.envs.keymaps.keymap import KeyMap
from ...core.errors import BadInput
from ...core.hosts.thread import host_in_thread
from ...core.protocol.commands import Message
from ...core.protocol.job import Job
from ...core.protocol.link import Link, PolicyCopy, Reply
from ...core.protocol.update import RunUpdate
from ...core.runs.marks import Mark
from ...core.runs.record import RunRecord
from ...core.runs.status import Status
from ...core.supervisor.connection import RunConnection
from ..curves.series import curves_of
from .garbage_collection import freeze_what_is_loaded

_STACK_BYTES = 16 * 2**20  # macOS gives a thread 512 kB, too little for importing torch
_POLL_SECONDS = 0.05


class Worker(QThread):
    """Signals come in bulletins, ten a second unless a picture or an answer is waiting."""

    caught_up = Signal(RunRecord, object)
    """With its `Curves`."""
    status_changed = Signal(Status)
    answered = Signal(Reply)
    points_added = Signal(object)
    """A `dict[str, Points]`."""
    checkpoints_changed = Signal(object)
    """A `list[CheckpointInfo]`."""
    demonstrations_changed = Signal(object)
    """A `list[Demonstration]`."""
    policy_copied = Signal(PolicyCopy)
    config_changed = Signal(RunConfig)
    marked = Signal(Mark)
    logged = Signal(str)
    noticed = Signal(str)
    keymap_found = Signal(KeyMap)
    frame_waiting = Signal()
    """`take_frame` has one. A busy window skips to the newest, and never works through a backlog."""
    refused = Signal(BadInput)
    """The run could not start."""

    has_keys_and_frames = True

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._frames: deque[Frame] = deque(maxlen=1)
        self._early_orders: list[Message] = []
        self._deliver: Callable[[Message], None] = self._early_orders.append
        self._delivery = threading.Lock()

    def send(self, order: Message) -> None:
        with self._delivery:
            self._deliver(order)

    def take_frame(self) -> Frame | None:
        return self._frames.pop() if self._frames else None

    def _deliver_to(self, deliver: Callable[[Message], None]) -> None:
        with self._delivery:
            self._deliver = deliver
            while self._early_orders:
                deliver(self._early_orders.pop(0))

    def _relay(self, update: RunUpdate) -> None:
        if update.record:
            self.caught_up.emit(update.record, curves_of(update.record))
        for signal, news in (
            (self.keymap_found, update.keymap),
            (self.config_changed, update.config),
            (self.points_added, update.points),
            (self.checkpoints_changed, update.checkpoints),
            *((self.marked, mark) for mark in update.marks),
            (self.demonstrations_changed, update.demonstrations),
            (self.policy_copied, update.policy),
            (self.logged, update.log),
            (self.noticed, update.notice),
            *((self.answered, answer) for answer in update.answers),
        ):
            if news:
                signal.emit(news)
        if update.frame:
            self._frames.append(update.frame)
            self.frame_waiting.emit()
        self.status_changed.emit(update.status)


class TrainingWorker(Worker):
    """The thread host: runs SB3's `learn()` itself."""

    def __init__(self, job: Job, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-training")
        self.setStackSize(_STACK_BYTES)
        self._job = job

    def run(self) -> None:
        try:
            host_in_thread(
                self._job, Link(), self._relay, lambda started: self._deliver_to(started.send), freeze_what_is_loaded
            )
        except BadInput as error:
            self.refused.emit(error)


class FollowWorker(Worker):
    """This thread follows a run in another process, until that ends or `requestInterruption` is called."""

    def __init__(self, connection: RunConnection, parent: QObject) -> None:
        super().__init__(parent)
        self.setObjectName("reins-follow")
        self.has_keys_and_frames = connection.has_keys_and_frames
        self._connection = connection

    def run(self) -> None:
        with closing(self._connection):
            self._deliver_to(self._connection.send)
            for update in self._connection.updates(self.isInterruptionRequested):
                self._relay(update)
            self._deliver_to(lambda _message: None)
