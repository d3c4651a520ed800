"""Kill a process together with everything that it has started."""

import ctypes
import os
import signal
import struct
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psutil

from ..util.error_log import LOG

_PROCESS_SET_QUOTA_AND_TERMINATE = 0x0101
_EXTENDED_LIMIT_INFORMATION = 9
_BREAKAWAY_OK = struct.pack("16xI124x", 0x0800)  # or a user's `CREATE_BREAKAWAY_FROM_JOB` would fail


class ProcessTree:
    """Keep track of a new child and its descendants, including those whose parent has exited.

    On Windows they belong to a Job Object, so create this before the child runs any code of the user's. The job does
    not end when this process does: a trainer saves its model first. Elsewhere they share the child's process group.
    """

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)
        self._terminate_job: Callable[[], object] = lambda: None
        if sys.platform == "win32":
            kernel = ctypes.WinDLL("kernel32", use_last_error=True)
            kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
            job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
            weakref.finalize(self, kernel.CloseHandle, job)
            kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, _BREAKAWAY_OK, len(_BREAKAWAY_OK))
            process = ctypes.c_void_p(kernel.OpenProcess(_PROCESS_SET_QUOTA_AND_TERMINATE, False, pid))
            if not kernel.AssignProcessToJobObject(job, process):
                LOG.warning("Process %d is in no Job Object: %s", pid, ctypes.WinError(ctypes.get_last_error()))
            kernel.CloseHandle(process)
            self._terminate_job = partial(kernel.TerminateJobObject, job, signal.SIGTERM)

    def kill(self) -> None:
        kill_tree(self._root)
        self._terminate_job()


def kill_tree(root: psutil.Process) -> None:
    """Kill a process and its descendants, including those in its process group whose parent has exited."""
    tree = []
    with suppress(psutil.Error):  # psutil will not signal another process that has reused the pid
        tree = [root, *root.children(recursive=True)]
    for process in tree:
        with suppress(psutil.Error):
            process.kill()
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(root.pid, signal.SIGKILL)
