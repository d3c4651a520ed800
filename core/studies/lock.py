"""Let only one process run a study, and let any other see that and ask it to stop."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import BadInput
from ..runs.folder import RunFolder
from ..supervisor.file_channel import stop_runs

_LOCK_FILE = ".study.lock"
_STOP_FILE = ".stop"
_SECONDS_TO_WAIT = 2.0


@contextmanager
def study_lock(folder: Path) -> Iterator[None]:
    """Hold a study's lock, which the operating system releases however this process dies."""
    lock = FileLock(folder / _LOCK_FILE, timeout=_SECONDS_TO_WAIT)
    try:
        lock.acquire()
    except Timeout:
        raise BadInput(f"the study in {folder} is running already. To watch it: reins open {folder}") from None
    try:
        (folder / _STOP_FILE).unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def is_running(folder: Path) -> bool:
    try:
        if os.path.isdir(folder):  # noqa: PTH112 (the lock would make the folder again)
            with FileLock(folder / _LOCK_FILE, timeout=0.1):  # another reader may hold it for a moment
                pass
    except Timeout:
        return True
    except OSError:
        pass  # a read-only copy
    return False


def is_asked_to_stop(folder: Path) -> bool:
    return os.path.exists(folder / _STOP_FILE)  # noqa: PTH110 (never raises)


def stop_study(folder: Path, cancelled: Callable[[], bool] = lambda: False) -> None:
    """Stop a study and its runs, and wait for them. They go on from there when the study is continued."""
    try:
        (folder / _STOP_FILE).touch()
    except OSError as error:
        raise BadInput(f"cannot write in {folder}: {error.strerror}") from None
    while is_running(folder) and not cancelled():
        time.sleep(0.1)
    # Slurm's jobs outlive the study's process, and so do local runs if it was killed.
    stop_runs([RunFolder(each.parent) for each in folder.glob("*/status.json")], cancelled)
