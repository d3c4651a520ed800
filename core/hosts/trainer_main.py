"""The trainer's process, for a model that Reins builds or for a user's script."""

import gc
import os
import signal
import sys
import time

from ..doctor import stack_reporter
from ..errors import BadInput
from ..process.pipes import Pipes
from ..process.remote_link import TrainerEnd
from ..process.signals import on_stop_signals
from ..protocol.commands import Stop
from ..protocol.link import Link
from ..runs.lock import TRAINER, run_lock
from ..runs.status import State
from .load_and_train import load_and_train

_SECONDS_FOR_AN_ORPHAN = 60


def main(pipes: Pipes) -> None:
    link = Link()
    job, link.progress, diagnostics_dir = pipes.receive()

    def leave_soon() -> None:
        """Nobody could stop this process now."""
        link.send(Stop())
        time.sleep(_SECONDS_FOR_AN_ORPHAN)
        os._exit(1)

    trainer_end = TrainerEnd(pipes, link, leave_soon)
    exit_code = 1
    stack_reporter.StackReporter(diagnostics_dir, stack_reporter.TRAINER, native=True)
    try:
        with run_lock(job.folder, TRAINER), on_stop_signals(lambda: link.send(Stop())):
            if job.config.script:
                from ..scripts.runner import run_script

                signal.signal(signal.SIGINT, signal.default_int_handler)
                exit_code = run_script(job, link, diagnostics_dir)
            else:
                gc.disable()  # a seventh of torch's import goes on collections. `train` turns them on again
                load_and_train(job, link, diagnostics_dir, can_be_killed=True)
    except BadInput as error:
        link.report(error)
        link.progress.outcome = State.FAILED
    trainer_end.close()
    if job.config.script:
        sys.exit(exit_code)  # its own threads and exit handlers have their turn
    os._exit(0)  # an environment's stray threads must not keep the process alive
