"""A supervisor in a process of its own, which outlives the window that started it."""

import subprocess

from ..errors import BadInput
from ..process.pipes import Pipes
from ..process.signals import on_stop_signals
from ..process.spawn import launch
from ..protocol.commands import Stop
from ..protocol.job import Job
from ..protocol.link import Link
from .process import ProcessHost

_children: list["subprocess.Popen[bytes]"] = []


def start_detached(job: Job) -> None:
    """Returns once the run can be followed."""
    launch_detached("hosts.detached", job)


def launch_detached(module: str, task: object) -> None:
    """The module answers with what went wrong, or with no text."""
    _children[:] = [child for child in _children if child.poll() is None]  # polling reaps those that have ended
    child, pipes = launch(module, None, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _children.append(child)
    pipes.send(task)
    pipes.hang_up()
    problem = pipes.receive()
    pipes.stop_listening()
    if problem != "":
        raise BadInput(problem or "the process ended before it had started")


def main() -> None:
    pipes, link = Pipes.inherited(), Link()
    job = pipes.receive()
    try:
        with on_stop_signals(lambda: link.send(Stop())):
            ProcessHost(job, link).run(lambda _batch: None, lambda _supervisor: pipes.send(""))
        pipes.send("")  # it has failed before it could be followed, and its status says why
    except BadInput as error:
        pipes.send(str(error))
