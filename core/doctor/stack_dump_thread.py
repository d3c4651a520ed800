"""Report the stacks of a run's process on request, from a background thread in that process.

The reporters and the `StackCollector` exchange files in a temporary folder, because that also reaches `SubprocVecEnv`
workers, to which Reins has no pipe of its own.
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
from .error_findings import background_finding
from .stacks import stacks_here

REQUEST = "question"
HEARTBEAT = ".present"
REPLY = ".answer"
FINDING = ".finding"
CRASH = ".crash"
GIL_DUMP = ".frozen"
DUMP_SIGNAL: int | None = getattr(signal, "SIGRTMAX", getattr(signal, "SIGUSR2", None))
TRAINER = "The trainer"

_POLL_SECONDS = 0.25


class StackReporter:
    """Reply to requests for this process's stacks, and write a finding for each uncaught exception in a thread.

    Create it on the lead thread: the one that trains, or that steps a worker's environment. `native` adds
    `faulthandler` dumps for crashes and for calls that hold the GIL. Use it only in a process of the run's own.
    """

    def __init__(self, folder: Path, title: str, *, native: bool) -> None:
        self._folder = folder
        self._title = title
        self._lead_thread = threading.get_ident()
        self._stem = folder / str(os.getpid())
        self._closed = threading.Event()
        self._undo = ExitStack()
        self._can_dump = native and DUMP_SIGNAL is not None
        with suppress(OSError):  # a full disk must not keep a run from starting
            if native:
                self._enable_faulthandler()
            write_pickle(self._stem.with_suffix(HEARTBEAT), (title, self._lead_thread, self._can_dump))
        self._previous_hook = threading.excepthook
        threading.excepthook = self._on_thread_exception
        self._thread = threading.Thread(target=self._serve_requests, name="reins-stack-reporter", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if threading.excepthook == self._on_thread_exception:
            threading.excepthook = self._previous_hook
        self._undo.close()

    def _enable_faulthandler(self) -> None:
        if not faulthandler.is_enabled():
            faulthandler.enable(self._undo.enter_context(self._stem.with_suffix(CRASH).open("a")))
            self._undo.callback(faulthandler.disable)
        if DUMP_SIGNAL:
            # A slow exit looks like a stall. By then `faulthandler` has restored this action, and the default kills.
            if (
                signal.getsignal(DUMP_SIGNAL) == signal.SIG_DFL
                and threading.current_thread() is threading.main_thread()
            ):
                signal.signal(DUMP_SIGNAL, signal.SIG_IGN)
            faulthandler.register(DUMP_SIGNAL, self._undo.enter_context(self._stem.with_suffix(GIL_DUMP).open("a")))
            self._undo.callback(faulthandler.unregister, DUMP_SIGNAL)
            # Delivered to this thread, the signal would interrupt the call that the dump is meant to show.
            signal.pthread_sigmask(signal.SIG_BLOCK, [DUMP_SIGNAL])
            self._undo.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, [DUMP_SIGNAL])

    def _serve_requests(self) -> None:
        if self._can_dump and DUMP_SIGNAL:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [DUMP_SIGNAL])
        last_request_id = None
        while not self._closed.wait(_POLL_SECONDS):
            with suppress(OSError):
                os.utime(self._stem.with_suffix(HEARTBEAT))
                if (request_id := read_pickle(self._folder / REQUEST)) != last_request_id:
                    last_request_id = request_id
                    write_pickle(
                        self._stem.with_suffix(REPLY), (request_id, stacks_here(self._title, self._lead_thread))
                    )

    def _on_thread_exception(self, failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
            write_finding(self._folder, background_finding(failure.exc_value, failure.thread))
        self._previous_hook(failure)


def write_finding(folder: Path, finding: Finding) -> None:
    """Write a finding for the `StackCollector` to pick up, ignoring a failure to write."""
    with suppress(OSError):
        write_pickle(folder / f"{time.time_ns()}-{os.getpid()}{FINDING}", finding)


def write_pickle(path: Path, content: object) -> None:
    """Pickle `content` to a file atomically, for another process to read."""
    write_atomically(path, pickle.dumps(content), durable=False)


def read_pickle(path: Path) -> Any:
    """Unpickle a file that `write_pickle` wrote, or return None if it cannot be opened.

    Only the run's owner can write to the folder, so its pickles are trusted.
    """
    with suppress(OSError):
        return pickle.loads(path.read_bytes())
    return None
