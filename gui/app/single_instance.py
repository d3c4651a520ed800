"""Hand the paths of a second launch to the window that is already open."""

import ctypes
import json
import os
import secrets
import socket
import sys
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from ...core.util.atomic import write_atomically
from ...core.util.data_folder import home
from ...core.util.socket_folder import socket_folder

_TIMEOUT_MS = 5000


class SingleInstance(QObject):
    """Listen on a local socket for later launches, or hand this launch's paths to an earlier one.

    The first launch listens before it has a window, so that a second double-click finds it.
    """

    launched_again = Signal(object)
    """Carries the `list[Path]` that a later launch was asked to open."""

    def __init__(self) -> None:
        super().__init__()
        self._server = QLocalServer(self, socketOptions=QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._accept_connection)

    def hand_over_or_listen(self, paths: Sequence[Path] | None) -> bool:
        """Hand the paths to an earlier launch if there is one, or else listen for later launches.

        Return True if another window has accepted the paths. If `paths` is None, nothing is handed over.
        """
        # Another display, or another machine with the same home, needs a window of its own.
        host_and_display = f"{socket.gethostname()} {os.environ.get('WAYLAND_DISPLAY')} {os.environ.get('DISPLAY')}"
        address_file = home() / "windows" / f"{zlib.crc32(host_and_display.encode()):x}"
        with suppress(OSError):
            address_file.parent.mkdir(parents=True, exist_ok=True)
            lock = QLockFile(f"{address_file}.lock")
            lock.tryLock(_TIMEOUT_MS)
            try:
                if connection := _connect(address_file):
                    return paths is not None and _send_paths(connection, paths)
                name = f"reins-{secrets.token_hex(8)}"
                if self._server.listen(name if sys.platform == "win32" else f"{socket_folder()}/{name}"):
                    write_atomically(address_file, self._server.serverName().encode())
            finally:
                lock.unlock()
        return False

    def close(self) -> None:
        self._server.close()

    def _accept_connection(self) -> None:
        client = self._server.nextPendingConnection()

        def read() -> None:
            if client.canReadLine():
                deadline, paths = json.loads(bytes(client.readLine().data()))
                if time.time() < deadline:  # after that, the client has opened a window of its own
                    client.write(b"\n")
                    client.flush()
                    self.launched_again.emit(list(map(Path, paths)))

        client.readyRead.connect(read)
        client.disconnected.connect(client.deleteLater)
        read()


def _connect(address_file: Path) -> QLocalSocket | None:
    """Connect to the server that the file names, or return None if it is not listening."""
    connection = QLocalSocket()
    connection.connectToServer(
        address_file.read_text(encoding="utf-8", errors="replace") if address_file.exists() else ""
    )
    return connection if connection.waitForConnected(_TIMEOUT_MS) else None


def _send_paths(connection: QLocalSocket, paths: Sequence[Path]) -> bool:
    """Send the paths with a deadline, and return whether the other window replied before the timeout."""
    if sys.platform == "win32":
        ctypes.windll.user32.AllowSetForegroundWindow(-1)  # otherwise the window can only flash in the taskbar
    connection.write(json.dumps([time.time() + _TIMEOUT_MS / 1000, list(map(str, paths))]).encode() + b"\n")
    connection.flush()
    return connection.waitForReadyRead(_TIMEOUT_MS)
