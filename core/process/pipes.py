"""Connect two of Reins' processes with a pair of pipes, leaving the standard streams to the user's code."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

SECONDS_TO_DRAIN_PIPES = 2.0
"""How long to keep reading after a child has ended. Its own children may hold its pipes open for ever."""
_PROTOCOL = 5


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        # The module that defines `Path` differs between versions of Python.
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)


class Pipes:
    """Send and receive pickled objects over one pipe in each direction."""

    def __init__(self, reading: int, writing: int) -> None:
        for descriptor in (reading, writing):
            os.set_inheritable(descriptor, False)
        self._reading = os.fdopen(reading, "rb")
        self._writing = os.fdopen(writing, "wb")

    @classmethod
    def inherited(cls, *numbers: int) -> "Pipes":
        """Open the descriptors, or on Windows the handles, that `spawn` has passed to this process."""
        if sys.platform == "win32":
            import msvcrt

            numbers = tuple(msvcrt.open_osfhandle(each, 0) for each in numbers)
        return cls(*numbers)

    def send(self, message: object) -> bool:
        """Send a message, and return False if the other end has closed."""
        with suppress(OSError, ValueError):
            _Pickler(self._writing, _PROTOCOL).dump(message)
            self._writing.flush()
            return True
        return False

    def receive(self) -> Any:
        """Wait for the next message and return it, or return None if the other end has closed."""
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            return pickle.load(self._reading)
        self._reading.close()
        return None

    def close_writing(self) -> None:
        with suppress(OSError):
            self._writing.close()

    def close_reading(self) -> None:
        self._reading.close()
