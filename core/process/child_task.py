"""Run a short task that involves a user's code, in the user's Python and in a process that can be killed."""

import math
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from ..config.run_config import RunConfig
from ..doctor import stack_dump_thread
from ..doctor.error_findings import FindingError, crash_finding
from ..doctor.stack_collector import StackCollector
from .capture_output import CRASH_OUTPUT_CHARACTERS, read_text
from .process_tree import ProcessTree
from .spawn import spawn

_POLL_SECONDS = 0.1


class ChildTask:
    """Run a generator in a child process, and receive what it yields.

    `function` is a `module:function` that takes `config` and `arguments`. In place of the argument
    `Placeholder.MESSAGE_QUEUE`, it gets a queue of whatever `send` is given.
    """

    def __init__(
        self, config: RunConfig, function: str, *arguments: Any, on_output: Callable[[str], object] = lambda _: None
    ) -> None:
        self._process, self._pipes = spawn(
            "sb3_reins.core.process.child_task_main:main", config, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self._tree = ProcessTree(self._process.pid)
        self.stack_collector = StackCollector()
        self._results: SimpleQueue[Any] = SimpleQueue()
        self._last_output = ""
        self._pipes.send((config, self.stack_collector.folder, function, arguments))
        self._threads = [
            threading.Thread(target=work, args=given, name="reins-task", daemon=True)
            for work, given in ((self._receive_results, ()), (self._read_output, (on_output,)))
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> "ChildTask":
        return self

    def __exit__(self, *_: object) -> None:
        self._tree.kill()
        self._process.wait()
        self._pipes.close_writing()
        for thread in self._threads:
            thread.join(1)
        self.stack_collector.close()

    def send(self, message: object) -> None:
        self._pipes.send(message)

    def next(self, deadline: float = math.inf, cancelled: Callable[[], bool] = lambda: False) -> Any:
        """Return the next result, or None after the last one or once cancelled.

        It raises `TimeoutError` after `deadline`, a time of `time.monotonic`. A `BadInput` in the child is raised again
        here; any other exception, or a crash, becomes a `FindingError`.
        """
        result: Any = StopIteration()
        while not cancelled():
            with suppress(Empty):
                result = self._results.get(timeout=_POLL_SECONDS)
                break
            if time.monotonic() > deadline:
                raise TimeoutError
        if isinstance(result, StopIteration):
            return None
        if result is None:
            dump = self.stack_collector.folder / f"{self._process.pid}{stack_dump_thread.CRASH}"
            self._threads[1].join(1)
            raise FindingError(crash_finding("The environment", self._process.wait(), dump, 0, self._last_output))
        if isinstance(result, Exception):
            raise result
        return result

    def _receive_results(self) -> None:
        while (result := self._pipes.receive()) is not None:
            self._results.put(result)
        self._results.put(None)

    def _read_output(self, on_output: Callable[[str], object]) -> None:
        for text in read_text(self._process.stdout):
            self._last_output = (self._last_output + text)[-CRASH_OUTPUT_CHARACTERS:]
            on_output(text)
