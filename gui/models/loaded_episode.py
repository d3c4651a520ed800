"""Hold one episode of the Episodes tab, with as many of its frames as have been made."""

import bisect
import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from ...core.envs.frames import TRACE_COLUMNS, TRACE_STEPS, Frame, ImageFrame, PackedImage, TextFrame, TraceFrame
from ...core.playback.episodes.messages import Checked, KeptPolicy, Replayed
from ...core.runs.episode import RecordedEpisode

KEYS = itertools.count(1)
"""The source of the keys that match the episode server's answers to their requests."""


@dataclass(eq=False)
class LoadedEpisode:
    """A loaded episode starts empty, and is filled in as it is read or played, and then replayed."""

    step: int
    seed: int | None
    policy: KeptPolicy | None
    """The policy that played it, if that is kept."""
    is_recorded: bool
    episode: RecordedEpisode | None = None
    problem: str = ""
    """Why there is no episode or, if there is one, why it is not replayed."""
    checked: Checked | None = None
    key: int = field(default_factory=lambda: next(KEYS))
    frames: dict[int, PackedImage | TextFrame] = field(default_factory=dict)
    size: int = 0
    """The bytes that its frames take."""
    _positions: list[int] = field(default_factory=list)

    @property
    def is_waiting(self) -> bool:
        """Return whether something of it is still to come."""
        return not (self.problem or (self.checked and self.checked.is_last))

    @property
    def note(self) -> str:
        """Return a sentence on where the picture comes from."""
        checked = self.checked
        if not self.episode:
            return ""
        instead = "what the agent saw" if self.episode.picture(0) is not None else "the recorded numbers"
        if self.problem:
            return f"{self.problem} This shows {instead}."
        if checked and checked.difference:
            where = f"At step {checked.matching:,}" if checked.matching else "At the start"
            return f"The episode does not repeat. {where}, {checked.difference}. From there on, this shows {instead}."
        if checked and checked.why_no_picture:
            return f"{checked.why_no_picture} This shows {instead}."
        if self.is_waiting:
            return "Drawing the frames…" if checked else "Replaying it from its seed…"
        some = "" if len(self.frames) > len(self.episode) else f" {len(self.frames):,} of its frames are drawn."
        return f"The replay matches the recording.{some}"

    def can_start_at(self, position: int) -> bool:
        """Return whether a step follows this position, and a replay may reach it. A correction checks that again."""
        reached = self.checked.matching if self.checked else math.inf
        return bool(self.episode and not self.problem and position < min(reached, len(self.episode)))

    def add_frame(self, replayed: Replayed) -> None:
        if replayed.position not in self.frames:
            bisect.insort(self._positions, replayed.position)
            frame = replayed.frame
            self.size += len(frame.data if isinstance(frame, PackedImage) else frame.text)
        self.frames[replayed.position] = replayed.frame

    def frame(self, position: int) -> Frame | None:
        """Return the newest frame up to a position, or else the observations there. Return None while it loads."""
        episode = self.episode
        if not episode:
            return None
        earlier = bisect.bisect(self._positions, position)
        if earlier and not (self.checked and position >= self.checked.matching):
            frame = self.frames[self._positions[earlier - 1]]
            return frame.unpacked() if isinstance(frame, PackedImage) else frame
        if (picture := episode.picture(position)) is not None:
            return ImageFrame(picture)
        if self.is_waiting and not self.checked:
            return None
        rows = slice(max(position + 1 - TRACE_STEPS, 0), position + 1)
        traces = (
            np.array([column[rows] for column in itertools.islice(columns.values(), TRACE_COLUMNS)], float).T
            for columns in (episode.observation_columns, episode.action_columns, {"": episode.rewards})
        )
        return TraceFrame(*traces)
