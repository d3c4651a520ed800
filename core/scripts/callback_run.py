"""A run inside someone else's process, from the start of one `learn()` to its end."""

import atexit
import os
import shlex
import subprocess
import sys
import threading
import traceback
from contextlib import ExitStack, closing
from dataclasses import replace
from types import FrameType
from typing import Any

from ..doctor import stack_reporter
from ..process.remote_link import TrainerEnd
from ..process.spawn import SUPERVISOR_MAIN, ask_to_start, spawn
from ..protocol.commands import Resume
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.lock import TRAINER, run_lock
from ..util.error_log import start_error_log
from ..util.home import error_log_file
from .script_run import ScriptRun

_LOOK_SECONDS = 0.2
_SECONDS_TO_FINISH = 30


class CallbackRun:
    """`frame` is that of `learn()`: once it has gone, so has the call, however it ended."""

    def __init__(self, job: Job, model: Any, total: int, frame: FrameType) -> None:
        self._cleanup = ExitStack()
        self._link = Link()
        self._over = threading.Event()
        self._ending = threading.RLock()
        self.was_stopped = False
        start_error_log(error_log_file)
        with ExitStack() as cleanup:
            cleanup.enter_context(run_lock(job.folder, TRAINER))
            supervisor, pipes = spawn(SUPERVISOR_MAIN, None, stdout=subprocess.DEVNULL)
            cleanup.callback(supervisor.wait, _SECONDS_TO_FINISH)
            cleanup.callback(pipes.hang_up)
            job = replace(job, command=shlex.join([sys.executable, *sys.argv]))
            self._link.progress, diagnostics_dir = ask_to_start(pipes, job, os.getpid())
            cleanup.callback(TrainerEnd(pipes, self._link, lambda: self._link.send(Resume())).close)
            cleanup.enter_context(
                closing(stack_reporter.StackReporter(diagnostics_dir, stack_reporter.TRAINER, native=True))
            )
            self._script_run = ScriptRun(job, self._link, diagnostics_dir)
            self._cleanup = cleanup.pop_all()
        try:
            self._script_run.learn_starts(model, total)
        except BaseException as error:
            self.end(error)
            raise
        assert self._script_run.engine is not None
        self._script_run.engine.on_failure = self.end
        self._lookout = threading.Thread(
            target=self._look_out, args=(frame, threading.get_ident()), name="reins-lookout", daemon=True
        )
        self._lookout.start()
        atexit.register(self._interrupted)

    def end(self, error: BaseException | None = None) -> None:
        with self._ending:
            if self._over.is_set():
                return
            self._over.set()
            atexit.unregister(self._interrupted)
            with self._cleanup:
                try:
                    if not error:
                        self._script_run.learn_ended(must_save=True)
                finally:
                    self.was_stopped = self._script_run.is_stopped
                    self._script_run.finish(error)

    def _interrupted(self) -> None:
        self.end(KeyboardInterrupt())

    def _look_out(self, frame: FrameType, thread: int) -> None:
        """For an error that has passed none of the hooks on its way out."""
        while not self._over.wait(_LOOK_SECONDS):
            top = sys._current_frames().get(thread)
            if top is None or all(each is not frame for each, _ in traceback.walk_stack(top)):
                self._interrupted()
