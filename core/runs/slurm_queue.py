"""Which jobs Slurm still has. Its controller serves a whole cluster, so it is asked seldom."""

import subprocess
import threading
import time
from contextlib import suppress

_SECONDS_BETWEEN_LOOKS = 20.0
_SECONDS_TO_ANSWER = 10
_SECONDS_TO_APPEAR = 2.0


class _Queue:
    def __init__(self) -> None:
        self._jobs: set[str] | None = None
        self._asked = 0.0
        self._lock = threading.Lock()

    def has(self, job: str, since: float) -> bool | None:
        """`since` is a time at which it did. None where Slurm cannot be asked."""
        with self._lock:
            if time.time() - self._asked > _SECONDS_BETWEEN_LOOKS:
                self._asked, self._jobs = time.time(), None
                with suppress(OSError, subprocess.SubprocessError):
                    command = ["squeue", "--noheader", "--all", "--array", "--format=%i"]
                    listing = subprocess.run(command, capture_output=True, check=True, timeout=_SECONDS_TO_ANSWER)
                    self._jobs = set(listing.stdout.decode(errors="replace").split())
            return None if self._jobs is None else job in self._jobs or self._asked < since + _SECONDS_TO_APPEAR


slurm_has = _Queue().has
