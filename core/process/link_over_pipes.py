"""Keep the trainer's `Link` and the supervisor's in step when the two are in different processes."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from ..findings import catalogue
from ..findings.finding import Finding
from ..protocol.commands import Disconnect, EmergencySave, InterruptScript
from ..protocol.link import Link, Notice, Reply, Scalars
from ..runs.metrics import EPISODE_REWARD
from ..runs.status import Phase, State
from .pipes import SECONDS_TO_DRAIN_PIPES, Pipes
from .signals import interrupt_main_thread

_SAVE_ID = "emergency save"
"""The request id of the reply to `EmergencySave`."""

_REPORT_SECONDS = 0.05

_EMERGENCY_SAVE_TIMEOUT = 4.0
_SECONDS_TO_FINISH_SAVING = 120.0


class TrainerEnd:
    """Pass commands from the pipes to the trainer's link, and report its events, frames and progress back.

    `on_orphaned` is called if the supervisor goes away first.
    """

    def __init__(self, pipes: Pipes, link: Link, on_orphaned: Callable[[], None]) -> None:
        self._pipes = pipes
        self._link = link
        self._on_orphaned = on_orphaned
        self._closing = False
        self.listener = threading.Thread(target=self._receive_commands, name="reins-commands", daemon=True)
        self._reporter = threading.Thread(target=self._report, name="reins-reports", daemon=True)
        self.listener.start()
        self._reporter.start()

    def close(self) -> None:
        """Send a last report, marked as the last, and close the outgoing pipe."""
        self._closing = True
        self._link.urgent.set()
        self._reporter.join()
        self._pipes.close_writing()

    def _receive_commands(self) -> None:
        while (message := self._pipes.receive()) is not None:
            if isinstance(message, EmergencySave):
                self._link.emit(Reply(_SAVE_ID, "" if self._link.emergency_save() else "out of reach"), urgent=True)
            elif isinstance(message, InterruptScript):
                interrupt_main_thread()
            else:
                self._link.send(message)
        if not self._closing:
            self._on_orphaned()

    def _report(self) -> None:
        link = self._link
        while True:
            link.urgent.clear()
            is_last = self._closing
            events = [link.events.popleft() for _ in range(len(link.events))]
            frame = link.frames.pop() if link.frames else None
            self._pipes.send((events, frame, replace(link.progress), is_last))
            if is_last:
                return
            link.urgent.wait(_REPORT_SECONDS)


class SupervisorEnd:
    """Pass commands from the supervisor's link to the trainer's process, and apply its reports to the link.

    `kill` ends the trainer's processes.
    """

    def __init__(self, pipes: Pipes, link: Link, kill: Callable[[], None]) -> None:
        self._pipes = pipes
        self._link = link
        self._kill = kill
        self._save_reply: Reply | None = None
        self._over = False
        self._forced = self._given_up = False
        self._got_last_report = False
        self._sender = threading.Thread(target=self._send_commands, name="reins-commands", daemon=True)
        self.receiver = threading.Thread(target=self._receive_reports, name="reins-reports", daemon=True)
        self._sender.start()
        self.receiver.start()

    def force_stop(self) -> None:
        """Ask for an emergency save and then kill the trainer, without blocking the caller."""
        if not self._forced:
            self._forced = True
            threading.Thread(target=self._save_and_kill, name="reins-force-stop", daemon=True).start()

    def give_up(self) -> None:
        """Kill a trainer that cannot exit, but keep the outcome that it has reported."""
        self._given_up = True
        self._kill()

    def outcome(self, crash: Callable[[], Finding]) -> State:
        """Return the run's final state once the trainer has exited.

        If it did not end cleanly and was not force-stopped, the finding that `crash` builds is emitted.
        """
        self.receiver.join(SECONDS_TO_DRAIN_PIPES)
        self._over = True
        self._link.send(Disconnect())
        self._sender.join(SECONDS_TO_DRAIN_PIPES)
        progress = self._link.progress
        if progress.outcome and (self._got_last_report or self._given_up or progress.phase is Phase.CLOSING):
            return progress.outcome
        if not self._forced:
            self._link.emit(crash())
            return State.FAILED
        was_saved = bool(self._save_reply and not self._save_reply.refusal)
        self._link.emit(catalogue.force_stopped(progress.steps, was_saved=was_saved))
        return State.STOPPED

    def _save_and_kill(self) -> None:
        self._link.send(EmergencySave())
        start = time.monotonic()
        while not (self._save_reply or self._over):
            is_saving = self._link.progress.phase is Phase.SAVING
            if time.monotonic() - start > (_SECONDS_TO_FINISH_SAVING if is_saving else _EMERGENCY_SAVE_TIMEOUT):
                break
            time.sleep(0.02)
        if not self._over:
            self._kill()

    def _send_commands(self) -> None:
        while not isinstance(message := self._link.commands.get(), Disconnect):
            self._pipes.send(message)
        self._pipes.close_writing()

    def _receive_reports(self) -> None:
        link = self._link
        while report := self._pipes.receive():
            events, frame, progress, self._got_last_report = report
            vars(link.progress).update(vars(progress))
            link.events.extend(each for each in events if getattr(each, "request_id", "") != _SAVE_ID)
            self._save_reply = next(
                (each for each in events if getattr(each, "request_id", "") == _SAVE_ID), self._save_reply
            )
            if frame:
                link.show(frame)
            if any(map(_is_urgent, events)):
                link.urgent.set()
            if self._got_last_report:
                self._pipes.close_reading()
                return


def _is_urgent(event: object) -> bool:
    """Return whether an event should reach clients at once.

    An episode's reward should, because it has already been delayed by the trainer's report interval.
    """
    return EPISODE_REWARD in event.values if isinstance(event, Scalars) else isinstance(event, Reply | Notice | Finding)
