"""What the window and the stage tell each other, besides the commands for keys and pausing."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ..envs.frames import Picture
from ..runs.checkpoints import CheckpointInfo


class Part(Enum):
    NEWEST = "the newest policy"
    UNTRAINED = "the untrained policy"
    PERSON = "a person"


Performer = Part | CheckpointInfo


@dataclass(frozen=True)
class Cast:
    """Each performer gets an environment of their own, and all start from the same seed."""

    performers: tuple[Performer, ...]
    seed: int


@dataclass(frozen=True)
class Film:
    """Asks for the episode on show again, as fast as it can be drawn. The stage sends it back before and after."""

    path: Path
    frames_per_second: float = 0.0
    is_over: bool = False


@dataclass(frozen=True)
class Take:
    """One performer at one moment."""

    picture: Picture
    policy_step: int | None
    opinion: tuple[float, ...]
    length: int
    score: float
    is_over: bool


@dataclass(frozen=True)
class Scene:
    cast: Cast
    seed: int
    takes: tuple[Take, ...]
    waits_for_a_key: bool = False


@dataclass(frozen=True)
class Room:
    """The pixels that a window has for a picture."""

    width: int
    height: int
