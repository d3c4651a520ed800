"""The supervisor of a run that trains in someone else's process, such as a notebook's. That process starts it."""

from contextlib import suppress

import psutil

from ..doctor import stack_reporter
from ..doctor.exceptions import crash_finding
from ..errors import BadInput
from ..process.pipes import Pipes
from ..process.remote_link import SupervisorEnd
from ..process.signals import on_stop_signals
from ..protocol.commands import Stop
from ..protocol.link import Link
from ..runs.lock import SUPERVISOR, run_lock
from ..runs.status import State
from ..supervisor.supervisor import Supervisor


def main() -> None:
    pipes, link = Pipes.inherited(), Link()
    job, pid = pipes.receive()
    trainer = psutil.Process(pid)
    try:
        with run_lock(job.folder, SUPERVISOR), on_stop_signals(lambda: link.send(Stop())):
            supervisor, outcome = Supervisor(job, link, lambda _batch: None), State.FAILED

            def kill() -> None:
                """Its other children may be anything, so only its environments' workers go with it."""
                for process in (*supervisor.stack_collector.processes(), trainer):
                    with suppress(psutil.Error):
                        process.kill()

            try:
                pipes.send((link.progress, supervisor.diagnostics_dir))
                relay = SupervisorEnd(pipes, link, kill)
                supervisor.start(pid, relay)
                while relay.receiver.is_alive() and _is_alive(trainer):  # its children may hold the pipe open
                    relay.receiver.join(0.2)
                dump = supervisor.diagnostics_dir / f"{pid}{stack_reporter.CRASH}"
                outcome = relay.outcome(lambda: crash_finding(stack_reporter.TRAINER, None, dump, link.progress.steps))
            finally:
                supervisor.finish(outcome)
    except BadInput as error:
        pipes.send(error)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
