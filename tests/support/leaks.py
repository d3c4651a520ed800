"""Find the threads and processes that a test has left running."""

import sys
import threading
from contextlib import suppress

import psutil


def running_threads():
    """Return every thread that runs Python code, including QThreads, which `threading` does not list."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    idents = sys._current_frames().keys() - {threading.main_thread().ident}
    return {(ident, names.get(ident, "a Qt thread")) for ident in idents}


def running_processes():
    found = set()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if child.status() != psutil.STATUS_ZOMBIE:
                found.add((child.pid, " ".join(child.cmdline())))
    return found
