"""Run the engine in a child process, so that this process survives to report a crash or a kill."""

import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, TextIO

from ..doctor import stack_dump_thread
from ..doctor.error_findings import crash_finding, was_killed
from ..errors import BadInput
from ..process.capture_output import CRASH_OUTPUT_CHARACTERS, read_text
from ..process.link_over_pipes import SupervisorEnd
from ..process.pipes import SECONDS_TO_DRAIN_PIPES
from ..process.process_tree import ProcessTree
from ..process.spawn import spawn
from ..process.terminal import copy_size, output_streams, without_control_sequences
from ..protocol.job import Job
from ..protocol.link import Link, Output
from ..protocol.run_update import Listener
from ..runs.lock import SUPERVISOR, TRAINER, run_lock
from ..runs.status import State, Status
from ..supervisor.supervisor import Supervisor
from .thread import Started


class ProcessHost:
    """Train a job in a child process and supervise it from this one.

    With `in_terminal`, a user's script reads the terminal's input, and its output reaches the terminal unchanged.
    """

    def __init__(self, job: Job, link: Link, *, in_terminal: bool = False) -> None:
        self._job = job
        self._link = link
        self._passes_through = in_terminal and bool(job.config.script)
        # On Windows, a file or pipe that the output is redirected to expects the system's code page.
        self._encoding = (self._passes_through and getattr(sys.stdout, "encoding", None)) or "utf-8"
        self._last_output = ""
        self.exit_code = 0

    def run(self, listener: Listener, on_started: Started, amend: Callable[[State], State] = State) -> Status:
        """Train until the run ends, and return its final status.

        `amend` may replace the final state that the trainer reported.
        """
        with run_lock(self._job.folder, SUPERVISOR):
            with run_lock(self._job.folder, TRAINER):  # waits for an orphaned trainer to exit
                supervisor = Supervisor(self._job, self._link, listener)
            outcome = State.FAILED
            try:
                outcome = self._train(supervisor, on_started)
            except BadInput as error:
                self._link.report(error)
            finally:
                status = supervisor.finish(amend(outcome))
        return status

    def _train(self, supervisor: Supervisor, on_started: Started) -> State:
        job = self._job
        link = self._link
        start = partial(spawn, "sb3_reins.core.hosts.trainer_main:main", job.config, self._encoding)
        terminals: list[tuple[IO[bytes], TextIO]] = []
        if self._passes_through:
            with output_streams() as (streams, terminals):
                process, pipes = start(stdin=None, **streams)
        else:
            process, pipes = start(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        kill = ProcessTree(process.pid).kill
        try:
            pipes.send((job, replace(link.progress), supervisor.diagnostics_dir))
            supervisor_end = SupervisorEnd(pipes, link, kill)
            outputs = [(process.stdout, sys.stdout), (process.stderr, sys.stderr), *terminals]
            readers = [
                threading.Thread(target=self._read_output, args=each, name="reins-output", daemon=True)
                for each in outputs
                if each[0]
            ]
            for reader in readers:
                reader.start()
            supervisor.start(process.pid, supervisor_end)
            on_started(supervisor)
            self.exit_code = _wait_for(process)
        except BaseException:
            kill()
            raise
        if not job.config.script or was_killed(self.exit_code):  # a script may mean to leave processes running
            kill()
        for reader in readers:
            reader.join(SECONDS_TO_DRAIN_PIPES)
        dump = supervisor.diagnostics_dir / f"{process.pid}{stack_dump_thread.CRASH}"
        return supervisor_end.outcome(
            lambda: crash_finding(
                stack_dump_thread.TRAINER, self.exit_code, dump, link.progress.steps, self._last_output
            )
        )

    def _read_output(self, stream: IO[bytes], terminal: TextIO) -> None:
        echo = terminal if self._passes_through else None
        for text in map(without_control_sequences, read_text(stream, echo, self._encoding)):
            if self._passes_through:
                copy_size(terminal, stream)  # the user may have resized the window
            self._last_output = (self._last_output + text)[-CRASH_OUTPUT_CHARACTERS:]
            self._link.emit(Output(text))


def _wait_for(process: "subprocess.Popen[bytes]") -> int:
    """Wait for a process and return its exit code.

    It polls so that signal handlers run. An endless wait is not interrupted by Ctrl-C on Windows, nor anywhere by a
    signal that reaches another thread.
    """
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(0.2)
