"""The trainer's side of its pipes: it keeps the supervisor's end of the link the same as its own."""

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

RESCUED = "rescued"

_REPORT_SECONDS = 0.05

_SECONDS_TO_RESCUE = 4.0
_SECONDS_TO_FINISH_SAVING = 120.0


class TrainerEnd:
    """`on_orphaned` is called if the supervisor goes first."""

    def __init__(self, pipes: Pipes, link: Link, on_orphaned: Callable[[], None]) -> None:
        self._pipes = pipes
        self._link = link
        self._on_orphaned = on_orphaned
        self._closing = False
        self.listener = threading.Thread(target=self._take_commands, name="reins-orders", daemon=True)
        self._reporter = threading.Thread(target=self._report, name="reins-reports", daemon=True)
        self.listener.start()
        self._reporter.start()

    def close(self) -> None:
        """The last report says that it is the last."""
        self._closing = True
        self._link.urgent.set()
        self._reporter.join()
        self._pipes.hang_up()

    def _take_commands(self) -> None:
        while (message := self._pipes.receive()) is not None:
            if isinstance(message, EmergencySave):
                self._link.emit(Reply(RESCUED, "" if self._link.rescue() else "out of reach"), urgent=True)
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
    """`kill` ends the trainer's processes."""

    def __init__(self, pipes: Pipes, link: Link, kill: Callable[[], None]) -> None:
        self._pipes = pipes
        self._link = link
        self._kill = kill
        self._rescue: Reply | None = None
        self._over = False
        self._forced = self._given_up = False
        self.said_goodbye = False
        self._sender = threading.Thread(target=self._pass_commands, name="reins-relay", daemon=True)
        self.receiver = threading.Thread(target=self._take_reports, name="reins-relay", daemon=True)
        self._sender.start()
        self.receiver.start()

    def force_stop(self) -> None:
        if not self._forced:
            self._forced = True
            threading.Thread(target=self._rescue_and_kill, name="reins-force-stop", daemon=True).start()

    def give_up(self) -> None:
        self._given_up = True
        self._kill()

    def outcome(self, crash: Callable[[], Finding]) -> State:
        """Once the trainer has gone."""
        self.receiver.join(SECONDS_TO_DRAIN_PIPES)
        self._over = True
        self._link.send(Disconnect())
        self._sender.join(SECONDS_TO_DRAIN_PIPES)
        progress = self._link.progress
        if progress.outcome and (self.said_goodbye or self._given_up or progress.phase is Phase.CLOSING):
            return progress.outcome
        if not self._forced:
            self._link.emit(crash())
            return State.FAILED
        was_saved = bool(self._rescue and not self._rescue.refusal)
        self._link.emit(catalogue.force_stopped(progress.steps, was_saved=was_saved))
        return State.STOPPED

    def _rescue_and_kill(self) -> None:
        self._link.send(EmergencySave())
        start = time.monotonic()
        while not (self._rescue or self._over):
            is_saving = self._link.progress.phase is Phase.SAVING
            if time.monotonic() - start > (_SECONDS_TO_FINISH_SAVING if is_saving else _SECONDS_TO_RESCUE):
                break
            time.sleep(0.02)
        if not self._over:
            self._kill()

    def _pass_commands(self) -> None:
        while not isinstance(message := self._link.commands.get(), Disconnect):
            self._pipes.send(message)
        self._pipes.hang_up()

    def _take_reports(self) -> None:
        link = self._link
        while report := self._pipes.receive():
            events, frame, progress, self.said_goodbye = report
            vars(link.progress).update(vars(progress))
            link.events.extend(each for each in events if getattr(each, "request_id", "") != RESCUED)
            self._rescue = next((each for each in events if getattr(each, "request_id", "") == RESCUED), self._rescue)
            if frame:
                link.show(frame)
            if any(map(_cannot_wait, events)):
                link.urgent.set()
            if self.said_goodbye:
                self._pipes.stop_listening()
                return


def _cannot_wait(event: object) -> bool:
    """An episode has waited for the trainer's report already."""
    return EPISODE_REWARD in event.values if isinstance(event, Scalars) else isinstance(event, Reply | Notice | Finding)
