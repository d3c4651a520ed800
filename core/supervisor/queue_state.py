"""Change a run's status as it enters and leaves a queue.

A queued run has no supervisor to write its status, so each change takes the supervisor's lock.
"""

import os
import socket
import time
from dataclasses import replace
from typing import Any

from ..errors import BadInput
from ..findings import catalogue
from ..runs.folder import RunFolder
from ..runs.liveness import read_status, slurm_command
from ..runs.lock import SUPERVISOR, run_lock
from ..runs.status import Phase, State, load_status, write_status
from .notifications import Notifier


def enqueue(folder: RunFolder) -> None:
    """Mark a run as queued. It stays so while this process lives, unless `hand_to_slurm` passes it on."""
    with run_lock(folder, SUPERVISOR):
        ours = {"supervisor_pid": os.getpid(), "host": socket.gethostname(), "pid": 0, "job": "", "cluster": ""}
        _write(folder, state=State.QUEUED, phase=Phase.QUEUED, findings=(), **ours)


def hand_to_slurm(folder: RunFolder, job: str, cluster: str = "") -> None:
    """Record that a queued run belongs to a Slurm job instead of this process."""
    _change_if_queued(folder, job=job, cluster=cluster, supervisor_pid=0)


def take_from_the_queue(folder: RunFolder) -> bool:
    """Mark a queued run as starting, or return False if someone has stopped it first."""
    return _change_if_queued(folder, state=State.STARTING, phase=Phase.STARTING, supervisor_pid=0)


def cancel(folder: RunFolder) -> bool:
    """Stop a queued run and cancel its Slurm job, or return False if the run is not queued."""
    if not _change_if_queued(folder, state=State.STOPPED, phase=Phase.ENDED):
        return False
    if (status := load_status(folder.status)).job:
        # If this machine has no `scancel`, the job ends by itself when its turn comes.
        slurm_command(status, "scancel", "--name=reins", "--state=PENDING", "--", status.job)
    return True


def fail_to_start(folder: RunFolder, problem: str) -> None:
    """Mark a run as failed before it could start, and notify the user."""
    with run_lock(folder, SUPERVISOR):
        finding = catalogue.bad_input(load_status(folder.status).steps, problem)
        _write(folder, state=State.FAILED, phase=Phase.ENDED, findings=(finding,))
    notifier = Notifier(folder, print)
    notifier.observe(load_status(folder.status))
    notifier.wait()


def is_queued(folder: RunFolder) -> bool:
    """Return whether a run waits in a queue. One whose folder has gone does not."""
    return os.path.isdir(folder.path) and read_status(folder.status).state is State.QUEUED  # noqa: PTH112 (never raises)


def _change_if_queued(folder: RunFolder, **changes: Any) -> bool:
    try:
        if load_status(folder.status).state is State.QUEUED:
            with run_lock(folder, SUPERVISOR):
                if load_status(folder.status).state is State.QUEUED:
                    _write(folder, **changes)
                    return True
    except BadInput:
        pass  # its supervisor holds the lock, or its folder has gone
    return False


def _write(folder: RunFolder, **changes: Any) -> None:
    try:
        write_status(folder.status, replace(load_status(folder.status), heartbeat=time.time(), **changes))
    except OSError as error:
        raise BadInput(f"cannot write {folder.status}: {error.strerror}") from None
