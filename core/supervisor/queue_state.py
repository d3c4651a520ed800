"""A run's way into a queue and out of it. Its status has no supervisor then, so each change takes that one's lock."""

import os
import socket
import time
from dataclasses import replace
from typing import Any

from ..errors import BadInput
from ..findings import catalogue
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.lock import SUPERVISOR, run_lock
from ..runs.status import Phase, State, load_status, write_status
from ..util.external_programs import output_of
from .notifications import Notifier

_SECONDS_FOR_SLURM = 10


def enqueue(folder: RunFolder) -> None:
    """It waits for as long as this process lives, or until `hand_to_slurm`."""
    with run_lock(folder, SUPERVISOR):
        ours = {"supervisor_pid": os.getpid(), "host": socket.gethostname(), "pid": 0, "job": ""}
        _write(folder, state=State.QUEUED, phase=Phase.QUEUED, findings=(), **ours)


def hand_to_slurm(folder: RunFolder, job: str) -> None:
    _change_if_queued(folder, job=job, supervisor_pid=0)


def take_from_the_queue(folder: RunFolder) -> bool:
    """False if someone has stopped it first."""
    return _change_if_queued(folder, state=State.STARTING, phase=Phase.STARTING, supervisor_pid=0)


def cancel(folder: RunFolder) -> bool:
    """False if it has started."""
    if not _change_if_queued(folder, state=State.STOPPED, phase=Phase.ENDED):
        return False
    if job := load_status(folder.status).job:
        # From a machine without Slurm, the job ends by itself when its turn comes.
        output_of(["scancel", "--name=reins", "--state=PENDING", "--", job], _SECONDS_FOR_SLURM)
    return True


def fail_to_start(folder: RunFolder, problem: str) -> None:
    with run_lock(folder, SUPERVISOR):
        finding = catalogue.bad_input(load_status(folder.status).steps, problem)
        _write(folder, state=State.FAILED, phase=Phase.ENDED, findings=(finding,))
    notifier = Notifier(folder, print)
    notifier.observe(load_status(folder.status))
    notifier.wait()


def is_queued(folder: RunFolder) -> bool:
    return folder.status.exists() and read_status(folder.status).state is State.QUEUED


def _change_if_queued(folder: RunFolder, **changes: Any) -> bool:
    try:
        if load_status(folder.status).state is State.QUEUED:
            with run_lock(folder, SUPERVISOR):
                if load_status(folder.status).state is State.QUEUED:
                    _write(folder, **changes)
                    return True
    except BadInput:
        pass  # its supervisor has moved in, or its folder has gone
    return False


def _write(folder: RunFolder, **changes: Any) -> None:
    try:
        write_status(folder.status, replace(load_status(folder.status), heartbeat=time.time(), **changes))
    except OSError as error:
        raise BadInput(f"cannot write {folder.status}: {error.strerror}") from None
