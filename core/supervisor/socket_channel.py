"""Connect windows to a supervisor on the same machine, fast enough for key presses and frames.

The channel is a Unix socket or a named pipe, never a network port. Its authentication key is in the control folder,
which only the run's owner can enter.
"""

import json
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from multiprocessing import AuthenticationError, connection
from queue import SimpleQueue
from typing import Any, Protocol

from ..errors import BadInput
from ..protocol.commands import HandBack, Message, Subscribe, TakeOver, unwrap
from ..protocol.run_update import Listener, RunUpdate
from ..runs.folder import RunFolder
from ..runs.liveness import FRESH_SECONDS, silent_since
from ..runs.status import Status, load_status
from ..util.atomic import write_atomically
from ..util.socket_folder import shorten_multiprocessing_sockets
from .file_channel import is_ours

_ADDRESS_FILE = "channel.json"
PROTOCOL = 4
"""Increase it when a class that crosses the socket changes. A window with another number uses `FolderConnection`."""
_LONGEST_BACKLOG = 3000
_BACKLOG_WITHOUT_POLICY = 20
_POLL_SECONDS = 0.05
_SECONDS_TO_FINISH = 2.0
_CONNECT_TIMEOUT = 4.0


class SupervisorLike(Protocol):
    """The server needs these methods of a `Supervisor`."""

    def send(self, message: Message) -> None: ...

    def follow(self, listener: Listener) -> None: ...

    def unfollow(self, listener: Listener) -> None: ...


class SocketConnection:
    """Implement `RunConnection` for a supervisor on the same machine."""

    has_keys_and_frames = True

    def __init__(self, pipe: Any, status: Status) -> None:
        self._pipe = pipe
        self._stored_status = status

    def send(self, message: Message) -> None:
        with suppress(OSError):  # the run may just have ended
            self._pipe.send(message)

    def updates(self, cancelled: Callable[[], bool]) -> Iterator[RunUpdate]:
        status: Status | None = self._stored_status  # the run may fall silent before its first update
        with suppress(OSError, EOFError):
            while not cancelled():
                if self._pipe.poll(_POLL_SECONDS):
                    if (update := self._pipe.recv()) is None:
                        return
                    status = update.status
                    yield update
                elif status and time.time() - status.heartbeat > FRESH_SECONDS:
                    yield RunUpdate(replace(status, stale=silent_since(status.heartbeat)))
                    status = None

    def close(self) -> None:
        self._pipe.close()


def connect_socket(folder: RunFolder) -> SocketConnection | None:
    """Connect to the run's supervisor, or return None if none of this user and this protocol version responds."""
    path = folder.control / _ADDRESS_FILE
    with suppress(OSError, ValueError, KeyError, EOFError, AuthenticationError, BadInput):
        stored = json.loads(path.read_bytes())
        if is_ours(path) and stored["protocol"] == PROTOCOL and isinstance(stored["socket"], str):
            key = bytes.fromhex(stored["key"])
            status = load_status(folder.status)
            pipe = connection.Client(stored["socket"])
            if pipe.poll(_CONNECT_TIMEOUT):  # with `authkey`, `Client` would wait for a suspended run for ever
                connection.answer_challenge(pipe, key)
                connection.deliver_challenge(pipe, key)
                return SocketConnection(pipe, status)
            pipe.close()
    return None


class ChannelServer:
    """Accept windows' connections for a supervisor, and publish the address and the key in the control folder."""

    def __init__(self, folder: RunFolder, supervisor: SupervisorLike) -> None:
        self._path = folder.control / _ADDRESS_FILE
        self._supervisor = supervisor
        self._key = secrets.token_bytes(32)
        shorten_multiprocessing_sockets()
        self._listener = connection.Listener(backlog=socket.SOMAXCONN, authkey=self._key)
        self._clients: list[_Client] = []
        self._closing = False
        # Windows of protocol 1 check no number. They look for "address", so they ignore this socket.
        stored = {"protocol": PROTOCOL, "socket": self._listener.address, "key": self._key.hex()}
        write_atomically(self._path, json.dumps(stored).encode())
        self._thread = threading.Thread(target=self._accept, name="reins-channel", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        with suppress(OSError, EOFError):
            self._path.unlink(missing_ok=True)
            connection.Client(self._listener.address).close()  # nothing else wakes `accept`
        self._thread.join(_SECONDS_TO_FINISH)
        for client in self._clients:
            client.close()
        with suppress(OSError):
            self._listener.close()

    def _accept(self) -> None:
        while not self._closing:
            with suppress(OSError, EOFError, AuthenticationError):
                client = _Client(self._listener.accept(), self._supervisor, self._merge_subscriptions)
                self._clients = [*(each for each in self._clients if not each.gone), client]
                client.start()

    def _merge_subscriptions(self) -> None:
        self._supervisor.send(Subscribe.of_all([client.subscription for client in self._clients], viewer="channel"))


class _Client:
    """Serve one window on threads of its own, so that a frozen window never blocks the supervisor."""

    def __init__(self, pipe: Any, supervisor: SupervisorLike, on_subscribe: Callable[[], None]) -> None:
        self._pipe = pipe
        self._supervisor = supervisor
        self._on_subscribe = on_subscribe
        self._outbox: SimpleQueue[RunUpdate | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="reins-channel-out", daemon=True)
        self._reader = threading.Thread(target=self._read, name="reins-channel-in", daemon=True)
        self.subscription = Subscribe(False)
        self.gone = False

    def start(self) -> None:
        self._supervisor.follow(self._post)
        self._writer.start()
        self._reader.start()

    def close(self) -> None:
        self._outbox.put(None)
        self._reader.join(_SECONDS_TO_FINISH)

    def _post(self, update: RunUpdate) -> None:
        """Queue an update for the window.

        If the window falls behind, drop frames first, then copies of the policy, and at last the connection.
        """
        backlog = self._outbox.qsize()
        if backlog > _LONGEST_BACKLOG:
            self._supervisor.unfollow(self._post)  # the window reconnects when it recovers
            self._outbox.put(None)
        else:
            self._outbox.put(
                replace(update, frame=None, policy=update.policy if backlog < _BACKLOG_WITHOUT_POLICY else None)
                if backlog > 1
                else update
            )

    def _write(self) -> None:
        with suppress(OSError):
            while update := self._outbox.get():
                self._pipe.send(update)
            self._pipe.send(None)

    def _read(self) -> None:
        has_taken_over = False
        with suppress(OSError, EOFError):
            while True:
                message = self._pipe.recv()
                _, command = unwrap(message)
                if isinstance(command, TakeOver | HandBack):
                    has_taken_over = isinstance(command, TakeOver)
                if isinstance(command, Subscribe):
                    self.subscription = command
                    self._on_subscribe()
                else:
                    self._supervisor.send(message)
        # The window has closed or died, perhaps with a key down.
        self.gone = True
        self.subscription = Subscribe(False)
        self._supervisor.unfollow(self._post)
        self._on_subscribe()
        if has_taken_over:
            self._supervisor.send(HandBack())
        self._outbox.put(None)
        self._writer.join()
        self._pipe.close()
