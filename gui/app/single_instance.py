"""A second launch hands what it was asked to open to the window that is there already."""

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
from ...core.util.home import home

_PATIENCE_MS = 5000


class SingleInstance(QObject):
    """The first launch's. It listens before there is a window, so that a second double-click finds it."""

    launched_again = Signal(object)
    """With a `list[Path]`."""

    def __init__(self) -> None:
        super().__init__()
        self._server = QLocalServer(self, socketOptions=QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)

    def hand_over_or_listen(self, paths: Sequence[Path] | None) -> bool:
        """True if another window has taken them. With None, there is nothing that it could take."""
        # Another display, or another machine with the same home, needs a window of its own.
        place = f"{socket.gethostname()} {os.environ.get('WAYLAND_DISPLAY')} {os.environ.get('DISPLAY')}"
        address = home() / "windows" / f"{zlib.crc32(place.encode()):x}"
        with suppress(OSError):
            address.parent.mkdir(parents=True, exist_ok=True)
            lock = QLockFile(f"{address}.lock")
            lock.tryLock(_PATIENCE_MS)
            try:
                if first := _reach(address):
                    return paths is not None and _ring(first, paths)
                if self._server.listen(f"reins-{secrets.token_hex(8)}"):
                    write_atomically(address, self._server.serverName().encode())
            finally:
                lock.unlock()
        return False

    def close(self) -> None:
        self._server.close()

    def _answer(self) -> None:
        caller = self._server.nextPendingConnection()

        def read() -> None:
            if caller.canReadLine():
                until, paths = json.loads(bytes(caller.readLine().data()))
                if time.time() < until:  # or else the caller has opened a window of its own
                    caller.write(b"\n")
                    caller.flush()
                    self.launched_again.emit(list(map(Path, paths)))

        caller.readyRead.connect(read)
        caller.disconnected.connect(caller.deleteLater)
        read()


def _reach(address: Path) -> QLocalSocket | None:
    connection = QLocalSocket()
    connection.connectToServer(address.read_text(encoding="utf-8", errors="replace") if address.exists() else "")
    return connection if connection.waitForConnected(_PATIENCE_MS) else None


def _ring(connection: QLocalSocket, paths: Sequence[Path]) -> bool:
    """False if that window does not answer."""
    if sys.platform == "win32":
        ctypes.windll.user32.AllowSetForegroundWindow(-1)  # or it could only flash its button
    connection.write(json.dumps([time.time() + _PATIENCE_MS / 1000, list(map(str, paths))]).encode() + b"\n")
    connection.flush()
    return connection.waitForReadyRead(_PATIENCE_MS)
