"""The engine on the calling thread."""

import os
from collections.abc import Callable

from ..runs.status import State, Status
from ..training.job import Job
from ..training.link import Link
from .batch import Listener
from .claim import SUPERVISOR, TRAINER, claimed
from .output import output_diverted
from .supervisor import Supervisor

Started = Callable[[Supervisor], None]


def train_here(job: Job, link: Link, on_loaded: Callable[[], None] = lambda: None) -> State:
    """Never raises: what goes wrong is reported through the link."""
    try:
        with output_diverted(link):
            from ..training.trainer import train

            on_loaded()
            return train(job, link)
    except Exception as error:
        link.report(error)
        return State.FAILED


def host_in_thread(
    job: Job, link: Link, listener: Listener, on_started: Started, on_loaded: Callable[[], None] = lambda: None
) -> Status:
    """`on_loaded` is called once torch is imported."""
    with claimed(job.folder, SUPERVISOR), claimed(job.folder, TRAINER):
        supervisor = Supervisor(job, link, listener)
        supervisor.start(os.getpid())
        outcome = State.FAILED
        try:
            on_started(supervisor)
            outcome = train_here(job, link, on_loaded)
        finally:
            status = supervisor.finish(outcome)
    return status
