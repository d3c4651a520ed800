"""Turns the stream of commands into what the person wants right now."""

import time
from collections import deque
from contextlib import suppress
from queue import Empty

from ..runs.status import Pace
from . import commands
from .link import Link

_PATIENCE_FOR_BOUNDARY = 2.0
_QUEUED_TURNS = 8


class Keyboard:
    """Remembers presses, so that a tap between two steps is not lost."""

    def __init__(self) -> None:
        self._held: tuple[str, ...] = ()
        self._presses: deque[tuple[str, ...]] = deque(maxlen=_QUEUED_TURNS)

    def hold(self, keys: tuple[str, ...]) -> None:
        if not set(keys) <= set(self._held):
            self._presses.append(keys)
        self._held = keys

    def take_held(self) -> tuple[str, ...]:
        """The keys for a step in real time: those down now, and any tapped since the last step."""
        tapped = [key for press in self._presses for key in press if key not in self._held]
        self._presses.clear()
        return (*self._held, *dict.fromkeys(tapped))

    def take_press(self) -> tuple[str, ...] | None:
        """The keys for a turn: those that were down at the oldest press not yet used."""
        return self._presses.popleft() if self._presses else None

    def forget_presses(self) -> None:
        self._presses.clear()


class Controls:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.stopping = False
        self.paused = False
        self.single_steps = 0
        self.watching = False
        self.evaluation_wanted = False
        self.checkpoint_deadline: float | None = None
        """A checkpoint is wanted: between rollouts if that comes before this time, else wherever the run is."""
        self.takeover: commands.TakeOver | None = None
        self.keyboard = Keyboard()
        self._agent_pace = Pace.MAX
        self._person_pace = Pace.REAL

    @property
    def pace(self) -> Pace:
        return self._person_pace if self.takeover else self._agent_pace

    @property
    def holding(self) -> bool:
        return self.paused and not self.single_steps

    def count_step(self) -> None:
        if self.single_steps:
            self.single_steps -= 1

    def read(self) -> None:
        while not self._link.commands.empty():
            self._apply(self._link.commands.get())

    def wait(self, seconds: float) -> None:
        """Sleeps, but no longer than until the next command."""
        with suppress(Empty):
            self._apply(self._link.commands.get(timeout=max(seconds, 0)))

    def end_takeover(self) -> None:
        self.takeover = None
        self._publish()

    def _apply(self, command: commands.Command) -> None:
        match command:
            case commands.HoldKeys(keys):
                self.keyboard.hold(keys)
            case commands.Pause() | commands.Resume():
                self.paused, self.single_steps = isinstance(command, commands.Pause), 0
            case commands.SingleStep() if self.paused:
                self.single_steps += 1
            case commands.SetPace(pace) if self.takeover:
                self._person_pace = Pace.SLOW if pace is Pace.SLOW else Pace.REAL
            case commands.SetPace(pace):
                self._agent_pace = pace
            case commands.SaveCheckpoint() if self.checkpoint_deadline is None:
                self.checkpoint_deadline = time.monotonic() + _PATIENCE_FOR_BOUNDARY
            case commands.Evaluate():
                self.evaluation_wanted = True
            case commands.Stop():
                self.stopping = True
            case commands.Watch(watching):
                self.watching = watching
            case commands.TakeOver() if not self.takeover:
                self.takeover, self.paused, self.single_steps = command, False, 0
                if self._agent_pace is not Pace.MAX:
                    self._person_pace = self._agent_pace
            case commands.HandBack():
                self.takeover = None
        self._publish()
        self._link.progress.commands_read += 1
        self._link.urgent.set()

    def _publish(self) -> None:
        progress = self._link.progress
        progress.pace, progress.paused, progress.person_driving = self.pace, self.paused, bool(self.takeover)
