"""Log Reins' own errors to `reins.log`, using only the standard library so that every process can do so."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ..version import __version__

LOG = logging.getLogger("sb3_reins")
LOG.propagate = False  # in a user's process, the root logger belongs to their script

_MAX_LOG_BYTES = 2_000_000
_FORMAT = logging.Formatter(f"\n%(asctime)s  Reins {__version__} on {sys.platform}, process %(process)d: %(message)s")


class _PrivateFileHandler(RotatingFileHandler):
    """Create the log for its owner alone, since it also takes the output of a window that has no terminal."""

    def _open(self) -> TextIOWrapper:
        return open(self.baseFilename, "a", encoding="utf-8", errors="replace", opener=partial(os.open, mode=0o600))


class _SharedFileHandler(logging.Handler):
    """Open the log file for each record, since several processes write to it and any of them may rotate it."""

    def __init__(self, find_path: Callable[[], Path]) -> None:
        super().__init__()
        self._find_path = find_path

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            path = self._find_path()
            path.parent.mkdir(parents=True, exist_ok=True)
            file = _PrivateFileHandler(path, maxBytes=_MAX_LOG_BYTES, backupCount=1)
            with closing(file):
                file.setFormatter(_FORMAT)
                file.emit(record)


def start_error_log(find_path: Callable[[], Path]) -> None:
    """Send `LOG` to the file, and with it any exception that ends one of Reins' threads."""
    LOG.handlers = [_SharedFileHandler(find_path)]
    _hook_threads()


@contextmanager
def logging_errors(what_failed: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Suppress these exceptions as `contextlib.suppress` does, but log them."""
    try:
        yield
    except kinds:
        LOG.exception(what_failed)


@cache
def _hook_threads() -> None:
    previous_hook = threading.excepthook

    def hook(failure: threading.ExceptHookArgs) -> None:
        if failure.thread and failure.thread.name.startswith("reins-"):
            LOG.error("The thread %s has died", failure.thread.name, exc_info=failure.exc_value)
        previous_hook(failure)

    threading.excepthook = hook
