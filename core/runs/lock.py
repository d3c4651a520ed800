"""Lock a run folder, so that it has only one supervisor and one trainer.

The operating system releases these locks when their holder dies, however it dies.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout

from ..errors import BadInput
from .folder import RunFolder

SUPERVISOR = "supervisor"
TRAINER = "trainer"

# A user's own Python may have an old filelock, without the `thread_local` parameter.
_ANY_THREAD: dict[str, Any] = {"thread_local": False} if hasattr(FileLock, "is_thread_local") else {}
_TIMEOUTS = {SUPERVISOR: 2.0, TRAINER: 10.0}
"""Seconds to wait for each lock. A trainer whose supervisor was killed takes a moment to save and exit."""


def already_training(folder: RunFolder) -> BadInput:
    return BadInput(f"{folder.name} is already being trained. Stop it first, or make a branch with --out")


@contextmanager
def run_lock(folder: RunFolder, role: str) -> Iterator[None]:
    """Hold the folder's lock for `role`, or raise `BadInput` if another holder does not release it in time."""
    lock = FileLock(folder.path / f".{role}.lock", timeout=_TIMEOUTS[role], **_ANY_THREAD)
    try:
        lock.acquire()
    except Timeout:
        raise already_training(folder) from None
    except OSError as error:
        raise BadInput(f"cannot train in {folder.path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
