"""`reins train` and `reins resume` without a window."""

import sys
from contextlib import suppress

from ..display import format_value
from ..hosts.preparation import THREAD
from ..hosts.process_host import host_in_process
from ..hosts.signals import on_stop_signals
from ..hosts.supervisor import Supervisor
from ..hosts.thread_host import host_in_thread
from ..runs.status import State
from ..training.commands import Stop
from ..training.job import Job
from ..training.link import Link, Output
from .progress import ProgressBar


def train_in_terminal(job: Job, host: str | None) -> int:
    link, supervisors = Link(), list[Supervisor]()

    def stop() -> None:
        link.send(Stop())
        link.emit(Output("Stopping and saving. Press Ctrl-C again to quit without saving.\n"))

    def force_stop() -> None:
        for supervisor in supervisors:
            if supervisor.force_stop:
                supervisor.force_stop()

    run = host_in_thread if host == THREAD else host_in_process
    with on_stop_signals(stop, None if host == THREAD else force_stop):
        print(f"Run folder: {job.folder.path}", flush=True)
        status = run(job, link, ProgressBar(sys.stdout, sys.stderr), supervisors.append)
    with suppress(OSError):  # the terminal may have been closed
        if status.state is State.FAILED:
            cause = next(finding.message for finding in status.findings if finding.severity == "error")
            print(f"reins: the run failed at step {status.steps:,}: {cause.splitlines()[0]}", file=sys.stderr)
        else:
            best = "" if status.best_eval is None else f" Best evaluation: {format_value(status.best_eval)}."
            print(
                f"{status.state.value.capitalize()} at step {status.steps:,}.{best} The run is in {job.folder.path}",
                flush=True,
            )
    return int(status.state is State.FAILED)
