"""Capture frames of the first training environment, without slowing training much."""

import time
from dataclasses import replace

from ...doctor.error_boundary import Part
from ...doctor.watch_steps import Sample, row_of
from ...envs.frames import Frame, Tracer
from ...findings.finding import Finding
from ...protocol.link import Link
from ..shared_state import TrainingState

_SHARE_OF_TIME_AT_FULL_SPEED = 0.06
_SHORTEST_INTERVAL_AT_FULL_SPEED = 1 / 20
_SHORTEST_INTERVAL = 1 / 120
_FIRST_FRAME_ALLOWANCE = 0.5


class FrameCapture:
    """Render the first environment and send its frames to the viewer, or a trace if it cannot be rendered."""

    def __init__(self, state: TrainingState, link: Link) -> None:
        self._state = state
        self._link = link
        self._outdated = True
        self._last_capture = 0.0
        self._cost = 0.0
        self.tracing = False
        """The environment gives no frames, so its observations, actions and rewards are traced instead."""
        self.tracer = Tracer()

    def mark_outdated(self) -> None:
        self._outdated = True

    def start_model(self) -> None:
        self.tracing = not self._state.envs.has_single_envs
        self.tracer = Tracer()

    def trace(self, sample: Sample) -> None:
        self.tracer.add(row_of(sample.observations, 0), sample.actions[0], sample.rewards[0])

    def is_due(self, *, full_speed: bool) -> bool:
        """Return whether it is time for a frame. At full speed, rendering gets only a small share of the time."""
        interval = _SHORTEST_INTERVAL
        if full_speed:
            interval = max(_SHORTEST_INTERVAL_AT_FULL_SPEED, self._cost / _SHARE_OF_TIME_AT_FULL_SPEED)
        return time.monotonic() - self._last_capture >= interval

    def capture(self) -> None:
        """Render and send a frame, unless the last one is still current."""
        if not self._outdated:
            return
        start = time.monotonic()
        if frame := self._link.boundary.call(Part.FRAMES, self._render):
            self._link.show(frame)
            self._outdated = False
        # The first frame loads pygame, and says little about the cost of the rest.
        self._cost = max(time.monotonic() - start - (0 if self._last_capture else _FIRST_FRAME_ALLOWANCE), 0)
        self._last_capture = start

    def _render(self) -> Frame | None:
        envs = self._state.envs
        frame: Frame | Finding | None = envs.call("frame") if envs.has_single_envs else None
        if isinstance(frame, Finding):
            self._link.emit(replace(frame, step=self._link.progress.steps))
            return None
        self.tracing = frame is None
        return frame or self.tracer.frame()
