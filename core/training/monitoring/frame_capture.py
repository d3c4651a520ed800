"""Pictures of the first training environment, at a cost that training can afford."""

import time
from dataclasses import replace

from ...envs.frames import Picture, Tracer
from ...protocol.link import Link
from ...runs.status import Finding
from ..rng import random_state_kept
from ..vec_env.access import Taps

_SHARE_OF_TIME_AT_FULL_SPEED = 0.06
_SHORTEST_INTERVAL_AT_FULL_SPEED = 1 / 20
_SHORTEST_INTERVAL = 1 / 120
_LONGEST_LOADING = 0.5


class Camera:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.taps: Taps | None = None
        self._outdated = True
        self._last_shot = 0.0
        self._cost = 0.0
        self.tracing = False
        """The environment gives no picture."""
        self.tracer = Tracer()

    def scene_changed(self) -> None:
        self._outdated = True

    def point_at(self, taps: Taps) -> None:
        self.taps, self.tracing = taps, not taps.exist
        self.tracer = Tracer()

    def is_due(self, *, full_speed: bool) -> bool:
        interval = _SHORTEST_INTERVAL
        if full_speed:
            interval = max(_SHORTEST_INTERVAL_AT_FULL_SPEED, self._cost / _SHARE_OF_TIME_AT_FULL_SPEED)
        return time.monotonic() - self._last_shot >= interval

    def shoot(self) -> None:
        """Takes a picture unless the last one still holds."""
        if not self._outdated:
            return
        start = time.monotonic()
        if picture := self._take():
            self._link.show(picture)
            self._outdated = False
        # The first picture loads pygame, and says little about the cost of the rest.
        self._cost = max(time.monotonic() - start - (0 if self._last_shot else _LONGEST_LOADING), 0)
        self._last_shot = start

    def _take(self) -> Picture | None:
        if not self.tracing and self.taps:
            with random_state_kept():
                picture: Picture | Finding | None = self.taps.call("picture")
            if isinstance(picture, Finding):
                self._link.emit(replace(picture, step=self._link.progress.steps))
                return None
            if picture:
                return picture
        self.tracing = True
        return self.tracer.picture()
