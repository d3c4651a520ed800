"""Tell a run that is alive from one whose process has vanished."""

import socket
import threading
import time
from dataclasses import replace
from pathlib import Path

import psutil

from ..findings import catalogue
from ..util.external_programs import output_of
from .status import Phase, State, Status, load_status

_HEARTBEAT_TIMEOUT = 15.0
_CLOCK_TOLERANCE = 2.0

_SQUEUE_INTERVAL = 20.0
_SQUEUE_TIMEOUT = 10
_SECONDS_UNTIL_LISTED = 2.0


def read_status(path: Path) -> Status:
    """Read a run's status, and correct it if the run's process has gone.

    A run whose supervisor or Slurm job has gone reads as failed, and one whose local queue has gone as stopped.
    """
    status = load_status(path)
    if status.state.is_over or _is_alive(status):
        return status
    if (again := load_status(path)) != status:  # it was rewritten since the first read, as just before an exit
        return again
    finding = catalogue.supervisor_vanished(status.steps)
    if status.state is State.QUEUED:
        if not status.job:
            return replace(status, state=State.STOPPED, phase=Phase.ENDED)
        finding = catalogue.slurm_job_vanished(status.steps, status.job, path.parent.parent / "slurm")
    findings = (*status.findings, finding)
    return replace(status, state=State.FAILED, phase=Phase.ENDED, person_driving=False, findings=findings)


def _is_alive(status: Status) -> bool:
    is_queued = status.state is State.QUEUED
    seems_alive = is_queued or time.time() - status.heartbeat < _HEARTBEAT_TIMEOUT
    if status.job and is_queued:
        return slurm_has_job(status.job, status.heartbeat) is not False
    if not status.supervisor_pid or status.host != socket.gethostname():
        # A network file system can show a heartbeat late, and two clocks can differ.
        return seems_alive or bool(status.job and slurm_has_job(status.job, status.heartbeat))
    try:
        process = psutil.Process(status.supervisor_pid)
        # A process that started after the last heartbeat has only reused the pid.
        return bool(
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() < status.heartbeat + _CLOCK_TOLERANCE
        )
    except psutil.AccessDenied:
        return seems_alive
    except psutil.NoSuchProcess:
        return False


class _SlurmQueue:
    """Cache the ids of the jobs that `squeue` lists."""

    def __init__(self) -> None:
        self._jobs: set[str] | None = None
        self._queried_at = 0.0
        self._lock = threading.Lock()

    def has(self, job: str, since: float) -> bool | None:
        """Return whether Slurm still has `job`, or None if `squeue` cannot be run.

        `since` is a time at which Slurm had the job. A listing from before then, or from just after, cannot show that
        it has gone.
        """
        with self._lock:
            if time.time() - self._queried_at > _SQUEUE_INTERVAL:
                self._queried_at = time.time()
                listing = output_of(["squeue", "--noheader", "--all", "--array", "--format=%i"], _SQUEUE_TIMEOUT)
                self._jobs = None if listing is None else set(listing.split())
            return None if self._jobs is None else job in self._jobs or self._queried_at < since + _SECONDS_UNTIL_LISTED


slurm_has_job = _SlurmQueue().has
