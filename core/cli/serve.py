"""Run `reins serve`, which `ssh` starts on a host to answer the calls of Reins on another machine."""

import os
import sys
import threading

from ..errors import BadInput
from ..remote.calls import answer
from ..remote.channels import Channel, Streams
from ..remote.interface import GREETING, PROTOCOL
from ..remote.machines import has_jpeg
from ..version import __version__

_SILENT_SECONDS = 600
"""A laptop that has been closed never says that it has gone."""


def serve() -> int:
    """Answer calls on the standard streams until the other end has gone. Calls that are under way are completed."""
    if sys.stdin.isatty():
        raise BadInput("`reins serve` is started by ssh. On the other machine, run: reins open HOST:")
    reading = os.fdopen(os.dup(0), "rb")
    writing = os.fdopen(os.dup(1), "wb")
    # Whatever a library prints would damage the stream, and a child that held it would keep the login open.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    writing.write(b"\n%b %d %b\n" % (GREETING, PROTOCOL, __version__.encode()))
    writing.flush()
    calls: list[threading.Thread] = []

    def start_call(channel: Channel) -> None:
        thread = threading.Thread(target=answer, args=(channel,), kwargs={"has_jpeg": has_jpeg()}, name="reins-call")
        thread.start()
        calls[:] = [*filter(threading.Thread.is_alive, calls), thread]

    streams = Streams(reading, writing, "", start_call)
    with streams.changed:
        while not streams.has_ended and streams.silent_seconds < _SILENT_SECONDS:
            streams.changed.wait(1)
    streams.end()
    for thread in calls:
        thread.join()
    return 0
