"""The other end of the witnesses: asks them where their processes are, and collects what they have left."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..findings.finding import Finding
from . import stack_reporter
from .stacks import Stack, stacks_in_dump

_SILENCE_MEANS_FROZEN = 3.0
_PATIENCE = 4.5
_POLL_SECONDS = 0.05


class StackCollector:
    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="reins-", ignore_cleanup_errors=True)
        self.folder = Path(self._directory.name)
        self.cancelled = False

    def close(self) -> None:
        self._directory.cleanup()

    def findings(self) -> list[Finding]:
        found = []
        for path in sorted(self.folder.glob(f"*{stack_reporter.FINDING}")):
            found.append(stack_reporter.read(path))
            path.unlink(missing_ok=True)
        return [finding for finding in found if finding]

    def processes(self) -> list[psutil.Process]:
        alive = []
        for path in self.folder.glob(f"*{stack_reporter.PRESENT}"):
            with suppress(psutil.Error, OSError):
                process = psutil.Process(int(path.stem))
                # One that is younger than the file has only inherited the number.
                if process.status() != psutil.STATUS_ZOMBIE and process.create_time() < path.stat().st_mtime + 2:
                    alive.append(process)
        return alive

    def stacks(self) -> list[Stack]:
        """The trainer's first. It takes a few seconds only if a process cannot answer."""
        question = time.time_ns()
        waiting = self.processes()
        stacks = list[Stack]()
        with suppress(OSError):
            stack_reporter.leave(self.folder / stack_reporter.QUESTION, question)
        deadline = time.monotonic() + _PATIENCE
        while waiting and time.monotonic() < deadline and not self.cancelled:
            time.sleep(_POLL_SECONDS)
            for process in list(waiting):
                if (answer := self._answer_of(process, question)) is not None:
                    stacks += answer
                    waiting.remove(process)
        return sorted(stacks, key=lambda stack: (not stack.leads, not stack.title.startswith(stack_reporter.TRAINER)))

    def _answer_of(self, process: psutil.Process, question: int) -> list[Stack] | None:
        stem = self.folder / str(process.pid)
        if (answer := stack_reporter.read(stem.with_suffix(stack_reporter.ANSWER))) and answer[0] == question:
            return list(answer[1])
        with suppress(OSError, psutil.Error):
            if time.time() - stem.with_suffix(stack_reporter.PRESENT).stat().st_mtime < _SILENCE_MEANS_FROZEN:
                return None
            return self._dump(process, stem)
        return []

    def _dump(self, process: psutil.Process, stem: Path) -> list[Stack]:
        """Only while one call holds the GIL: a dump of running Python can crash it."""
        title, leader, can_dump = stack_reporter.read(stem.with_suffix(stack_reporter.PRESENT))
        if process.status() == psutil.STATUS_STOPPED:
            return [Stack(f"{title}, suspended by a signal", (), leads=True)]
        if not (can_dump and stack_reporter.DUMP_SIGNAL):
            return [Stack(f"{title}, in a native call that holds the GIL", (), leads=True)]
        dump = stem.with_suffix(stack_reporter.FROZEN)
        os.truncate(dump, 0)
        process.send_signal(stack_reporter.DUMP_SIGNAL)
        time.sleep(0.3)
        return stacks_in_dump(dump.read_text(errors="replace"), f"{title}, in a native call that holds the GIL", leader)
