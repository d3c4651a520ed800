"""What the window and the stage tell each other, besides the commands for keys and pausing."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ..envs.frames import Frame
from ..runs.checkpoints import CheckpointInfo


class PlayerKind(Enum):
    NEWEST = "the newest policy"
    UNTRAINED = "the untrained policy"
    USER = "a person"


PlayerSpec = PlayerKind | CheckpointInfo


@dataclass(frozen=True)
class PlayRequest:
    """Each performer gets an environment of their own, and all start from the same seed."""

    player_specs: tuple[PlayerSpec, ...]
    seed: int


@dataclass(frozen=True)
class RecordVideo:
    """Asks for the episode on show again, as fast as it can be drawn. The stage sends it back before and after."""

    path: Path
    frames_per_second: float = 0.0
    is_over: bool = False


@dataclass(frozen=True)
class PlayerState:
    """One performer at one moment."""

    frame: Frame
    policy_step: int | None
    opinion: tuple[float, ...]
    length: int
    score: float
    is_over: bool


@dataclass(frozen=True)
class PlaybackUpdate:
    cast: PlayRequest
    seed: int
    takes: tuple[PlayerState, ...]
    waits_for_a_key: bool = False


@dataclass(frozen=True)
class ViewSize:
    """The pixels that a window has for a picture."""

    width: int
    height: int
