"""Define the link that carries commands to the engine and events from it, and the events themselves."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue

from ..config.run_config import RunConfig
from ..doctor.error_boundary import ErrorBoundary
from ..doctor.error_findings import explain
from ..envs.frames import Frame
from ..envs.keymaps.keymap import KeyMap
from ..findings.finding import Finding
from ..runs.diagnosis import Diagnosis
from ..runs.plot_marks import Mark
from ..runs.status import Pace, Phase, State
from .commands import Message


@dataclass(frozen=True)
class Scalars:
    """This event carries the values of metrics at one step."""

    step: int
    wall_time: float
    values: dict[str, float]


@dataclass(frozen=True)
class Output:
    """This event carries text for the run's log."""

    text: str
    is_ours: bool = False
    """Whether Reins wrote the text. All other output is rate-limited."""


@dataclass(frozen=True)
class SetupDone:
    """The trainer has finished its setup. Before this event, a resume leaves the run's record unchanged."""


@dataclass(frozen=True)
class Notice:
    """A notice is a sentence that is shown to the user and written to the log."""

    text: str


@dataclass(frozen=True)
class CheckpointsChanged:
    """The run's checkpoints have changed."""


@dataclass(frozen=True)
class DemonstrationsChanged:
    """The user's demonstrations have changed."""


@dataclass(frozen=True)
class PolicyCopy:
    """This event carries the newest policy to a process that plays it.

    Whatever forwards it leaves `data` serialised.
    """

    step: int
    data: bytes


@dataclass(frozen=True)
class Reply:
    """A reply says that a `Request` has taken effect, or gives the reason why not in `refusal`."""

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
    | Diagnosis
)


@dataclass
class Progress:
    """Progress holds the values that change too often to be sent as events.

    The engine writes it, and the supervisor samples it. `Status` describes the fields that both classes have.
    """

    phase: Phase = Phase.STARTING
    steps: int = 0
    total_steps: int = 0
    pace: Pace = Pace.MAX
    paused: bool = False
    person_driving: bool = False
    controller_driving: bool = False
    countdown: int = 0
    person_steps: int = 0
    agreed_steps: int = 0
    help: float = 0.0
    opinion: tuple[float, ...] = ()
    device: str = ""
    threads: int = 0
    beats: int = 0
    """A heartbeat counter for the watchdog. It rises with each step, minibatch or poll for commands."""
    episode_length: int = 0
    episode_return: float = 0.0
    recent_success: float | None = None
    action_spread: tuple[tuple[float, ...], ...] = ()
    eval_episodes: tuple[int, ...] = ()
    eval_steps: int = 0
    outcome: State | None = None
    """The run's final state. It is set before the environments are closed, because that may hang."""

    @contextmanager
    def in_phase(self, phase: Phase) -> Iterator[None]:
        """Set the phase for the duration of a `with` block."""
        before = self.phase
        self.phase = phase
        try:
            yield
        finally:
            self.phase = before


class Link:
    """Carry commands to the engine, and its events, frames and progress back.

    It is the engine's only connection to the outside, and is thread-safe.
    """

    def __init__(self) -> None:
        self.commands: SimpleQueue[Message] = SimpleQueue()
        self.events: deque[Event] = deque()
        self.frames: deque[Frame] = deque(maxlen=1)
        self.progress = Progress()
        self.urgent = threading.Event()
        """Set when there is something that should not wait for the next regular update."""
        self.emergency_save: Callable[[], bool] = lambda: False
        """Makes an emergency save from another thread, and returns whether it succeeded."""
        self.reword: Callable[[Finding], Finding] = lambda finding: finding
        """Changes each finding that is emitted. For a script, it turns a fix into the line to change."""
        self.boundary = ErrorBoundary(self.emit, lambda: self.progress.steps)
        """The engine calls whatever training can do without through this."""

    def send(self, command: Message) -> None:
        self.commands.put(command)

    def emit(self, event: Event, *, urgent: bool = False) -> None:
        self.events.append(self.reword(event) if isinstance(event, Finding) else event)
        if urgent:
            self.urgent.set()

    def notify(self, text: str) -> None:
        """Emit a notice for the user."""
        self.emit(Notice(text), urgent=True)

    def report(self, error: BaseException) -> None:
        """Emit the finding that explains an error which ends the run."""
        self.emit(explain(error, self.progress.steps), urgent=True)

    def mark(self, kind: str, text: str = "") -> None:
        """Emit a mark at the current step."""
        self.emit(Mark(kind, self.progress.steps, time.time(), text))

    def show(self, frame: Frame) -> None:
        """Publish a frame, replacing any that has not been collected."""
        self.frames.append(frame)
        self.urgent.set()
