"""The process of a batch's queue, which outlives the window that started it."""

import threading

from ..batches.local import work_off
from ..errors import BadInput
from .pipes import Pipes
from .signals import on_stop_signals


def main() -> None:
    pipes, stop = Pipes.inherited(), threading.Event()
    request, plan = pipes.receive()
    try:
        waiting = request.enqueue(plan)
    except BadInput as error:
        pipes.send(str(error))
        return
    pipes.send("")
    with on_stop_signals(stop.set):
        work_off(waiting, request.parallel, stop)
