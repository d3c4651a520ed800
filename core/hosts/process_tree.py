"""Ends a process that Reins has started, with all that it has started in turn."""

import os
import signal
from contextlib import suppress

import psutil


def end_tree(root: psutil.Process) -> None:
    """Its descendants by parentage, and by process group those whose parent has gone."""
    tree = []
    with suppress(psutil.Error):  # psutil will not signal a process that has only inherited a number
        tree = [root, *root.children(recursive=True)]
    for process in tree:
        with suppress(psutil.Error):
            process.kill()
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(root.pid, signal.SIGKILL)
