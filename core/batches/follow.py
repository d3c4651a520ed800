"""Read the status of a run that a batch or a study waits for."""

import os
import time

from ..errors import BadInput
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.status import Status

_SECONDS_UNREADABLE = 120.0
"""How long a status may be unreadable, as on a network file system, before its run is no longer waited for."""
_SECONDS_GONE = 3.0


class StatusReader:
    """Read a run's status, and bear with it for a while when it cannot be read."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._last_read = time.monotonic()

    @property
    def is_gone(self) -> bool:
        return not os.path.isdir(self._folder.path)  # noqa: PTH112 (never raises)

    def read(self) -> Status | None:
        """Return the status, or None if it cannot be read just now. Raise `BadInput` once that has lasted too long."""
        try:
            status = read_status(self._folder.status)
        except BadInput:
            if time.monotonic() - self._last_read < (_SECONDS_GONE if self.is_gone else _SECONDS_UNREADABLE):
                return None
            raise
        self._last_read = time.monotonic()
        return status


def first_error(status: Status) -> str:
    """Return the first line of a run's first error, or nothing if it has none."""
    return next((each.message.partition("\n")[0] for each in status.findings if each.is_error), "")
