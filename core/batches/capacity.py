"""Decide whether this machine has the cores and memory for one more run, beside Reins' other runs."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..errors import BadInput
from ..launch.env_check import measure_memory
from ..runs.listing import ListedRun, RunLister
from ..runs.read_whole_run import read_config
from ..runs.status import State
from ..supervisor.resource_usage import memory_of
from ..util.cores import usable_cores
from .plan import Member


def has_capacity(member: Member, runs: Sequence[ListedRun], started: Sequence[Member]) -> bool:
    """Return whether the cores and memory that `runs` leave free are enough for `member`.

    `started` are the members that this queue has started, whose needs have been estimated. A run that is too large for
    the machine is admitted when nothing else trains.
    """
    local_runs = [run for run in runs if is_under_way(run) and run.status.host in (socket.gethostname(), "")]
    training = [run for run in local_runs if run.status.state is not State.PAUSED]
    estimates = {each.folder.path: each for each in started}
    cores = sum(estimates[run.path].cores if run.path in estimates else _cores_of(run) for run in training)
    # A replay buffer takes its memory only as it fills, so the rest of each estimate is reserved.
    reserved = sum(
        max(estimates[run.path].memory - _memory_in_use(run), 0) for run in local_runs if run.path in estimates
    )
    fits = cores + member.cores <= usable_cores() and member.memory + reserved <= measure_memory().available
    return fits or not (training or reserved)


def require_free_simulator(own: Path | None = None) -> None:
    """Raise `BadInput` if a run drives a simulator or is queued to, unless it is `own` or in that batch."""
    for run in RunLister().list():
        is_other = not (run.status.state.is_over or (own and own in (run.path, run.batch)))
        if is_other and read_config(run.folder).simulator.single_instance:
            raise BadInput(f"{run.name} is using a simulator, and nothing may run beside that. Stop it first")


def is_under_way(run: ListedRun) -> bool:
    """Return whether a run has left the queue and has not ended."""
    return not run.status.state.is_over and run.status.state is not State.QUEUED


def _cores_of(run: ListedRun) -> int:
    with suppress(BadInput):
        return read_config(run.folder).cores
    return 1


def _memory_in_use(run: ListedRun) -> int:
    with suppress(psutil.Error):
        if run.status.pid:
            trainer = psutil.Process(run.status.pid)
            return memory_of([trainer, *trainer.children(recursive=True)])
    return 0
