"""Work that may wait for a disk or an environment, kept off the window's thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

Result = TypeVar("Result")


class Background(QObject):
    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(max_workers=8, thread_name_prefix="reins-background")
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
        self.run(object(), work, on_result, on_error)

    def run(
        self,
        topic: object,
        work: Callable[[], Result],
        on_result: Callable[[Result], object],
        on_error: Callable[[BaseException], object],
    ) -> None:
        """Of the requests on one topic, only the newest is answered."""
        if self.is_closing():  # a signal that was on its way
            return
        self.forget(topic)
        future = self._newest[topic] = self._pool.submit(work)
        future.add_done_callback(lambda done: self._finished.emit((topic, done, on_result, on_error)))

    def is_busy(self, topic: object) -> bool:
        return topic in self._newest

    def forget(self, topic: object) -> None:
        if outdated := self._newest.pop(topic, None):
            outdated.cancel()

    def shut_down(self) -> None:
        self._closing.set()
        self._newest.clear()
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, answer: tuple[object, Future[Any], Callable[[Any], object], Callable[[Any], object]]) -> None:
        topic, future, on_result, on_error = answer
        if self._newest.get(topic) is not future:
            return
        del self._newest[topic]
        if error := future.exception():
            on_error(error)
        else:
            on_result(future.result())
