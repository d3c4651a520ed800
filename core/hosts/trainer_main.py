"""Run the trainer's process, for a model that Reins builds or for a user's script."""

import gc
import os
import signal
import sys
import time

from ..doctor import stack_dump_thread
from ..errors import BadInput
from ..process.link_over_pipes import TrainerEnd
from ..process.pipes import Pipes
from ..process.signals import on_stop_signals
from ..protocol.commands import Stop
from ..protocol.link import Link
from ..runs.lock import TRAINER, run_lock
from ..runs.status import State
from .load_and_train import load_and_train

_ORPHAN_TIMEOUT = 60


def main(pipes: Pipes) -> None:
    """Receive a job through the pipes, train it or run its script, and exit the process."""
    link = Link()
    job, link.progress, diagnostics_dir = pipes.receive()

    def stop_and_exit() -> None:
        """Stop the run and exit after a timeout, since without a supervisor nobody could stop this process."""
        link.send(Stop())
        time.sleep(_ORPHAN_TIMEOUT)
        os._exit(1)

    trainer_end = TrainerEnd(pipes, link, stop_and_exit)
    exit_code = 1
    stack_dump_thread.StackReporter(diagnostics_dir, stack_dump_thread.TRAINER, native=True)
    try:
        with run_lock(job.folder, TRAINER):
            if job.config.script:
                from ..scripts.runner import run_script

                signal.signal(signal.SIGINT, signal.default_int_handler)
                exit_code = run_script(job, link, diagnostics_dir)
            else:
                gc.disable()  # collections take a seventh of torch's import time. `train` enables them again
                with on_stop_signals(lambda: link.send(Stop())):
                    load_and_train(job, link, diagnostics_dir, can_be_killed=True)
    except BadInput as error:
        link.report(error)
        link.progress.outcome = State.FAILED
    trainer_end.close()
    if job.config.script:
        sys.exit(exit_code)  # lets the script's threads and exit handlers finish
    os._exit(0)  # an environment's stray threads must not keep the process alive
