"""Define the messages between the window and the playback loop.

The commands for keys and for pausing are those of training, in `protocol.commands`.
"""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from ..envs.frames import Frame
from ..runs.checkpoints import CheckpointInfo
from ..runs.demonstrations import Arrays
from ..runs.episode import RecordedEpisode


class PlayerKind(Enum):
    """A player kind names a player that is not a saved checkpoint."""

    NEWEST = "the newest policy"
    UNTRAINED = "the untrained policy"
    USER = "a person"


PlayerSpec = PlayerKind | CheckpointInfo


@dataclass(frozen=True)
class CorrectionStart:
    """A correction starts at one position of a recorded episode, which is replayed up to there."""

    episode: RecordedEpisode = field(compare=False)
    position: int


@dataclass(frozen=True)
class PlayRequest:
    """A play request says who plays, and from which seed.

    Each player gets its own environment, and all start from the same seed.
    """

    player_specs: tuple[PlayerSpec, ...]
    seed: int
    start: CorrectionStart | None = None
    """If given, the user plays from there, and no further episode follows."""


@dataclass(frozen=True)
class CorrectionRequest:
    """A correction request asks for what the user has driven so far."""


@dataclass(frozen=True)
class Correction:
    """A correction is what the user has driven from a `CorrectionStart`, as the arrays of a demonstration."""

    arrays: Arrays


@dataclass(frozen=True)
class RecordVideo:
    """A record request asks for a replay of the episode on screen, as fast as it can be rendered.

    The playback loop sends it back twice: with `frames_per_second` before the replay, and with `is_over` after it.
    """

    path: Path
    frames_per_second: float = 0.0
    is_over: bool = False


@dataclass(frozen=True)
class PlayerState:
    """A player state holds one player's frame and its progress through the episode."""

    frame: Frame
    policy_step: int | None
    opinion: tuple[float, ...]
    """The policy's action probabilities or Q-values, or the components of its action. Empty for the user."""
    length: int
    score: float
    is_over: bool


@dataclass(frozen=True)
class PlaybackUpdate:
    """A playback update holds the state of every player, in the order of the request's `player_specs`."""

    request: PlayRequest
    """The request without its `start`, which would be sent again with every frame."""
    seed: int
    """The seed of this episode, which counts up from the request's."""
    player_states: tuple[PlayerState, ...]
    waits_for_a_key: bool = False


@dataclass(frozen=True)
class ViewSize:
    """A view size gives the pixels that the window has for a frame, so that larger frames can be shrunk."""

    width: int
    height: int
