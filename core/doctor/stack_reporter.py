"""A thread in each process of a run, which says where that process is when it is asked.

Witnesses and the watchdog meet in a temporary folder, which reaches subprocess workers as no pipe of ours does.
"""

import faulthandler
import os
import pickle
import signal
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ..findings.finding import Finding
from ..util.atomic import write_atomically
from .exceptions import background_finding
from .stacks import stacks_here

QUESTION = "question"
PRESENT = ".present"
ANSWER = ".answer"
FINDING = ".finding"
CRASH = ".crash"
FROZEN = ".frozen"
DUMP_SIGNAL: int | None = getattr(signal, "SIGRTMAX", getattr(signal, "SIGUSR2", None))
TRAINER = "The trainer"

_POLL_SECONDS = 0.25


class StackReporter:
    """Made on the thread that leads. `native` adds what only a process of its own can use: crash and GIL dumps."""

    def __init__(self, folder: Path, title: str, *, native: bool) -> None:
        self._folder = folder
        self._title = title
        self._leader = threading.get_ident()
        self._stem = folder / str(os.getpid())
        self._closed = threading.Event()
        self._undo = ExitStack()
        self._dumps = native and DUMP_SIGNAL is not None
        with suppress(OSError):  # a full disk must not keep a run from starting
            if native:
                self._catch_native_trouble()
            leave(self._stem.with_suffix(PRESENT), (title, self._leader, self._dumps))
        self._earlier_hook = threading.excepthook
        threading.excepthook = self._on_thread_exception
        self._thread = threading.Thread(target=self._wait_for_questions, name="reins-witness", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if threading.excepthook == self._on_thread_exception:
            threading.excepthook = self._earlier_hook
        self._undo.close()

    def _catch_native_trouble(self) -> None:
        if not faulthandler.is_enabled():
            faulthandler.enable(self._undo.enter_context(self._stem.with_suffix(CRASH).open("a")))
            self._undo.callback(faulthandler.disable)
        if DUMP_SIGNAL:
            faulthandler.register(DUMP_SIGNAL, self._undo.enter_context(self._stem.with_suffix(FROZEN).open("a")))
            self._undo.callback(faulthandler.unregister, DUMP_SIGNAL)
            # Delivered to this thread, the signal would cut short the very call that is being asked about.
            signal.pthread_sigmask(signal.SIG_BLOCK, [DUMP_SIGNAL])
            self._undo.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, [DUMP_SIGNAL])

    def _wait_for_questions(self) -> None:
        if self._dumps and DUMP_SIGNAL:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [DUMP_SIGNAL])
        answered = None
        while not self._closed.wait(_POLL_SECONDS):
            with suppress(OSError):
                os.utime(self._stem.with_suffix(PRESENT))
                if (question := read(self._folder / QUESTION)) != answered:
                    answered = question
                    leave(self._stem.with_suffix(ANSWER), (question, stacks_here(self._title, self._leader)))

    def _on_thread_exception(self, failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
            write_finding(self._folder, background_finding(failure.exc_value, failure.thread))
        self._earlier_hook(failure)


def write_finding(folder: Path, finding: Finding) -> None:
    with suppress(OSError):
        leave(folder / f"{time.time_ns()}-{os.getpid()}{FINDING}", finding)


def leave(path: Path, content: object) -> None:
    write_atomically(path, pickle.dumps(content), lasting=False)


def read(path: Path) -> Any:
    """None if it is not there. Only the run's owner can write to the folder."""
    with suppress(OSError):
        return pickle.loads(path.read_bytes())
    return None
