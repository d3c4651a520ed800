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
    def reducer_override(self, value: Any) -> Any:
        # The modules that a pickled path or array names differ between versions of Python and of NumPy.
        if isinstance(value, Path):
            return _path, (str(value),)
        if (np := sys.modules.get("numpy")) and type(value).__module__ == "numpy":
            is_scalar = isinstance(value, np.number | np.bool_)
            if is_scalar or (type(value) is np.ndarray and not value.dtype.hasobject):
                return _array, (value.tobytes(), value.dtype, value.shape, is_scalar)
        return NotImplemented


def _path(text: str) -> Path:
    return Path(text)


def _array(data: bytes, dtype: Any, shape: tuple[int, ...], is_scalar: bool) -> Any:
    import numpy as np  # not before it is needed: a script may want to set up its threads first

    array = np.ndarray(shape, dtype, bytearray(data))
    return array[()] if is_scalar else array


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
