"""Which jobs Slurm still has. Its controller serves a whole cluster, so it is asked seldom."""

import threading
import time

from ..programs import output_of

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
                self._asked = time.time()
                listing = output_of(["squeue", "--noheader", "--all", "--array", "--format=%i"], _SECONDS_TO_ANSWER)
                self._jobs = None if listing is None else set(listing.split())
            return None if self._jobs is None else job in self._jobs or self._asked < since + _SECONDS_TO_APPEAR


slurm_has = _Queue().has
