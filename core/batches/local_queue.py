"""Start a batch's runs on this machine as capacity allows. Each gets a process that outlives this one."""

import threading
from collections.abc import Iterable
from contextlib import suppress

from filelock import FileLock

from ..errors import BadInput
from ..launch.prepare_job import prepare_queued
from ..process.pipes import Pipes
from ..process.signals import on_stop_signals
from ..process.spawn import start_detached
from ..protocol.job import Job
from ..runs.listing import RunLister, read_listed_run
from ..runs.status import State
from ..supervisor.queue_state import cancel, fail_to_start, is_queued, take_from_the_queue
from ..util.data_folder import home
from ..util.error_log import logging_errors
from .capacity import has_capacity, is_under_way
from .plan import Member

_POLL_SECONDS = 0.5


def run_queue(waiting: Iterable[Member], parallel: int | None, stop: threading.Event) -> None:
    """Start the waiting runs one after another, and return when the last has started.

    `waiting` may block until there is another.
    `parallel` is how many train at once, whatever else the machine does; without it, free cores and memory decide.
    None starts while all that have started are paused. Setting `stop` cancels the runs that are still queued.
    """
    lister = RunLister()
    started = list[Member]()

    def may_start(member: Member) -> bool:
        states = [(each, state) for each in started if (state := _state_if_under_way(each))]
        started[:] = [each for each, _ in states]
        is_paused = all(state is State.PAUSED for _, state in states)
        if started and (is_paused or member.config.simulator.single_instance):
            return False
        return len(started) < parallel if parallel else has_capacity(member, lister.list(), started)

    for member in waiting:
        job: Job | None = None
        try:
            while is_queued(member.folder) and not stop.is_set():
                if not may_start(member):
                    stop.wait(_POLL_SECONDS)
                    continue
                job = job or prepare_queued(member.folder)
                with _admission_lock():
                    if may_start(member) and not stop.is_set() and take_from_the_queue(member.folder):
                        start_detached(job)
                        started.append(member)
                        break
        except BadInput as problem:
            with logging_errors("A queued run could not be marked as failed", BadInput):
                fail_to_start(member.folder, str(problem))
        if stop.is_set():
            cancel(member.folder)


def _state_if_under_way(member: Member) -> State | None:
    with suppress(BadInput):
        run = read_listed_run(member.folder)
        return run.status.state if is_under_way(run) else None
    return None


def _admission_lock() -> FileLock:
    """Return the lock that keeps two batches from both taking the last free core."""
    home().mkdir(parents=True, exist_ok=True)
    return FileLock(home() / ".queue.lock")


def main(pipes: Pipes) -> None:
    """Run a batch's queue in a process of its own, which outlives the window that started it."""
    stop = threading.Event()
    request, plan = pipes.receive()
    try:
        waiting = request.enqueue(plan)
    except BadInput as error:
        pipes.send(error)
        return
    pipes.send(True)
    with on_stop_signals(stop.set):
        run_queue(waiting, request.parallel, stop)
