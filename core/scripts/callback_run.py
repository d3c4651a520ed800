"""Run one `learn()` call of the user's own process under a supervisor, for `ReinsCallback`."""

import atexit
import inspect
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

from ..doctor import stack_dump_thread
from ..doctor.error_boundary import Part
from ..envs.user_code import forget_sources
from ..process.link_over_pipes import TrainerEnd
from ..process.spawn import SUPERVISOR_MAIN, ask_to_start, spawn
from ..protocol.commands import Resume
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.lock import TRAINER, run_lock
from ..util.ast_race import retry_interrupted_parses
from ..util.data_folder import error_log_file
from ..util.error_log import start_error_log
from .combine_learn_calls import ScriptRun

_POLL_SECONDS = 0.2
_SECONDS_TO_FINISH = 30


class CallbackRun:
    """Start a supervisor's process and attach the engine to a model, for one call of `learn()`.

    `frame` is the stack frame of that call. Once it has left the stack the call is over, however it ended.
    """

    def __init__(self, job: Job, model: Any, total: float, frame: FrameType) -> None:
        self._cleanup = ExitStack()
        self._link = Link()
        self._over = threading.Event()
        self._ending = threading.RLock()
        self.was_stopped = False
        start_error_log(error_log_file)
        retry_interrupted_parses()
        if not job.continues_at:
            forget_sources()
        with ExitStack() as cleanup:
            cleanup.enter_context(run_lock(job.folder, TRAINER))
            supervisor, pipes = spawn(SUPERVISOR_MAIN, None, stdout=subprocess.DEVNULL)
            cleanup.callback(supervisor.wait, _SECONDS_TO_FINISH)
            cleanup.callback(pipes.close_writing)
            job = replace(job, command=shlex.join([sys.executable, *sys.argv]))
            self._link.progress, diagnostics_dir = ask_to_start(pipes, job, os.getpid())
            cleanup.callback(TrainerEnd(pipes, self._link, lambda: self._link.send(Resume())).close)
            cleanup.enter_context(
                closing(stack_dump_thread.StackReporter(diagnostics_dir, stack_dump_thread.TRAINER, native=True))
            )
            self._script_run = ScriptRun(job, self._link, diagnostics_dir)
            self._cleanup = cleanup.pop_all()
        try:
            self._script_run.learn_starts(model, total, frame.f_locals.get("callback"))
        except BaseException as error:
            self.end(error)
            raise
        if self._script_run.engine:
            self._script_run.engine.on_failure = self.end
        self._watcher = threading.Thread(
            target=self._watch_learn_frame, args=(frame, threading.get_ident()), name="reins-lookout", daemon=True
        )
        self._watcher.start()
        atexit.register(self._interrupted)

    def end(self, error: BaseException | None = None) -> None:
        """Finish the run and wait for the supervisor to exit. Only the first call has an effect."""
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
                    self._link.boundary.retry(Part.SCRIPT, self._script_run.finish, error)

    def _interrupted(self) -> None:
        self.end(KeyboardInterrupt())

    def _watch_learn_frame(self, frame: FrameType, thread: int) -> None:
        """End the run if `learn()` is left by an exception that none of the hooks has seen.

        SB3 calls no `on_training_end` in that case.
        """
        while not self._over.wait(_POLL_SECONDS):
            if has_returned(frame, sys._current_frames().get(thread)):
                self._interrupted()


def has_returned(frame: FrameType, top: FrameType | None) -> bool:
    """Return whether `frame` is surely no longer on the stack of another thread, whose top frame was `top`."""
    stack = [each for each, _ in traceback.walk_stack(top)] if top else []
    # That thread runs on meanwhile, and a generator that has yielded has lost its link to its caller.
    is_cut_short = bool(stack and stack[-1].f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE))
    return frame not in stack and not is_cut_short
