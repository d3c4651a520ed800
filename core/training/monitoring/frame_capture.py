"""Pictures of the first training environment, at a cost that training can afford."""

import time
from dataclasses import replace

from ...envs.frames import Frame, Tracer
from ...findings.finding import Finding
from ...protocol.link import Link
from ..rng import random_state_kept
from ..state import TrainingState

_SHARE_OF_TIME_AT_FULL_SPEED = 0.06
_SHORTEST_INTERVAL_AT_FULL_SPEED = 1 / 20
_SHORTEST_INTERVAL = 1 / 120
_LONGEST_LOADING = 0.5


class FrameCapture:
    def __init__(self, state: TrainingState, link: Link) -> None:
        self._state = state
        self._link = link
        self._outdated = True
        self._last_shot = 0.0
        self._cost = 0.0
        self.tracing = False
        """The environment gives no picture."""
        self.tracer = Tracer()

    def mark_outdated(self) -> None:
        self._outdated = True

    def start_model(self) -> None:
        self.tracing = not self._state.envs.exist
        self.tracer = Tracer()

    def is_due(self, *, full_speed: bool) -> bool:
        interval = _SHORTEST_INTERVAL
        if full_speed:
            interval = max(_SHORTEST_INTERVAL_AT_FULL_SPEED, self._cost / _SHARE_OF_TIME_AT_FULL_SPEED)
        return time.monotonic() - self._last_shot >= interval

    def capture(self) -> None:
        """Takes a picture unless the last one still holds."""
        if not self._outdated:
            return
        start = time.monotonic()
        if frame := self._take():
            self._link.show(frame)
            self._outdated = False
        # The first picture loads pygame, and says little about the cost of the rest.
        self._cost = max(time.monotonic() - start - (0 if self._last_shot else _LONGEST_LOADING), 0)
        self._last_shot = start

    def _take(self) -> Frame | None:
        if not self.tracing:
            with random_state_kept():
                frame: Frame | Finding | None = self._state.envs.call("frame")
            if isinstance(frame, Finding):
                self._link.emit(replace(frame, step=self._link.progress.steps))
                return None
            if frame:
                return frame
        self.tracing = True
        return self.tracer.frame()
