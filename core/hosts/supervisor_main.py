"""Run a supervisor in a process of its own, which outlives the process that started it."""

from contextlib import suppress

import psutil

from ..doctor import stack_dump_thread
from ..doctor.error_findings import crash_finding
from ..errors import BadInput
from ..process.link_over_pipes import SupervisorEnd
from ..process.pipes import Pipes
from ..process.signals import on_stop_signals
from ..protocol.commands import Stop
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.lock import SUPERVISOR, run_lock
from ..runs.status import State
from ..supervisor.supervisor import Supervisor
from .process import ProcessHost


def main(pipes: Pipes) -> None:
    """Supervise the job that arrives through the pipes, and start its trainer unless a trainer's pid comes with it."""
    job, trainer_pid = pipes.receive()
    link = Link()
    try:
        with on_stop_signals(lambda: link.send(Stop())):
            if trainer_pid:
                _supervise_running_trainer(job, link, pipes, psutil.Process(trainer_pid))
            else:
                ProcessHost(job, link).run(lambda _update: None, lambda _supervisor: pipes.send(True))
                pipes.send(True)  # in case it failed before `on_started`; its status says why
    except BadInput as error:
        pipes.send(error)


def _supervise_running_trainer(job: Job, link: Link, pipes: Pipes, trainer: psutil.Process) -> None:
    """Supervise `ReinsCallback` in the user's own process, which is at the other end of the pipes."""

    def kill() -> None:
        # Kill only the trainer and its environments' workers: its other children are the user's.
        for process in (*supervisor.stack_collector.processes(), trainer):
            with suppress(psutil.Error):
                process.kill()

    with run_lock(job.folder, SUPERVISOR):
        supervisor = Supervisor(job, link, lambda _update: None)
        outcome = State.FAILED
        try:
            pipes.send((link.progress, supervisor.diagnostics_dir))
            supervisor_end = SupervisorEnd(pipes, link, kill)
            supervisor.start(trainer.pid, supervisor_end)
            while supervisor_end.receiver.is_alive() and _is_alive(trainer):  # its children may hold the pipe open
                supervisor_end.receiver.join(0.2)
            dump = supervisor.diagnostics_dir / f"{trainer.pid}{stack_dump_thread.CRASH}"
            outcome = supervisor_end.outcome(
                lambda: crash_finding(stack_dump_thread.TRAINER, None, dump, link.progress.steps)
            )
        finally:
            supervisor.finish(outcome)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
