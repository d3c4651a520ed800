"""The trainer's side of its pipes: it keeps the supervisor's end of the link the same as its own."""

import threading
from collections.abc import Callable
from dataclasses import replace

from ..training.commands import InterruptScript, Rescue
from ..training.link import Answer, Link
from .pipes import Pipes
from .signals import interrupt_main_thread

RESCUED = "rescued"

_REPORT_SECONDS = 0.05


class Mirror:
    """`on_orphaned` is called if the supervisor goes first."""

    def __init__(self, pipes: Pipes, link: Link, on_orphaned: Callable[[], None]) -> None:
        self._pipes, self._link, self._on_orphaned = pipes, link, on_orphaned
        self._closing = False
        self.listener = threading.Thread(target=self._take_orders, name="reins-orders", daemon=True)
        self._reporter = threading.Thread(target=self._report, name="reins-reports", daemon=True)
        self.listener.start()
        self._reporter.start()

    def close(self) -> None:
        """The last report says that it is the last."""
        self._closing = True
        self._link.urgent.set()
        self._reporter.join()
        self._pipes.hang_up()

    def _take_orders(self) -> None:
        while (order := self._pipes.receive()) is not None:
            if isinstance(order, Rescue):
                self._link.emit(Answer(RESCUED, "" if self._link.rescue() else "out of reach"), urgent=True)
            elif isinstance(order, InterruptScript):
                interrupt_main_thread()
            else:
                self._link.send(order)
        if not self._closing:
            self._on_orphaned()

    def _report(self) -> None:
        link = self._link
        while True:
            link.urgent.clear()
            is_last = self._closing
            events = [link.events.popleft() for _ in range(len(link.events))]
            picture = link.pictures.pop() if link.pictures else None
            self._pipes.send((events, picture, replace(link.progress), is_last))
            if is_last:
                return
            link.urgent.wait(_REPORT_SECONDS)
