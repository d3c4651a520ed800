"""Connect a client to a live run: by socket if its supervisor accepts one, and otherwise through the run's folder."""

from collections.abc import Callable, Iterator
from typing import Protocol

from ..protocol.commands import Message
from ..protocol.run_update import RunUpdate
from ..runs.folder import RunFolder
from .folder_connection import FolderConnection
from .socket_channel import connect_socket


class RunConnection(Protocol):
    """Carry commands to a run in another process, and its updates back."""

    has_keys_and_frames: bool

    def send(self, message: Message) -> None:
        """Send a command without waiting. Any reply comes in a later update."""

    def updates(self, cancelled: Callable[[], bool]) -> Iterator[RunUpdate]:
        """Yield updates until the run ends, the connection is lost, or `cancelled` is true."""

    def close(self) -> None: ...


def connect(folder: RunFolder) -> RunConnection:
    return connect_socket(folder) or FolderConnection(folder)
