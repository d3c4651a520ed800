"""The process of an errand."""

import importlib
import os
import threading
from typing import NoReturn

from ..doctor.explaining import Diagnosed, explain
from ..doctor.witness import TRAINER, Witness
from ..envs.importing import enter_project
from ..errors import BadInput
from .pipes import Pipes


def main() -> NoReturn:
    pipes = Pipes.inherited()
    config, witnesses, function, arguments = pipes.receive()
    threading.Thread(target=_leave_with_the_parent, args=(pipes,), daemon=True).start()
    Witness(witnesses, TRAINER, native=True)
    enter_project(config)
    module, _, name = function.rpartition(".")
    try:
        for result in getattr(importlib.import_module(f"..{module}", __package__), name)(config, *arguments):
            pipes.send(result)
        pipes.send(StopIteration())
    except (Exception, SystemExit) as error:
        pipes.send(error if isinstance(error, BadInput) else Diagnosed(explain(error, 0)))
    os._exit(0)  # an environment's stray threads must not keep the process alive


def _leave_with_the_parent(pipes: Pipes) -> None:
    pipes.receive()
    os._exit(1)
