"""Tells a run that is alive from one whose process has vanished."""

import socket
import time
from dataclasses import replace
from pathlib import Path

import psutil

from .slurm_queue import slurm_has
from .status import Finding, Phase, State, Status, load_status

_SILENCE_MEANS_DEAD = 15.0
_CLOCK_SLACK = 2.0


def read_status(path: Path) -> Status:
    """A run whose supervisor has gone reads as failed, and one whose queue has gone as stopped."""
    status = load_status(path)
    if status.state.is_over or _is_alive(status):
        return status
    if (again := load_status(path)) != status:  # it wrote its last word just now
        return again
    message = "The run's process ended without a word. It can be resumed from its last checkpoint."
    if status.state is State.QUEUED:
        if not status.job:
            return replace(status, state=State.STOPPED, phase=Phase.ENDED)
        message = (
            f"Job {status.job} has left Slurm's queue without starting the run. Unless it was cancelled, see "
            f"{path.parent.parent / 'slurm'}. If that has no output of it, the node cannot reach that folder."
        )
    findings = (*status.findings, Finding("crashed", "error", status.steps, message))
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
