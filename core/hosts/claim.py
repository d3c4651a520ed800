"""One trainer per folder. The operating system lifts these locks when their holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ..errors import BadInput
from ..runs.folder import RunFolder

SUPERVISOR = "supervisor"
TRAINER = "trainer"

_PATIENCE = {SUPERVISOR: 2.0, TRAINER: 10.0}
"""A trainer whose supervisor was killed takes a moment to save and leave."""


def already_training(folder: RunFolder) -> BadInput:
    return BadInput(f"{folder.name} is already being trained. Stop it first, or make a branch with --out")


@contextmanager
def claimed(folder: RunFolder, role: str) -> Iterator[None]:
    lock = FileLock(folder.path / f".{role}.lock", timeout=_PATIENCE[role], thread_local=False)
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
