"""Tells a run that is alive from one whose process has vanished."""

import socket
import time
from dataclasses import replace
from pathlib import Path

import psutil

from .status import Finding, Phase, State, Status, load_status

_SILENCE_MEANS_DEAD = 15.0
_CLOCK_SLACK = 2.0


def read_status(path: Path) -> Status:
    """A run whose supervisor has gone reads as failed."""
    status = load_status(path)
    if status.state.is_over or _is_alive(status):
        return status
    if (again := load_status(path)) != status:  # it wrote its last word just now
        return again
    message = "The run's process ended without a word. It can be resumed from its last checkpoint."
    findings = (*status.findings, Finding("crashed", "error", status.steps, message))
    return replace(status, state=State.FAILED, phase=Phase.ENDED, person_driving=False, findings=findings)


def _is_alive(status: Status) -> bool:
    if not status.supervisor_pid or status.host != socket.gethostname():
        return time.time() - status.heartbeat < _SILENCE_MEANS_DEAD
    try:
        process = psutil.Process(status.supervisor_pid)
        # A process younger than the last heartbeat has only inherited the number.
        return bool(
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() < status.heartbeat + _CLOCK_SLACK
        )
    except psutil.AccessDenied:
        return time.time() - status.heartbeat < _SILENCE_MEANS_DEAD
    except psutil.NoSuchProcess:
        return False
