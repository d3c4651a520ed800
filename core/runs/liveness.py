"""Tells a run that is alive from one whose process has vanished."""

import socket
import threading
import time
from dataclasses import replace
from pathlib import Path

import psutil

from ..findings import catalogue
from ..util.external_programs import output_of
from .status import Phase, State, Status, load_status

_SILENCE_MEANS_DEAD = 15.0
_CLOCK_SLACK = 2.0

_SECONDS_BETWEEN_LOOKS = 20.0
_SECONDS_TO_ANSWER = 10
_SECONDS_TO_APPEAR = 2.0


def read_status(path: Path) -> Status:
    """A run whose supervisor has gone reads as failed, and one whose queue has gone as stopped."""
    status = load_status(path)
    if status.state.is_over or _is_alive(status):
        return status
    if (again := load_status(path)) != status:  # it wrote its last word just now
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
    is_heard = is_queued or time.time() - status.heartbeat < _SILENCE_MEANS_DEAD
    if status.job and is_queued:
        return slurm_has(status.job, status.heartbeat) is not False
    if not status.supervisor_pid or status.host != socket.gethostname():
        # A network file system can show a heartbeat late, and two clocks can differ.
        return is_heard or bool(status.job and slurm_has(status.job, status.heartbeat))
    try:
        process = psutil.Process(status.supervisor_pid)
        # A process younger than the last heartbeat has only inherited the number.
        return bool(
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() < status.heartbeat + _CLOCK_SLACK
        )
    except psutil.AccessDenied:
        return is_heard
    except psutil.NoSuchProcess:
        return False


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
