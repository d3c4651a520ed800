"""The engine's only connection to the outside: commands in, events out. It is safe across threads."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue

from ..config.spec import RunConfig
from ..envs.keymap import KeyMap
from ..envs.pictures import Picture
from ..errors import BadInput
from ..runs.marks import Mark
from ..runs.status import Finding, Pace, Phase
from .commands import Order


@dataclass(frozen=True)
class Scalars:
    step: int
    wall_time: float
    values: dict[str, float]


@dataclass(frozen=True)
class Output:
    """Text for the log."""

    text: str


@dataclass(frozen=True)
class Notice:
    """A sentence for the person, and for the log."""

    text: str


@dataclass(frozen=True)
class Saved:
    """The run's checkpoints have changed."""


@dataclass(frozen=True)
class Answer:
    """To a tracked command: it has taken effect, or `refusal` says why not."""

    ticket: str
    refusal: str = ""
    bad_input: bool = False


Event = Scalars | Output | Notice | Saved | Answer | RunConfig | Mark | Finding | KeyMap


@dataclass
class Progress:
    """What changes too often to be an event. The engine writes it, and the supervisor samples it."""

    phase: Phase = Phase.STARTING
    steps: int = 0
    total_steps: int = 0
    pace: Pace = Pace.MAX
    paused: bool = False
    person_driving: bool = False
    countdown: int = 0
    person_steps: int = 0

    @contextmanager
    def in_phase(self, phase: Phase) -> Iterator[None]:
        before, self.phase = self.phase, phase
        try:
            yield
        finally:
            self.phase = before


class Link:
    def __init__(self) -> None:
        self.commands: SimpleQueue[Order] = SimpleQueue()
        self.events: deque[Event] = deque()
        self.pictures: deque[Picture] = deque(maxlen=1)
        self.progress = Progress()
        self.urgent = threading.Event()
        """Set when there is something that should not wait for the next batch."""

    def send(self, command: Order) -> None:
        self.commands.put(command)

    def emit(self, event: Event, *, urgent: bool = False) -> None:
        self.events.append(event)
        if urgent:
            self.urgent.set()

    def notify(self, text: str) -> None:
        self.emit(Notice(text), urgent=True)

    def report(self, error: BaseException) -> None:
        """An error that ends the run."""
        if isinstance(error, BadInput):
            self.emit(Finding("bad-input", "error", self.progress.steps, str(error)))
        else:
            message, detail = f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
            self.emit(Finding("exception", "error", self.progress.steps, message, detail))
        self.urgent.set()

    def mark(self, kind: str, text: str = "") -> None:
        self.emit(Mark(kind, self.progress.steps, time.time(), text))

    def show(self, picture: Picture) -> None:
        self.pictures.append(picture)
        self.urgent.set()
