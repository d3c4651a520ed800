"""Run `reins train`, `run` and `resume` in the terminal, without a window."""

import os
import sys
import time
from contextlib import chdir, suppress

from ..doctor.error_findings import was_killed
from ..findings.finding import Code
from ..hosts.process import ProcessHost
from ..hosts.thread import host_in_thread
from ..launch.prepare_job import OVERWRITE_WARNING, THREAD
from ..process.signals import on_stop_signals
from ..protocol.commands import ForceStop, InterruptScript, Stop
from ..protocol.job import Job
from ..protocol.link import Link, Notice
from ..protocol.run_update import RunUpdate
from ..runs.status import Phase, State, Status
from ..supervisor.supervisor import Supervisor
from .progress import ProgressBar

_SECONDS_TO_CANCEL = 5


def train_in_terminal(job: Job, host: str | None) -> int:
    """Run a job until it is over, printing its progress, and return the exit code.

    The first Ctrl-C stops the run and saves it, and a second ends it by force. A script's own exit code is passed on,
    unless it was killed.
    """
    link = Link()
    supervisors = list[Supervisor]()
    config = job.config
    output = sys.stderr if config.script else sys.stdout  # standard output is left to a script

    def stop() -> None:
        link.send(InterruptScript() if link.progress.phase is Phase.SCRIPT else Stop())
        link.emit(Notice("Stopping and saving. Press Ctrl-C again to end the run by force."))

    def force_stop() -> None:
        for supervisor in supervisors:
            supervisor.send(ForceStop())

    if config.script and job.checkpoint:
        print(f"reins: warning: {OVERWRITE_WARNING}", file=sys.stderr, flush=True)
        if sys.stdin and sys.stdin.isatty():
            print(f"It starts in {_SECONDS_TO_CANCEL} s. Press Ctrl-C to leave it.", file=sys.stderr, flush=True)
            time.sleep(_SECONDS_TO_CANCEL)
    listener = _print_notices if config.script else ProgressBar(sys.stdout, sys.stderr)
    process = ProcessHost(job, link, in_terminal=True)
    with on_stop_signals(stop, None if host == THREAD else force_stop):
        print(f"Run folder: {job.folder.path}", file=output, flush=True)
        if config.workdir != "auto" and not config.script:
            print(f"Working folder: {config.workdir}; imports from {config.import_root}", flush=True)
        if host == THREAD:
            with chdir(config.workdir if config.workdir != "auto" else os.curdir):
                status = host_in_thread(job, link, listener, supervisors.append)
        else:
            status = process.run(listener, supervisors.append)
    with suppress(OSError):  # the terminal may have been closed
        print(_final_message(job, status), file=sys.stderr if status.state is State.FAILED else output, flush=True)
    if config.script and not was_killed(process.exit_code):
        return process.exit_code
    is_bad_input = any(
        each.code in (Code.BAD_INPUT, Code.UNSUPPORTED_SPACE) for each in status.findings if each.is_error
    )
    return 0 if status.state is not State.FAILED else 2 if is_bad_input else 1


def _print_notices(update: RunUpdate) -> None:
    """Print findings and notices to standard error, in place of a progress bar, while a script runs."""
    with suppress(OSError, ValueError):
        for text in filter(None, (update.findings_text, update.notice)):
            sys.stderr.write(f"reins: {text.rstrip()}\n")  # in one piece, since the script writes here too
            sys.stderr.flush()


def _final_message(job: Job, status: Status) -> str:
    if status.state is State.FAILED:
        errors = (finding.message for finding in status.findings if finding.is_error)
        return f"reins: the run failed at step {status.steps:,}: {next(errors, 'see its log').splitlines()[0]}"
    best = "" if status.best_eval is None else f" Best evaluation: {status.best_result}."
    return f"{status.state.value.capitalize()} at step {status.steps:,}.{best} The run is in {job.folder.path}"
