"""The trainer's process. It gets its job and commands on standard input, and answers on standard output."""

import faulthandler
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from ..errors import BadInput
from ..runs.status import State
from ..training.commands import Stop
from ..training.link import Link
from .claim import TRAINER, claimed
from .signals import on_stop_signals
from .thread_host import train_here

_REPORT_SECONDS = 0.05
_SECONDS_FOR_AN_ORPHAN = 60


def main() -> None:
    # The two streams are ours. Whatever the environment prints, natively too, goes to standard error.
    orders, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    sys.path[:], job = pickle.load(orders)
    link, outcome = Link(), list[State]()
    threading.Thread(target=_take_orders, args=(orders, link), daemon=True).start()
    reporter = threading.Thread(target=_report, args=(reports, link, outcome), daemon=True)
    reporter.start()
    try:
        with claimed(job.folder, TRAINER), on_stop_signals(lambda: link.send(Stop())):
            outcome.append(train_here(job, link))
    except BadInput as error:
        link.report(error)
        outcome.append(State.FAILED)
    link.urgent.set()
    reporter.join()
    os._exit(0)  # an environment's stray threads must not keep the process alive


def _take_orders(orders: BinaryIO, link: Link) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            link.send(pickle.load(orders))
    # The supervisor has been killed. Nobody could stop this process now, so it saves and leaves.
    link.send(Stop())
    time.sleep(_SECONDS_FOR_AN_ORPHAN)
    os._exit(1)


def _report(reports: BinaryIO, link: Link, outcome: list[State]) -> None:
    with suppress(OSError):
        while True:
            link.urgent.clear()
            ended = outcome[0] if outcome else None
            events = [link.events.popleft() for _ in range(len(link.events))]
            picture = link.pictures.pop() if link.pictures else None
            pickle.dump((events, picture, replace(link.progress), ended), reports)
            reports.flush()
            if ended:
                return
            link.urgent.wait(_REPORT_SECONDS)


if __name__ == "__main__":
    main()
