"""Pass commands between processes as files, in a folder that only the run's owner can enter.

Files work wherever the run folder can be reached, including on a network file system, and open no port.
"""

import json
import os
import shutil
import socket
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from ..doctor.report import bug_report
from ..errors import BadInput, CommandFailed
from ..findings import catalogue
from ..process.process_tree import kill_tree
from ..protocol.commands import Command, DumpStacks, ForceStop, Request, Stop
from ..protocol.link import Reply
from ..runs.folder import RunFolder
from ..runs.liveness import FRESH_SECONDS, has_been_moved, read_status
from ..runs.read_whole_run import read_run
from ..runs.status import Phase, State, Status, force_stop_warning, write_status
from ..util.atomic import write_atomically
from ..util.error_log import logging_errors
from .queue_state import cancel

_POLL_SECONDS = 0.02
_SECONDS_TO_BE_READ = 1.0
"""How long a cancellation waits, so that a command given just before the user leaves a run still reaches it."""
_MAX_PARALLEL_STOPS = 64
_SECONDS_SILENT_HERE = 5.0
_SECONDS_SILENT_ELSEWHERE = 75.0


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

    Once `cancelled` is true, this withdraws the command if the run has not read it, and raises `CancelledError`. It
    gives up on a run that writes no heartbeat, except that a force stop then kills its processes from here.
    """
    if (state := read_status(folder.status).state).is_over:
        raise CommandFailed(f"{folder.name} is not running: its state is {state.value}")
    request_id = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
    command_file = folder.control / f"{request_id}.command"
    reply_file = folder.control / f"{request_id}.answer"
    sent = False
    earliest_cancel = time.monotonic() + _SECONDS_TO_BE_READ
    heartbeat = 0.0
    heard_at = time.monotonic()
    try:
        while True:
            status = read_status(folder.status)
            if status.heartbeat != heartbeat:
                heartbeat = status.heartbeat
                heard_at = time.monotonic()
            if _is_unreachable(status, folder, time.monotonic() - heard_at):
                return _act_without_supervisor(folder, status, command)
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
    """Stop several runs and wait for them. Raise `CommandFailed` for those that cannot be reached.

    Queued runs are cancelled first, or they would start in the place of those that end.
    """

    def stop(folder: RunFolder) -> str:
        with suppress(BadInput, CancelledError):  # it has been removed
            try:
                send_command(folder, Stop(), cancelled=cancelled)
            except CommandFailed as problem:
                return "" if read_status(folder.status).state.is_over else str(problem)
        return ""

    started = [folder for folder in reversed(folders) if not cancel(folder)]
    with ThreadPoolExecutor(_MAX_PARALLEL_STOPS) as pool:
        if problems := list(filter(None, pool.map(stop, started))):
            raise CommandFailed("\n".join(problems))


def bug_report_for(folder: RunFolder, cancelled: Callable[[], bool] = lambda: False) -> str:
    """Return a bug report on a run, with the stacks of its threads if it is alive."""
    stack = ""
    with suppress(CommandFailed):
        stack = send_command(folder, DumpStacks(), cancelled=cancelled)
    return bug_report(read_run(folder), stack)


def _is_unreachable(status: Status, folder: RunFolder, silent_seconds: float) -> bool:
    # A network file system may show a change a minute late.
    limit = _SECONDS_SILENT_HERE if status.host == socket.gethostname() else _SECONDS_SILENT_ELSEWHERE
    is_live = not status.state.is_over and status.state is not State.QUEUED
    return is_live and (has_been_moved(status, folder.path) or (bool(status.stale) and silent_seconds > limit))


def _act_without_supervisor(folder: RunFolder, status: Status, command: Command) -> str:
    """Carry out a force stop of a run that reads no commands, if it is this user's on this machine. Refuse all else."""
    # A trainer without a process of its own may be a thread of somebody's window.
    can_kill = status.host == socket.gethostname() and status.has_own_process and is_ours(folder.status)
    if not (isinstance(command, ForceStop) and can_kill):
        last_resort = ". To end it without saving, use `kill`" if can_kill else ""
        raise CommandFailed(f"{folder.name} does not answer: {status.stale}{last_resort}")
    if status.is_guest and not command.confirmed:
        raise CommandFailed(force_stop_warning(status) + " To do that, add --yes")
    with suppress(psutil.Error):
        psutil.Process(status.supervisor_pid).kill()  # `read_status` has just checked that this is the supervisor
    with suppress(psutil.Error):
        trainer = psutil.Process(status.pid)
        if trainer.create_time() < status.heartbeat + FRESH_SECONDS:  # or else its id has been reused
            (psutil.Process.kill if status.is_guest else kill_tree)(trainer)
    finding = catalogue.force_stopped(status.steps, was_saved=False)
    ended = replace(status, state=State.STOPPED, phase=Phase.ENDED, stale="", findings=(*status.findings, finding))
    with suppress(OSError):  # a read-only folder then reads as crashed
        write_status(folder.status, ended)
    return finding.message


def _try_to_send(folder: RunFolder, command_file: Path, command: Command) -> bool:
    try:
        if not is_ours(folder.control):
            raise CommandFailed(f"only the owner of {folder.name} can send it commands")
        _write_json(command_file, command.to_wire())
    except FileNotFoundError:
        return False  # the supervisor has not created the control folder yet
    except OSError as error:
        problem = f"commands travel through {folder.control}, which cannot be written: {error.strerror}"
        raise CommandFailed(problem) from None
    return True


def _write_json(path: Path, content: dict[str, object]) -> None:
    write_atomically(path, json.dumps(content).encode(), durable=False)
