"""The real `reins` command, in processes of its own."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from sb3_reins.core.runs.liveness import read_status

REINS = [sys.executable, "-P", "-m", "sb3_reins"]

# The child finds the tests' environments by their file.
TOYS = __file__.replace("terminal.py", "toy_envs.py")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def status_of(run):
    return read_status(run / "status.json")


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(*arguments, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    with subprocess.Popen([*REINS, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.Error):
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with suppress(psutil.Error):
                        each.kill()


@contextmanager
def training(run, *arguments):
    """Start `reins` in a process, and yield once the run has taken its first step."""
    with started("train", "--out", run, *arguments) as process:
        wait_for(lambda: process.poll() is not None or ((run / "status.json").exists() and status_of(run).steps))
        yield process
