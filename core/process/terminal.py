"""Give a child a pseudo-terminal where this process writes to a terminal, so that its output can still be logged."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TextIO

_CONTROL_SEQUENCE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


@contextmanager
def output_streams() -> Iterator[tuple[dict[str, Any], list[tuple[IO[bytes], TextIO]]]]:
    """Yield `Popen`'s `stdout` and `stderr`, and each pseudo-terminal's reading end with the stream it mirrors.

    Start the child inside the block. A stream that is no terminal, and any on Windows, gets a pipe.
    """
    options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    readers: list[tuple[IO[bytes], TextIO]] = []
    by_terminal: dict[str, int] = {}  # one for both streams keeps their lines in order
    for name in options:
        stream = getattr(sys, name)
        with suppress(OSError, ValueError, AttributeError):  # it is no terminal
            if (terminal := os.ttyname(stream.fileno())) not in by_terminal:
                ours, by_terminal[terminal] = _open_like(stream)
                readers.append((os.fdopen(ours, "rb"), stream))
            options[name] = by_terminal[terminal]
    try:
        yield options, readers
    finally:
        for theirs in by_terminal.values():
            os.close(theirs)


def copy_size(terminal: TextIO, pseudo_terminal: IO[bytes] | int) -> None:
    """Give a pseudo-terminal the rows and columns of a terminal. It does nothing for a pipe."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error, OSError, ValueError):
            termios.tcsetwinsize(pseudo_terminal, termios.tcgetwinsize(terminal))


def without_control_sequences(text: str) -> str:
    """Remove colours and cursor movements from a terminal's output."""
    return _CONTROL_SEQUENCE.sub("", text)


def _open_like(terminal: TextIO) -> tuple[int, int]:
    import termios

    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST  # the real terminal translates the line ends
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    copy_size(terminal, ours)
    return ours, theirs
