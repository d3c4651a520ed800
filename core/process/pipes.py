"""Two pipes between Reins' processes, apart from the standard streams, which are the user's."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

SECONDS_TO_DRAIN_PIPES = 2.0
"""After a child has ended. Its own children may hold its pipes open for ever."""
_PROTOCOL = 5


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        # The module that defines `Path` differs from one Python to the next.
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)


class Pipes:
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
        """False once the other end has gone."""
        with suppress(OSError, ValueError):
            _Pickler(self._writing, _PROTOCOL).dump(message)
            self._writing.flush()
            return True
        return False

    def receive(self) -> Any:
        """None once the other end has gone."""
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            return pickle.load(self._reading)
        self._reading.close()
        return None

    def hang_up(self) -> None:
        with suppress(OSError):
            self._writing.close()

    def stop_listening(self) -> None:
        self._reading.close()
