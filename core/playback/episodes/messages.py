"""Define what the window asks of the episode server, and its answers."""

from dataclasses import dataclass, field
from typing import Any

from ...envs.frames import PackedImage, TextFrame
from ...envs.reward_terms import Terms
from ...runs.checkpoints import CheckpointInfo
from ...runs.episode import RecordedEpisode
from ...runs.recordings import Recording

KeptPolicy = CheckpointInfo | Recording
"""A checkpoint, or a recording that has its policy."""


@dataclass(frozen=True)
class Play:
    """A play request asks for one episode of a policy. `key` comes back with the answer, as for each request."""

    key: int
    policy: KeptPolicy
    seed: int
    terms: Terms = field(default_factory=dict)


@dataclass(frozen=True)
class Replay:
    """A replay request asks for the frames of an episode, other than those at the positions in `known`."""

    key: int
    episode: RecordedEpisode
    known: frozenset[int]


@dataclass(frozen=True)
class Wanted:
    """This message replaces all earlier play and replay requests."""

    requests: tuple[Play | Replay, ...]


@dataclass(frozen=True)
class MapRequest:
    """A map request varies two of an observation's numbers, and holds the others."""

    key: int
    policy: KeptPolicy
    observation: dict[str, Any]
    axes: tuple[tuple[str, int], ...]
    """For x and for y, the observation's key and the index in that part."""
    path_ranges: tuple[tuple[float, float], ...]
    """The range that the episode has covered on each axis."""


@dataclass(frozen=True)
class Played:
    """This answer carries the episode that a play request has asked for."""

    key: int
    episode: RecordedEpisode


@dataclass(frozen=True)
class Replayed:
    """This answer carries one frame of a replay, whose observation there has matched the recorded one."""

    key: int
    position: int
    frame: PackedImage | TextFrame


@dataclass(frozen=True)
class Checked:
    """This answer says how far a replay matches its recording."""

    key: int
    matching: int
    """The number of positions that match, from the start. A whole episode has one more than it has steps."""
    difference: str
    """What first differs, with the numbers, or "" if nothing does."""
    why_no_picture: str
    is_last: bool
    """Whether all frames have been sent."""


@dataclass(frozen=True)
class ValueMap:
    """A value map holds the critic's value and the policy's action on a grid, by row of y and column of x."""

    key: int
    ranges: tuple[tuple[float, float], ...]
    values: Any
    actions: Any


@dataclass(frozen=True)
class Failed:
    """This answer says why a request could not be met."""

    key: int
    problem: str


Answer = Played | Replayed | Checked | ValueMap | Failed
