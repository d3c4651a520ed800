"""What a run can be told to do."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, get_args

from ..envs.keymaps.keymap import KeyMap
from ..runs.status import Pace


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Resume:
    pass


@dataclass(frozen=True)
class SingleStep:
    """While paused: one step of the environments."""


@dataclass(frozen=True)
class SetPace:
    pace: Pace


@dataclass(frozen=True)
class SaveCheckpoint:
    pass


@dataclass(frozen=True)
class Evaluate:
    pass


@dataclass(frozen=True)
class ChangeSettings:
    settings: dict[str, Any]


@dataclass(frozen=True)
class Stop:
    patience: float = 0.0
    """Seconds beyond the usual to wait for the end of a rollout, from where a resume is exact."""


@dataclass(frozen=True)
class ForceStop:
    """For the supervisor: end the trainer's processes, after saving the model if it can be reached."""

    confirmed: bool = False
    """Needed for a process that Reins did not start."""


@dataclass(frozen=True)
class EmergencySave:
    """From the supervisor, before a force stop. It is served by a thread that cannot be stuck in an environment."""


@dataclass(frozen=True)
class InterruptScript:
    """Ctrl-C, for a script that is outside `learn()`."""


@dataclass(frozen=True)
class DumpStacks:
    """For the supervisor: the answer's text has the stack of every thread."""


@dataclass(frozen=True)
class Subscribe:
    """Pictures cost time, so they are drawn only while someone looks."""

    watching: bool
    viewer: str = ""
    """The supervisor keeps several viewers apart by this."""
    wants_policy: bool = False

    @staticmethod
    def of_all(wishes: Collection["Subscribe"], viewer: str = "") -> "Subscribe":
        return Subscribe(any(each.watching for each in wishes), viewer, any(each.wants_policy for each in wishes))


@dataclass(frozen=True)
class ReloadDemonstrations:
    """One of the person's episodes has been thrown away, or brought back."""


@dataclass(frozen=True)
class TakeOver:
    countdown: float = 3.0
    by_keys: bool = True
    """If not, the environment waits for each `Act`."""
    keymap: KeyMap | None = None
    """In place of the environment's own."""
    episodes: int = 0
    """If given: it starts with the next episode, and ends after this many."""


@dataclass(frozen=True)
class HandBack:
    pass


@dataclass(frozen=True)
class HoldKeys:
    """Every key that is down now, in the order they went down."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class Act:
    """During a takeover: one step with this action."""

    action: Any


Command = (
    Pause
    | Resume
    | SingleStep
    | SetPace
    | SaveCheckpoint
    | Evaluate
    | ChangeSettings
    | Stop
    | ForceStop
    | EmergencySave
    | InterruptScript
    | DumpStacks
    | Subscribe
    | ReloadDemonstrations
    | TakeOver
    | HandBack
    | HoldKeys
    | Act
)


@dataclass(frozen=True)
class Request:
    """A command whose sender wants an `Answer` once it has taken effect or been refused."""

    request_id: str
    command: Command


Message = Command | Request


_WIRE_NAMES = {each: each.__name__ for each in get_args(Command)} | {
    ChangeSettings: "Change",
    EmergencySave: "Rescue",
    DumpStacks: "Where",
    Subscribe: "Watch",
    ReloadDemonstrations: "Reconsider",
}


def to_wire(command: Command) -> dict[str, Any]:
    """Return what a command file holds."""
    # A run that an older Reins supervises knows Stop without its field.
    return {"command": _WIRE_NAMES[type(command)], **({} if command == Stop() else asdict(command))}


def from_wire(stored: dict[str, Any]) -> Command:
    kind = {name: kind for kind, name in _WIRE_NAMES.items()}[stored.pop("command")]
    return SetPace(Pace(stored["pace"])) if kind is SetPace else kind(**stored)
