"""The engine in a child process, which can crash or be killed while this one lives to say so."""

import codecs
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

import psutil

from ..runs.status import Finding, State, Status
from ..training.commands import Pause
from ..training.job import Job
from ..training.link import Answer, Link, Notice, Output
from .batch import Listener
from .claim import SUPERVISOR, TRAINER, claimed
from .supervisor import Supervisor
from .thread_host import Started

_SECONDS_FOR_LAST_WORDS = 2.0
_LAST_OUTPUT = 4000


def start_module(name: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """One of this package's modules, out of reach of the terminal's Ctrl-C and hang-up."""
    flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) | getattr(subprocess, "CREATE_NO_WINDOW", 0)
    command = [sys.executable, "-P", "-m", f"{__package__}.{name}"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, creationflags=flags, **streams)


def host_in_process(job: Job, link: Link, listener: Listener, on_started: Started) -> Status:
    with claimed(job.folder, SUPERVISOR):
        with claimed(job.folder, TRAINER):  # waits for an orphaned trainer to leave
            supervisor = Supervisor(job, link, listener)
        child = _Child(job, link)
        supervisor.force_stop = child.force_stop
        supervisor.start(child.pid)
        outcome = State.FAILED
        try:
            on_started(supervisor)
            outcome = child.wait()
        finally:
            child.end_tree()
            status = supervisor.finish(outcome)
    return status


class _Child:
    """Mirrors the child's end of the link in ours."""

    def __init__(self, job: Job, link: Link) -> None:
        self._link = link
        self._process = start_module("trainer_process", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.pid = self._process.pid
        self._watched = psutil.Process(self.pid)
        self._outcome: State | None = None
        self._forced = False
        self._last_output = ""
        self._threads = [
            threading.Thread(target=work, args=arguments, name="reins-relay", daemon=True)
            for work, arguments in ((self._pass_orders, (job,)), (self._take_reports, ()), (self._take_output, ()))
        ]
        for thread in self._threads:
            thread.start()

    def wait(self) -> State:
        code = self._process.wait()
        self.end_tree()
        self._link.send(Pause())  # wakes the thread that passes orders, which then finds the child gone
        for thread in self._threads:
            thread.join(_SECONDS_FOR_LAST_WORDS)
        if self._outcome:
            return self._outcome
        step = self._link.progress.steps
        if self._forced:
            message = "The run was ended by force. It can be resumed from its last checkpoint."
            self._link.emit(Finding("force-stopped", "warning", step, message))
            return State.STOPPED
        how = (
            f"was ended by {signal.Signals(-code).name}"
            if -code in set(signal.Signals)
            else f"exited with status {code}"
        )
        message = f"The trainer's process {how}. The run can be resumed from its last checkpoint."
        self._link.emit(Finding("crashed", "error", step, message, self._last_output))
        return State.FAILED

    def force_stop(self) -> None:
        self._forced = True
        self.end_tree()

    def end_tree(self) -> None:
        """Its descendants by parentage, and by process group those whose parent has gone."""
        tree = []
        with suppress(psutil.Error):  # psutil will not signal a process that has only inherited a number
            tree = [self._watched, *self._watched.children(recursive=True)]
        for process in tree:
            with suppress(psutil.Error):
                process.kill()
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def _pass_orders(self, job: Job) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as orders:
            message: object = sys.path, job
            while self._process.returncode is None:
                pickle.dump(message, orders)
                orders.flush()
                message = self._link.commands.get()

    def _take_reports(self) -> None:
        assert self._process.stdout is not None
        link = self._link
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process.stdout as reports:
            while not self._outcome:
                events, picture, progress, self._outcome = pickle.load(reports)
                if progress.total_steps:  # before that, the engine has not started
                    vars(link.progress).update(vars(progress))
                link.events.extend(events)
                if picture:
                    link.show(picture)
                if any(isinstance(event, Answer | Notice | Finding) for event in events):
                    link.urgent.set()

    def _take_output(self) -> None:
        assert self._process.stderr is not None
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with suppress(OSError), self._process.stderr as output:
            while data := os.read(output.fileno(), 65536):
                text = decoder.decode(data)
                self._last_output = (self._last_output + text)[-_LAST_OUTPUT:]
                self._link.emit(Output(text))
