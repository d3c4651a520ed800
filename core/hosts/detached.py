"""A supervisor in a process of its own, which outlives the window that started it."""

import os
import pickle
import subprocess
import sys

from ..errors import BadInput
from ..training.commands import Stop
from ..training.job import Job
from ..training.link import Link
from .process_host import host_in_process, start_module
from .signals import on_stop_signals

_READY = "ready"
_children: list["subprocess.Popen[bytes]"] = []


def start_detached(job: Job) -> None:
    """Returns once the run can be followed."""
    _children[:] = [child for child in _children if child.poll() is None]  # polling reaps those that have ended
    child = start_module("detached", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    _children.append(child)
    assert child.stdin is not None
    assert child.stdout is not None
    with child.stdin, child.stdout:
        pickle.dump((sys.path, job), child.stdin)
        child.stdin.flush()
        said = child.stdout.read().decode(errors="replace").strip()
    if not said.endswith(_READY):
        raise BadInput(said or "the run's process ended before it had started")


def main() -> None:
    sys.path[:], job = pickle.load(sys.stdin.buffer)
    link = Link()

    def let_go(_supervisor: object) -> None:
        print(_READY, flush=True)
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    try:
        with on_stop_signals(lambda: link.send(Stop())):
            host_in_process(job, link, lambda _batch: None, let_go)
    except BadInput as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
