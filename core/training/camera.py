"""Pictures of the first training environment, at a cost that training can afford."""

import time

from stable_baselines3.common.vec_env import VecEnv

from ..envs.tap import RenderFailure
from ..runs.status import Finding
from .link import Link
from .randomness import random_state_kept

_SHARE_OF_TIME_AT_FULL_SPEED = 0.06
_SHORTEST_INTERVAL_AT_FULL_SPEED = 1 / 20
_SHORTEST_INTERVAL = 1 / 120


class Camera:
    def __init__(self, env: VecEnv, link: Link) -> None:
        self._env = env
        self._link = link
        self._outdated = True
        self._last_shot = 0.0
        self._cost = 0.0

    def scene_changed(self) -> None:
        self._outdated = True

    def glance(self, *, full_speed: bool) -> None:
        """Takes a picture if one is due."""
        interval = _SHORTEST_INTERVAL
        if full_speed:
            interval = max(_SHORTEST_INTERVAL_AT_FULL_SPEED, self._cost / _SHARE_OF_TIME_AT_FULL_SPEED)
        if time.monotonic() - self._last_shot >= interval:
            self.shoot()

    def shoot(self) -> None:
        """Takes a picture unless the last one still holds."""
        if not self._outdated:
            return
        start = time.monotonic()
        with random_state_kept():
            picture = self._env.env_method("reins_picture", indices=[0])[0]
        if isinstance(picture, RenderFailure):
            message = f"The environment could not draw itself, so its numbers are shown instead: {picture.message}"
            self._link.emit(Finding("render", "warning", self._link.progress.steps, message, picture.traceback))
            return
        self._link.show(picture)
        # The first picture loads pygame, and says nothing about the cost of the rest.
        self._cost = time.monotonic() - start if self._last_shot else 0.0
        self._last_shot, self._outdated = start, False
