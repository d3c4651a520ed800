"""Tells slow from stuck, from outside the trainer's thread."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from queue import SimpleQueue

from ..doctor.exceptions import blaming_the_view
from ..doctor.stack_collector import StackCollector
from ..doctor.stacks import Stack, blamed_stack, stacks_text
from ..findings import catalogue
from ..findings.finding import Finding
from ..protocol.link import Link, Reply
from ..runs.status import Phase, State

_TICK_SECONDS = 0.25
_SHORTEST_STALL = 10.0
_LONGER_THAN_USUAL = 3
_PATIENCE_WITH_LIBRARIES = 12
"""Loading torch, one minibatch of a large network and saving a large buffer can all take minutes."""
_SECONDS_BETWEEN_LOOKS = 5.0
_SECONDS_FOR_A_HEALTHY_CLOSE = 60.0


class StallThreshold:
    """Learns how long each phase may go without a sign of life. One long gap alone may have been a stall."""

    def __init__(self, slowest_call: float) -> None:
        self._slowest_call = slowest_call
        self._longest: dict[Phase, list[float]] = {}

    def learn(self, phase: Phase, gap: float) -> None:
        self._longest[phase] = sorted([*self._longest.get(phase, ()), gap])[-2:]

    def seconds(self, phase: Phase) -> float:
        usual = min(self._longest.get(phase, [0.0]))
        return max(_SHORTEST_STALL, _LONGER_THAN_USUAL * max(usual, self._slowest_call))


class Watchdog:
    """`give_up` ends a trainer whose run is over but which cannot leave."""

    def __init__(
        self, link: Link, stack_collector: StackCollector, stall_after: float | str, slowest_call: float
    ) -> None:
        self._link = link
        self._stack_collector = stack_collector
        self._threshold = StallThreshold(slowest_call)
        self._request_ids: SimpleQueue[str] = SimpleQueue()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="reins-watchdog", daemon=True)
        self._sign: tuple[int, Phase] = 0, Phase.STARTING
        self._quiet = 0.0
        self._next_look = 0.0
        self._stall: Finding | None = None
        self.stall_after = stall_after
        self.give_up: Callable[[], None] | None = None
        self.place = ""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._done.set()
        self._stack_collector.cancelled = True
        self._thread.join()
        self._pass_on_findings()

    def ask_where(self, request_id: str) -> None:
        self._request_ids.put(request_id)

    def _watch(self) -> None:
        last = time.monotonic()
        while not self._done.wait(_TICK_SECONDS):
            now = time.monotonic()
            # A machine that slept, or a suspended job, has not stalled.
            self._tick(min(now - last, _SECONDS_BETWEEN_LOOKS))
            last = now
            while not self._request_ids.empty():
                self._link.emit(Reply(self._request_ids.get(), text=self._whereabouts()), urgent=True)

    def _tick(self, seconds: float) -> None:
        self._pass_on_findings()
        progress = self._link.progress
        sign = (progress.beats, progress.phase)
        phase = progress.phase
        if sign != self._sign:
            self._threshold.learn(self._sign[1], self._quiet + seconds)
            self._sign = sign
            self._quiet = 0.0
            self._next_look = 0.0
            self.place = self.place if phase is Phase.SCRIPT else ""
            if self._stall:
                self._link.emit(replace(self._stall, cleared=True), urgent=True)
                self._stall = None
            return
        self._quiet += seconds
        is_set = not isinstance(self.stall_after, str)
        limit = float(self.stall_after) if is_set else self._threshold.seconds(phase)
        if self._quiet < max(self._next_look, 0 if phase is Phase.SCRIPT else limit):
            return
        stacks = self._stack_collector.stacks()
        stack = blamed_stack(stacks)
        at_last = _PATIENCE_WITH_LIBRARIES * max(limit, _SHORTEST_STALL)
        self._next_look = self._quiet + (1 if phase is Phase.SCRIPT else _SECONDS_BETWEEN_LOOKS)
        if (progress.beats, progress.phase) != sign or self._done.is_set():
            return
        if phase is Phase.SCRIPT:
            self.place = stack.place if stack.lines else ""
            if progress.outcome is State.FAILED and self._quiet >= limit and _is_closing(stack):
                self._report_hung_close(stacks)
        elif phase is Phase.CLOSING:
            self._report_hung_close(stacks)
        elif _is_suspicious(stack, phase) or (is_set and phase is not Phase.STARTING) or self._quiet >= at_last:
            self._report_stall(phase, stacks)

    def _pass_on_findings(self) -> None:
        for finding in self._stack_collector.findings():
            self._link.emit(replace(finding, step=self._link.progress.steps), urgent=True)

    def _report_stall(self, phase: Phase, stacks: list[Stack]) -> None:
        stack = blamed_stack(stacks)
        where = f"at {stack.place}" if stack.lines else f"and no line can be read ({stack.title or 'no answer'})"
        doing = "you drive" if phase is Phase.TAKEOVER else phase.value
        stall = catalogue.stalled(self._link.progress.steps, self._quiet, doing, where, stacks_text(stacks))
        self._stall = blaming_the_view(stall, stack)
        self._link.emit(self._stall, urgent=True)

    def _report_hung_close(self, stacks: list[Stack]) -> None:
        progress = self._link.progress
        self._link.emit(
            catalogue.close_hung(progress.steps, self._quiet, blamed_stack(stacks).place, stacks_text(stacks))
        )
        if self.give_up and (progress.outcome is State.FAILED or self._quiet >= _SECONDS_FOR_A_HEALTHY_CLOSE):
            self.give_up()

    def _whereabouts(self) -> str:
        progress = self._link.progress
        stacks = self._stack_collector.stacks()
        heading = f"Step {progress.steps:,}, {progress.phase.value}"
        if not stacks:
            return f"{heading}. The trainer has not answered: it may still be starting."
        return f"{heading}, at {blamed_stack(stacks).place}\n\n{stacks_text(stacks)}"


def _is_suspicious(stack: Stack, phase: Phase) -> bool:
    """Between two steps, SB3 itself has nothing to do that takes long."""
    if phase is Phase.STARTING and stack.is_loading_torch:
        return False
    return stack.is_in_environment or phase not in (Phase.STARTING, Phase.UPDATING, Phase.IMITATING, Phase.SAVING)


def _is_closing(stack: Stack) -> bool:
    return any(function == "close" for _, _, function in stack.lines)
