"""Run work that may wait for a disk or an environment in a thread pool."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

Result = TypeVar("Result")

_MOST_THREADS = 32  # calls to a machine that has fallen silent hold theirs for a while


class Background(QObject):
    """Run functions in a thread pool, and call back on the GUI thread with their results or errors."""

    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(max_workers=_MOST_THREADS, thread_name_prefix="reins-background")
        self._newest: dict[object, Future[Any]] = {}
        self._closing = threading.Event()
        self.is_closing = self._closing.is_set
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def do(
        self,
        work: Callable[[], Result],
        on_result: Callable[[Result], object],
        on_error: Callable[[BaseException], object],
    ) -> None:
        """Submit work that no later request replaces."""
        self.run(object(), work, on_result, on_error)

    def run(
        self,
        key: object,
        work: Callable[[], Result],
        on_result: Callable[[Result], object],
        on_error: Callable[[BaseException], object],
    ) -> None:
        """Submit work under `key`, replacing any earlier request with that key.

        Only the newest request for a key has its callback called.
        """
        if self.is_closing():  # a queued signal can still arrive after `shut_down`
            return
        self.forget(key)
        future = self._newest[key] = self._pool.submit(work)
        future.add_done_callback(lambda done: self._finished.emit((key, done, on_result, on_error)))

    def is_busy(self, key: object) -> bool:
        return key in self._newest

    def forget(self, key: object) -> None:
        """Drop the request with this key: cancel it if it has not started, and ignore its result if it has."""
        if outdated := self._newest.pop(key, None):
            outdated.cancel()

    def shut_down(self) -> None:
        self._closing.set()
        self._newest.clear()
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, outcome: tuple[object, Future[Any], Callable[[Any], object], Callable[[Any], object]]) -> None:
        key, future, on_result, on_error = outcome
        if self._newest.get(key) is not future:
            return
        del self._newest[key]
        if error := future.exception():
            on_error(error)
        else:
            on_result(future.result())
