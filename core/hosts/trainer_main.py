"""The trainer's process, for a model that Reins builds or for a user's script."""

import gc
import os
import signal
import sys
import time

from ..doctor import stack_reporter
from ..errors import BadInput
from ..process.pipes import Pipes
from ..process.remote_link import Mirror
from ..process.signals import on_stop_signals
from ..protocol.commands import Stop
from ..protocol.link import Link
from ..runs.lock import TRAINER, claimed
from ..runs.status import State
from .load_and_train import train_here

_SECONDS_FOR_AN_ORPHAN = 60


def main() -> None:
    pipes, link = Pipes.inherited(), Link()
    job, link.progress, witnesses = pipes.receive()

    def leave_soon() -> None:
        """Nobody could stop this process now."""
        link.send(Stop())
        time.sleep(_SECONDS_FOR_AN_ORPHAN)
        os._exit(1)

    mirror, exit_code = Mirror(pipes, link, leave_soon), 1
    stack_reporter.Witness(witnesses, stack_reporter.TRAINER, native=True)
    try:
        with claimed(job.folder, TRAINER), on_stop_signals(lambda: link.send(Stop())):
            if job.config.script:
                from ..scripts.runner import run_script

                signal.signal(signal.SIGINT, signal.default_int_handler)
                exit_code = run_script(job, link, witnesses)
            else:
                gc.disable()  # a seventh of torch's import goes on collections. `train` turns them on again
                train_here(job, link, witnesses, can_be_killed=True)
    except BadInput as error:
        link.report(error)
        link.progress.outcome = State.FAILED
    mirror.close()
    if job.config.script:
        sys.exit(exit_code)  # its own threads and exit handlers have their turn
    os._exit(0)  # an environment's stray threads must not keep the process alive
