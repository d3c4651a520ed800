"""Run the child process of a `ChildTask`."""

import gc
import os
import pkgutil
import threading
from enum import Enum
from queue import SimpleQueue
from typing import NoReturn

from ..doctor.error_findings import FindingError, explain
from ..doctor.stack_dump_thread import TRAINER, StackReporter
from ..envs.importing import enter_project
from ..errors import BadInput
from .pipes import Pipes

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""The garbage collector's threshold. Python's default of 700 slows the import of torch."""


class Placeholder(Enum):
    """A placeholder stands for an argument that only the child can create."""

    MESSAGE_QUEUE = "message queue"


def main(pipes: Pipes) -> NoReturn:
    """Run the generator that the parent names, send back each result or the error, and exit the process."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    config, diagnostics_dir, function, arguments = pipes.receive()
    messages: SimpleQueue[object] = SimpleQueue()
    arguments = [messages if each is Placeholder.MESSAGE_QUEUE else each for each in arguments]
    threading.Thread(target=_receive_messages, args=(pipes, messages), daemon=True).start()
    StackReporter(diagnostics_dir, TRAINER, native=True)
    enter_project(config)
    try:
        for result in pkgutil.resolve_name(function)(config, *arguments):
            pipes.send(result)
        pipes.send(StopIteration())
    except (Exception, SystemExit) as error:
        pipes.send(error if isinstance(error, BadInput) else FindingError(explain(error, 0)))
    os._exit(0)  # an environment's stray threads must not keep the process alive


def _receive_messages(pipes: Pipes, messages: "SimpleQueue[object]") -> None:
    while (message := pipes.receive()) is not None:
        messages.put(message)
    os._exit(1)  # the parent has gone
