"""Collect stacks and findings from the `StackReporter` in each of a run's processes."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..findings.finding import Finding
from . import stack_dump_thread
from .stacks import Stack, stacks_in_dump

_HEARTBEAT_TIMEOUT = 3.0
_REPLY_TIMEOUT = 4.5
_POLL_SECONDS = 0.05


class StackCollector:
    """Own the temporary folder that the stack reporters write to, and request their stacks through it."""

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="reins-", ignore_cleanup_errors=True)
        self.folder = Path(self._directory.name)
        self.cancelled = False

    def close(self) -> None:
        self._directory.cleanup()

    def findings(self) -> list[Finding]:
        """Return the findings that the processes have written since the last call, and delete their files."""
        found = []
        for path in sorted(self.folder.glob(f"*{stack_dump_thread.FINDING}")):
            found.append(stack_dump_thread.read_pickle(path))
            path.unlink(missing_ok=True)
        return [finding for finding in found if finding]

    def processes(self) -> list[psutil.Process]:
        """Return the live processes that have started a stack reporter."""
        alive = []
        for path in self.folder.glob(f"*{stack_dump_thread.HEARTBEAT}"):
            with suppress(psutil.Error, OSError):
                process = psutil.Process(int(path.stem))
                # A process that is younger than the file has only reused the process id.
                if process.status() != psutil.STATUS_ZOMBIE and process.create_time() < path.stat().st_mtime + 2:
                    alive.append(process)
        return alive

    def stacks(self) -> list[Stack]:
        """Request every process's stacks and return them, the trainer's first.

        It takes a few seconds only if a process cannot reply.
        """
        request_id = time.time_ns()
        waiting = self.processes()
        stacks = list[Stack]()
        with suppress(OSError):
            stack_dump_thread.write_pickle(self.folder / stack_dump_thread.REQUEST, request_id)
        deadline = time.monotonic() + _REPLY_TIMEOUT
        while waiting and time.monotonic() < deadline and not self.cancelled:
            time.sleep(_POLL_SECONDS)
            for process in list(waiting):
                if (reply := self._reply_of(process, request_id)) is not None:
                    stacks += reply
                    waiting.remove(process)
        return sorted(
            stacks, key=lambda stack: (not stack.leads, not stack.title.startswith(stack_dump_thread.TRAINER))
        )

    def _reply_of(self, process: psutil.Process, request_id: int) -> list[Stack] | None:
        """Return a process's stacks, or None while its reporter may still reply."""
        stem = self.folder / str(process.pid)
        if (reply := stack_dump_thread.read_pickle(stem.with_suffix(stack_dump_thread.REPLY))) and reply[
            0
        ] == request_id:
            return list(reply[1])
        with suppress(OSError, psutil.Error):
            if time.time() - stem.with_suffix(stack_dump_thread.HEARTBEAT).stat().st_mtime < _HEARTBEAT_TIMEOUT:
                return None
            return self._dump(process, stem)
        return []

    def _dump(self, process: psutil.Process, stem: Path) -> list[Stack]:
        """Signal a process whose heartbeat has stopped, so that `faulthandler` dumps its stacks.

        Do this only while one call holds the GIL: dumping a process that is running Python code can crash it.
        """
        title, lead_thread, can_dump = stack_dump_thread.read_pickle(stem.with_suffix(stack_dump_thread.HEARTBEAT))
        if process.status() == psutil.STATUS_STOPPED:
            return [Stack(f"{title}, suspended by a signal", (), leads=True)]
        if not (can_dump and stack_dump_thread.DUMP_SIGNAL):
            return [Stack(f"{title}, in a native call that holds the GIL", (), leads=True)]
        dump = stem.with_suffix(stack_dump_thread.GIL_DUMP)
        os.truncate(dump, 0)
        process.send_signal(stack_dump_thread.DUMP_SIGNAL)
        time.sleep(0.3)
        return stacks_in_dump(
            dump.read_text(errors="replace"), f"{title}, in a native call that holds the GIL", lead_thread
        )
