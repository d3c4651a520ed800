"""One trainer per folder. The operating system lifts these locks when their holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout

from ..errors import BadInput
from .folder import RunFolder

SUPERVISOR = "supervisor"
TRAINER = "trainer"

# A user's own Python may have a filelock from before it told threads apart.
_ANY_THREAD: dict[str, Any] = {"thread_local": False} if hasattr(FileLock, "is_thread_local") else {}
_PATIENCE = {SUPERVISOR: 2.0, TRAINER: 10.0}
"""A trainer whose supervisor was killed takes a moment to save and leave."""


def already_training(folder: RunFolder) -> BadInput:
    return BadInput(f"{folder.name} is already being trained. Stop it first, or make a branch with --out")


@contextmanager
def run_lock(folder: RunFolder, role: str) -> Iterator[None]:
    lock = FileLock(folder.path / f".{role}.lock", timeout=_PATIENCE[role], **_ANY_THREAD)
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
