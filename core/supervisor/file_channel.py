"""Pass commands between processes as files, in a folder that only the run's owner can enter.

Files work wherever the run folder can be reached, including on a network file system, and open no port.
"""

import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ..doctor.report import bug_report
from ..errors import BadInput, CommandFailed
from ..protocol.commands import Command, DumpStacks, ForceStop, Request, Stop
from ..protocol.link import Reply
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.read_whole_run import read_run
from ..runs.status import State, Status
from ..util.atomic import write_atomically
from ..util.error_log import logging_errors
from .queue_state import cancel

_POLL_SECONDS = 0.02
_SECONDS_TO_BE_READ = 1.0
"""How long a cancellation waits, so that a command given just before the user leaves a run still reaches it."""
_MAX_PARALLEL_STOPS = 64


def is_ours(path: Path) -> bool:
    """Return whether the current user owns the path. It is always true on Windows."""
    return not hasattr(os, "getuid") or path.stat().st_uid == os.getuid()


class CommandFiles:
    """Read command files and write reply files, for the supervisor."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.control
        self._request_ids: set[str] = set()
        shutil.rmtree(self._path, ignore_errors=True)  # commands for an earlier trainer
        self._path.mkdir(mode=0o700)

    def collect(self) -> list[Request]:
        """Read and delete the waiting command files, and return their requests, oldest first."""
        messages = []
        for file in sorted(self._path.glob("*.command")):
            with suppress(OSError):
                text = file.read_bytes() if is_ours(file) else b""
                file.unlink()
                self._request_ids.add(file.stem)
                try:
                    messages.append(Request(file.stem, Command.from_wire(json.loads(text))))
                except (ValueError, KeyError, TypeError, AttributeError):
                    self.reply(Reply(file.stem, "the command cannot be read", bad_input=True))
        return messages

    def expects(self, reply: Reply) -> bool:
        """Return whether the reply is to a command that came as a file."""
        return reply.request_id in self._request_ids

    def reply(self, reply: Reply) -> None:
        if self.expects(reply):
            self._request_ids.remove(reply.request_id)
            stored = asdict(reply)
            stored["ticket"] = stored.pop("request_id")  # its name in the file
            with logging_errors("A reply could not be written", OSError):
                _write_json(self._path / f"{reply.request_id}.answer", stored)


def send_command(
    folder: RunFolder,
    command: Command,
    while_waiting: Callable[[Status], None] = lambda _: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> str:
    """Send a command, wait until it has taken effect, and return the reply's text.

    Once `cancelled` is true, this withdraws the command if the run has not read it, and raises `CancelledError`.
    """
    if (state := read_status(folder.status).state).is_over:
        raise CommandFailed(f"{folder.name} is not running: its state is {state.value}")
    request_id = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
    command_file = folder.control / f"{request_id}.command"
    reply_file = folder.control / f"{request_id}.answer"
    sent = False
    earliest_cancel = time.monotonic() + _SECONDS_TO_BE_READ
    try:
        while True:
            status = read_status(folder.status)
            if status.state is State.QUEUED:
                if not (isinstance(command, Stop | ForceStop) and is_ours(folder.status)):
                    raise CommandFailed(
                        f"{folder.name} is waiting in a queue. Until it starts, its owner can only stop it"
                    )
                if cancel(folder):
                    return ""
            elif not sent and status.supervisor_pid:
                sent = _try_to_send(folder, command_file, command)
            if sent and reply_file.exists():
                stored = json.loads(reply_file.read_bytes())
                reply = Reply(stored.pop("ticket"), **stored)
                if reply.refusal:
                    raise (BadInput if reply.bad_input else CommandFailed)(reply.refusal)
                return reply.text
            if status.state.is_over:
                if isinstance(command, Stop | ForceStop) and status.state is not State.FAILED:
                    return ""
                raise CommandFailed(f"the run {status.state.value} before the command could take effect")
            if cancelled() and time.monotonic() > earliest_cancel:
                raise CancelledError
            while_waiting(status)
            time.sleep(_POLL_SECONDS)
    finally:
        for leftover in (command_file, reply_file):
            with suppress(OSError):
                leftover.unlink()


def stop_runs(folders: Sequence[RunFolder], cancelled: Callable[[], bool] = lambda: False) -> None:
    """Stop several runs and wait for them.

    Queued runs are cancelled first, or they would start in the place of those that end.
    """

    def stop(folder: RunFolder) -> None:
        with suppress(CommandFailed, BadInput):  # it has ended by itself
            send_command(folder, Stop(), cancelled=cancelled)

    started = [folder for folder in reversed(folders) if not cancel(folder)]
    with ThreadPoolExecutor(_MAX_PARALLEL_STOPS) as pool:
        pool.map(stop, started)


def bug_report_for(folder: RunFolder, cancelled: Callable[[], bool] = lambda: False) -> str:
    """Return a bug report on a run, with the stacks of its threads if it is alive."""
    stack = ""
    with suppress(CommandFailed):
        stack = send_command(folder, DumpStacks(), cancelled=cancelled)
    return bug_report(read_run(folder), stack)


def _try_to_send(folder: RunFolder, command_file: Path, command: Command) -> bool:
    try:
        if not is_ours(folder.control):
            raise PermissionError
        _write_json(command_file, command.to_wire())
    except PermissionError:
        raise CommandFailed(f"only the owner of {folder.name} can send it commands") from None
    except FileNotFoundError:
        return False  # the supervisor has not created the control folder yet
    except OSError as error:
        raise CommandFailed(f"cannot write to {folder.control}: {error.strerror}") from None
    return True


def _write_json(path: Path, content: dict[str, object]) -> None:
    write_atomically(path, json.dumps(content).encode(), durable=False)
