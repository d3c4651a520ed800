"""Detect a stalled trainer, and tell it from a slow one, from outside the trainer's thread."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from queue import SimpleQueue

from ..doctor.error_boundary import Part
from ..doctor.error_findings import with_rendering_fix
from ..doctor.stack_collector import StackCollector
from ..doctor.stacks import Stack, blamed_stack, stacks_text
from ..findings import catalogue
from ..findings.finding import Finding
from ..protocol.job import Job
from ..protocol.link import Link, Reply
from ..runs.status import Phase, State

_TICK_SECONDS = 0.25
_SHORTEST_STALL = 10.0
_USUAL_GAP_FACTOR = 3
_LIBRARY_TIMEOUT_FACTOR = 12
"""Multiplies the stall threshold: loading a library, a large network's minibatch or a large save can take minutes."""
_SECONDS_BETWEEN_STACK_READS = 5.0
_SECONDS_FOR_A_HEALTHY_CLOSE = 60.0


class StallThreshold:
    """Learn how long each phase may go without a heartbeat.

    It uses the second longest gap once there are two, because the longest may itself have been a stall.
    """

    def __init__(self, slowest_call: float) -> None:
        self._slowest_call = slowest_call
        self._longest: dict[Phase, list[float]] = {}

    def learn(self, phase: Phase, gap: float) -> None:
        self._longest[phase] = sorted([*self._longest.get(phase, ()), gap])[-2:]

    def seconds(self, phase: Phase) -> float:
        usual = min(self._longest.get(phase, [0.0]))
        return max(_SHORTEST_STALL, _USUAL_GAP_FACTOR * max(usual, self._slowest_call))


class Watchdog:
    """Watch the trainer's heartbeat, and report a stall or a hung `close()` with the stacks of its threads.

    `give_up`, if set, kills a trainer whose run is over but which cannot exit.
    """

    def __init__(self, link: Link, stack_collector: StackCollector, job: Job) -> None:
        self._link = link
        self._stack_collector = stack_collector
        self._threshold = StallThreshold(job.slowest_call)
        # Python would wait for a script's threads and exit handlers, which may be uploading its results.
        self._close_timeout = math.inf if job.config.script else _SECONDS_FOR_A_HEALTHY_CLOSE
        self._request_ids: SimpleQueue[str] = SimpleQueue()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="reins-watchdog", daemon=True)
        self._heartbeat: tuple[int, Phase] = 0, Phase.STARTING
        self._silent_seconds = 0.0
        self._next_stack_read = 0.0
        self._stall: Finding | None = None
        self.stall_after = job.config.watch.stall_after
        self.give_up: Callable[[], None] | None = None
        self.place = ""
        """The line that a script is at while it is outside `learn()`."""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._done.set()
        self._stack_collector.cancelled = True
        self._thread.join()
        self._link.boundary.retry(Part.WATCHDOG, self._forward_findings)

    def request_stacks(self, request_id: str) -> None:
        """Have the watchdog's thread reply to a request with the trainer's stacks."""
        self._request_ids.put(request_id)

    def _watch(self) -> None:
        retry = self._link.boundary.retry
        last = time.monotonic()
        while not self._done.wait(_TICK_SECONDS):
            now = time.monotonic()
            # A machine that slept, or a suspended job, has not stalled.
            retry(Part.WATCHDOG, self._tick, min(now - last, _SECONDS_BETWEEN_STACK_READS))
            last = now
            while not self._request_ids.empty():
                report = retry(Part.WATCHDOG, self._stack_report) or "The stacks cannot be read."
                self._link.emit(Reply(self._request_ids.get(), text=report), urgent=True)

    def _tick(self, seconds: float) -> None:
        self._forward_findings()
        progress = self._link.progress
        heartbeat = (progress.beats, progress.phase)
        phase = progress.phase
        if heartbeat != self._heartbeat:
            self._threshold.learn(self._heartbeat[1], self._silent_seconds + seconds)
            self._heartbeat = heartbeat
            self._silent_seconds = 0.0
            self._next_stack_read = 0.0
            self.place = self.place if phase is Phase.SCRIPT else ""
            if self._stall:
                self._link.emit(replace(self._stall, cleared=True), urgent=True)
                self._stall = None
            return
        self._silent_seconds += seconds
        is_user_limit = not isinstance(self.stall_after, str)
        limit = float(self.stall_after) if is_user_limit else self._threshold.seconds(phase)
        if self._silent_seconds < max(self._next_stack_read, 0 if phase is Phase.SCRIPT else limit):
            return
        stacks = self._stack_collector.stacks()
        stack = blamed_stack(stacks)
        library_limit = _LIBRARY_TIMEOUT_FACTOR * max(limit, _SHORTEST_STALL)
        self._next_stack_read = self._silent_seconds + (1 if phase is Phase.SCRIPT else _SECONDS_BETWEEN_STACK_READS)
        if (progress.beats, progress.phase) != heartbeat or self._done.is_set():
            return
        if phase is Phase.SCRIPT:
            self.place = stack.place if stack.lines else ""
            if progress.outcome is State.FAILED and self._silent_seconds >= limit and _is_closing(stack):
                self._report_hung_close(stacks)
        elif phase is Phase.CLOSING:
            self._report_hung_close(stacks)
        elif (
            _is_suspicious(stack, phase)
            or (is_user_limit and phase is not Phase.STARTING)
            or self._silent_seconds >= library_limit
        ):
            self._report_stall(phase, stacks)

    def _forward_findings(self) -> None:
        for finding in self._stack_collector.findings():
            self._link.emit(replace(finding, step=self._link.progress.steps), urgent=True)

    def _report_stall(self, phase: Phase, stacks: list[Stack]) -> None:
        stack = blamed_stack(stacks)
        where = f"at {stack.place}" if stack.lines else f"and no line can be read ({stack.title or 'no answer'})"
        driver = "the controller drives" if self._link.progress.controller_driving else "you drive"
        doing = driver if phase is Phase.TAKEOVER else phase.value
        stall = catalogue.stalled(self._link.progress.steps, self._silent_seconds, doing, where, stacks_text(stacks))
        self._stall = with_rendering_fix(stall, stack)
        self._link.emit(self._stall, urgent=True)

    def _report_hung_close(self, stacks: list[Stack]) -> None:
        progress = self._link.progress
        self._link.emit(
            catalogue.close_hung(progress.steps, self._silent_seconds, blamed_stack(stacks).place, stacks_text(stacks))
        )
        if self.give_up and (progress.outcome is State.FAILED or self._silent_seconds >= self._close_timeout):
            self.give_up()

    def _stack_report(self) -> str:
        progress = self._link.progress
        stacks = self._stack_collector.stacks()
        heading = f"Step {progress.steps:,}, {progress.phase.value}"
        if not stacks:
            return f"{heading}. The trainer has not answered: it may still be starting."
        return f"{heading}, at {blamed_stack(stacks).place}\n\n{stacks_text(stacks)}"


def _is_suspicious(stack: Stack, phase: Phase) -> bool:
    """Return whether a long silence with this stack and in this phase counts as a stall.

    SB3 itself does nothing slow between two steps, whereas starting, updating, imitating and saving may take long
    outside the environment. So may the import of a library, wherever it happens.
    """
    if stack.is_loading_library:
        return False
    return stack.is_in_environment or phase not in (Phase.STARTING, Phase.UPDATING, Phase.IMITATING, Phase.SAVING)


def _is_closing(stack: Stack) -> bool:
    return any(function == "close" for _, _, function in stack.lines)
