"""Run the engine on the calling thread."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ..desktop.app_nap import without_app_nap
from ..doctor import stack_dump_thread
from ..process.capture_output import output_diverted
from ..protocol.job import Job
from ..protocol.link import Link
from ..protocol.run_update import Listener
from ..runs.lock import SUPERVISOR, TRAINER, run_lock
from ..runs.status import State, Status
from ..supervisor.supervisor import Supervisor
from .load_and_train import load_and_train

Started = Callable[[Supervisor], object]


def host_in_thread(
    job: Job, link: Link, listener: Listener, on_started: Started, on_loaded: Callable[[], None] = lambda: None
) -> Status:
    """Train a job on the calling thread under a supervisor, and return the run's final status.

    `on_loaded` is called once torch is imported.
    """
    with run_lock(job.folder, SUPERVISOR), run_lock(job.folder, TRAINER):
        supervisor = Supervisor(job, link, listener)
        supervisor.start(os.getpid())
        outcome = State.FAILED
        try:
            on_started(supervisor)
            with (
                without_app_nap(),
                output_diverted(link),
                closing(
                    stack_dump_thread.StackReporter(supervisor.diagnostics_dir, stack_dump_thread.TRAINER, native=False)
                ),
            ):
                _warn_if_workdir_differs(job, link)
                outcome = load_and_train(
                    job, link, supervisor.diagnostics_dir, can_be_killed=False, on_loaded=on_loaded
                )
        finally:
            status = supervisor.finish(outcome)
    return status


def _warn_if_workdir_differs(job: Job, link: Link) -> None:
    if job.config.workdir not in ("auto", str(Path.cwd())):
        link.notify(f"A thread has no working folder of its own: relative paths start in {Path.cwd()}")
