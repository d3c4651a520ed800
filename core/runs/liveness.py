"""Tell a run that is alive from one whose process has vanished."""

import os
import socket
import threading
import time
from dataclasses import replace
from pathlib import Path

import psutil

from ..findings import catalogue
from ..util.external_programs import output_of
from .status import Phase, State, Status, load_status

FRESH_SECONDS = 5.0
"""A status on this machine is stale after this long without a heartbeat."""
_HEARTBEAT_TIMEOUT = 15.0
_CLOCK_TOLERANCE = 2.0

_SQUEUE_INTERVAL = 20.0
_SLURM_TIMEOUT = 10
_SECONDS_UNTIL_LISTED = 2.0


def read_status(path: Path) -> Status:
    """Read a run's status, and correct it if the run's process has gone.

    A run whose supervisor or Slurm job has gone reads as failed, and one whose local queue has gone as stopped. A run
    that is alive, but has not written this status lately, reads as stale.
    """
    status = load_status(path)
    if status.state.is_over:
        return status
    if _is_alive(status):
        return replace(status, stale=reason) if (reason := _why_stale(status, path.parent)) else status
    if (again := load_status(path)) != status:  # it was rewritten since the first read, as just before an exit
        return again
    finding = catalogue.supervisor_vanished(status.steps)
    if status.state is State.QUEUED:
        if not status.job:
            return replace(status, state=State.STOPPED, phase=Phase.ENDED)
        finding = catalogue.slurm_job_vanished(status.steps, status.job, path.parent.parent / "slurm")
    findings = (*status.findings, finding)
    return replace(
        status, state=State.FAILED, phase=Phase.ENDED, person_driving=False, controller_driving=False, findings=findings
    )


def silent_since(heartbeat: float) -> str:
    """Return the reason to give in `Status.stale` for a run whose last heartbeat was at this time."""
    return f"no news since {time.strftime('%H:%M:%S', time.localtime(heartbeat))}"


def has_been_moved(status: Status, folder: Path) -> bool:
    """Return whether a live run on this machine was started in a folder that has since become this one."""
    is_here = status.host == socket.gethostname() and status.supervisor_pid and status.state is not State.QUEUED
    return bool(is_here and status.folder and status.folder != str(folder) and not os.path.isdir(status.folder))  # noqa: PTH112 (never raises)


def slurm_command(status: Status, *words: str) -> str | None:
    """Run `squeue` or `scancel` on the cluster of a run's job, and return its output, or None if it fails.

    The user's variables for those commands are left out, since a filter among them would hide the job.
    """
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    cluster = [f"--clusters={status.cluster}"] if status.cluster else []
    return output_of([words[0], *cluster, *words[1:]], _SLURM_TIMEOUT, variables)


def _why_stale(status: Status, folder: Path) -> str:
    if has_been_moved(status, folder):
        return f"the run cannot write here, since its folder was {status.folder} when it started. Move it back"
    timeout = FRESH_SECONDS if status.host == socket.gethostname() else _HEARTBEAT_TIMEOUT
    is_written = status.supervisor_pid and status.state is not State.QUEUED
    return silent_since(status.heartbeat) if is_written and time.time() - status.heartbeat > timeout else ""


def _is_alive(status: Status) -> bool:
    is_queued = status.state is State.QUEUED
    seems_alive = is_queued or time.time() - status.heartbeat < _HEARTBEAT_TIMEOUT
    if status.job and is_queued:
        return slurm_may_have_job(status)
    if not status.supervisor_pid or status.host != socket.gethostname():
        # A network file system can show a heartbeat late, and two clocks can differ.
        return seems_alive or bool(status.job and slurm_may_have_job(status))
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
    """Cache the ids of the jobs that `squeue` lists, for each cluster."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[float, set[str] | None]] = {}
        self._lock = threading.Lock()

    def may_have(self, status: Status) -> bool:
        """Return False only if Slurm has been asked, and no longer has the run's job.

        A listing from before the last heartbeat, or from just after, cannot show that it has gone.
        """
        with self._lock:
            queried_at, jobs = self._listings.get(status.cluster, (0.0, None))
            if time.time() - queried_at > _SQUEUE_INTERVAL:
                queried_at = time.time()
                listing = slurm_command(status, "squeue", "--noheader", "--all", "--array", "--format=%i")
                jobs = None if listing is None else set(listing.split())
                self._listings[status.cluster] = queried_at, jobs
            return jobs is None or status.job in jobs or queried_at < status.heartbeat + _SECONDS_UNTIL_LISTED


slurm_may_have_job = _SlurmQueue().may_have
