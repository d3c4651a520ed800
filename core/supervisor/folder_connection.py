"""Follow a run that no socket reaches, by polling its folder for updates and sending commands as files."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from ..errors import BadInput, CommandFailed
from ..protocol.commands import Command, Message, unwrap
from ..protocol.link import Reply
from ..protocol.run_update import RunUpdate
from ..runs.checkpoints import list_checkpoints
from ..runs.demonstrations import list_demonstrations
from ..runs.diagnosis import read_diagnosis
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.logs.reader import stamp_of
from ..runs.metrics import MetricReader
from ..runs.plot_marks import read_marks
from ..runs.read_whole_run import read_config, read_run
from ..runs.status import State, Status
from .file_channel import send_command

_POLL_SECONDS = 0.05
_SECONDS_BETWEEN_READS = 0.5
_HEARTBEAT_TIMEOUT = 3.0
_MAX_PARALLEL_COMMANDS = 4
_LONGEST_LOG_PIECE = 200_000


class FolderConnection:
    """Implement `RunConnection` for a run that is queued, is on another machine, or uses another protocol version."""

    has_keys_and_frames = False

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._metrics = MetricReader(folder.metrics)
        self._senders = ThreadPoolExecutor(_MAX_PARALLEL_COMMANDS, "reins-command-file")
        self._replies: SimpleQueue[Reply] = SimpleQueue()
        self._closed = threading.Event()
        self._stamps: dict[str, object] = {}
        self._marks = self._log_size = 0

    def send(self, message: Message) -> None:
        """Deliver any command that has a wire name, which leaves out keys and subscriptions."""
        request_id, command = unwrap(message)
        if command.wire_name:
            self._senders.submit(self._deliver, request_id, command)

    def updates(self, cancelled: Callable[[], bool]) -> Iterator[RunUpdate]:
        """Yield updates until the run ends or `cancelled` is true.

        They also end when the run leaves its queue or wakes from suspension, since a socket may reach it then.
        """
        due = 0.0
        with suppress(BadInput, OSError):  # the list of runs shows what has happened to the run
            was_waiting = _is_waiting(read_status(self._folder.status))
            while not cancelled():
                if time.monotonic() >= due or not self._replies.empty():
                    yield (update := self._read())
                    if update.status.state.is_over or was_waiting > _is_waiting(update.status):
                        return
                    due = time.monotonic() + _SECONDS_BETWEEN_READS
                time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._closed.set()
        self._senders.shutdown()

    def _deliver(self, request_id: str, command: Command) -> None:
        try:
            text = send_command(self._folder, command, cancelled=self._closed.is_set)
            self._replies.put(Reply(request_id, text=text))
        except (BadInput, CommandFailed) as refusal:
            self._replies.put(Reply(request_id, str(refusal), isinstance(refusal, BadInput)))

    def _read(self) -> RunUpdate:
        folder = self._folder
        replies = [self._replies.get() for _ in range(self._replies.qsize())]
        update = RunUpdate(read_status(folder.status), replies=replies)
        points, from_start = self._metrics.read()
        if from_start:
            update.record = read_run(folder, points)
            self._marks = len(update.record.marks)
            self._log_size = (stamp_of(folder.log) or (0, 0))[1]
            return update
        update.points = points
        update.log = self._new_log()
        if self._has_changed("marks", stamp_of(folder.marks)):
            update.marks = read_marks(folder.marks)[self._marks :]
            self._marks += len(update.marks)
        if self._has_changed("config", stamp_of(folder.config)):
            update.config = read_config(folder)
        places = folder.checkpoints, folder.best, folder.most_successful, folder.final
        if self._has_changed("checkpoints", list(map(stamp_of, places))):
            update.checkpoints = list_checkpoints(folder)
        if self._has_changed("demonstrations", stamp_of(folder.takeovers)):
            update.demonstrations = list_demonstrations(folder)
        if self._has_changed("diagnosis", stamp_of(folder.diagnosis)):
            update.diagnosis = read_diagnosis(folder.diagnosis)
        return update

    def _has_changed(self, what: str, stamp: object) -> bool:
        before = self._stamps.get(what)
        self._stamps[what] = stamp
        return before != stamp

    def _new_log(self) -> str:
        if not self._folder.log.exists():
            return ""
        with self._folder.log.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(min(max(self._log_size, size - _LONGEST_LOG_PIECE), size))
            text = file.read()
            self._log_size = file.tell()
        return text.decode(errors="replace")


def _is_waiting(status: Status) -> bool:
    """Return whether the run is queued, has no supervisor yet, or is suspended on this machine."""
    is_suspended = status.host == socket.gethostname() and time.time() - status.heartbeat > _HEARTBEAT_TIMEOUT
    return status.state is State.QUEUED or not status.supervisor_pid or is_suspended
