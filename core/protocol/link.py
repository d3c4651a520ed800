"""The engine's only connection to the outside: commands in, events out. It is safe across threads."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue

from ..config.run_config import RunConfig
from ..doctor.exceptions import explain
from ..envs.frames import Frame
from ..envs.keymaps.keymap import KeyMap
from ..findings.finding import Finding
from ..runs.marks import Mark
from ..runs.status import Pace, Phase, State
from .commands import Message


@dataclass(frozen=True)
class Scalars:
    step: int
    wall_time: float
    values: dict[str, float]


@dataclass(frozen=True)
class Output:
    """Text for the log."""

    text: str
    is_ours: bool = False
    """What others print may be thinned out."""


@dataclass(frozen=True)
class SetupDone:
    """The trainer is set up. Until now, a resume has left the run's record as it was."""


@dataclass(frozen=True)
class Notice:
    """A sentence for the person, and for the log."""

    text: str


@dataclass(frozen=True)
class CheckpointsChanged:
    """The run's checkpoints have changed."""


@dataclass(frozen=True)
class DemonstrationsChanged:
    """The person's episodes have changed."""


@dataclass(frozen=True)
class PolicyCopy:
    """For a process that plays the newest policy. Whatever passes it on leaves `data` as it is."""

    step: int
    data: bytes


@dataclass(frozen=True)
class Reply:
    """To a tracked command: it has taken effect, or `refusal` says why not."""

    request_id: str
    refusal: str = ""
    bad_input: bool = False
    text: str = ""


Event = (
    Scalars
    | Output
    | SetupDone
    | Notice
    | CheckpointsChanged
    | DemonstrationsChanged
    | PolicyCopy
    | Reply
    | RunConfig
    | Mark
    | Finding
    | KeyMap
)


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
    agreed_steps: int = 0
    help: float = 0.0
    opinion: tuple[float, ...] = ()
    device: str = ""
    threads: int = 0
    beats: int = 0
    """Rises at every sign of life: a step, a minibatch, or a look for commands."""
    episode_length: int = 0
    episode_return: float = 0.0
    action_spread: tuple[tuple[float, ...], ...] = ()
    outcome: State | None = None
    """Known before the environments are closed, which may hang."""

    @contextmanager
    def in_phase(self, phase: Phase) -> Iterator[None]:
        before = self.phase
        self.phase = phase
        try:
            yield
        finally:
            self.phase = before


class Link:
    def __init__(self) -> None:
        self.commands: SimpleQueue[Message] = SimpleQueue()
        self.events: deque[Event] = deque()
        self.frames: deque[Frame] = deque(maxlen=1)
        self.progress = Progress()
        self.urgent = threading.Event()
        """Set when there is something that should not wait for the next bulletin."""
        self.rescue: Callable[[], bool] = lambda: False
        """Saves the model from another thread, and says whether it could."""

    def send(self, command: Message) -> None:
        self.commands.put(command)

    def emit(self, event: Event, *, urgent: bool = False) -> None:
        self.events.append(event)
        if urgent:
            self.urgent.set()

    def notify(self, text: str) -> None:
        self.emit(Notice(text), urgent=True)

    def report(self, error: BaseException) -> None:
        """An error that ends the run."""
        self.emit(explain(error, self.progress.steps), urgent=True)

    def mark(self, kind: str, text: str = "") -> None:
        self.emit(Mark(kind, self.progress.steps, time.time(), text))

    def show(self, frame: Frame) -> None:
        self.frames.append(frame)
        self.urgent.set()
