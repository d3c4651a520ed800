"""A performer's own environment and episode; and the seat of a person, which needs no torch."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..config.run_config import RunConfig
from ..envs.adapters import in_space
from ..envs.factory import assemble
from ..envs.frames import Frame, Picture, Text, Tracer
from ..envs.keymaps.keymap import Action
from ..training.vec_env.wrapper import Tap
from .messages import Take


class Seat(ABC):
    def __init__(self, tap: Tap) -> None:
        self.tap = tap
        self.policy_step: int | None = None
        self.is_over = False
        self._opinion: tuple[float, ...] = ()
        self._length, self._score = 0, 0.0
        self._tracer = Tracer()
        self._last_picture: Picture | None = None

    @abstractmethod
    def _reset(self, seed: int) -> None: ...

    @abstractmethod
    def step(self, persons_action: Action | None) -> None: ...

    def start(self, seed: int) -> None:
        self._reset(seed)
        self.is_over, self._length, self._score, self._tracer, self._last_picture = False, 0, 0.0, Tracer(), None

    def take(self) -> Take:
        picture = (self._last_picture if self.is_over else None) or self._draw()
        self._last_picture = picture if self.is_over else None
        return Take(picture, self.policy_step, self._opinion, self._length, self._score, self.is_over)

    def close(self) -> None:
        self.tap.close()

    def _count(self, observation: Any, action: Any, reward: Any) -> None:
        self._length, self._score = self._length + 1, self._score + float(np.ravel(reward)[0])
        self._tracer.add(observation, action, reward)

    def _draw(self) -> Picture:
        picture = self.tap.picture()
        return picture if isinstance(picture, Frame | Text) else self._tracer.picture()


class PersonsSeat(Seat):
    def __init__(self, config: RunConfig) -> None:
        super().__init__(Tap(assemble(config, evaluation=True), config))

    def _reset(self, seed: int) -> None:
        self.tap.reset(seed=seed)

    def step(self, persons_action: Action | None) -> None:
        space = self.tap.action_space
        action = in_space(persons_action, space)
        observation, reward, terminated, truncated, _ = self.tap.drive(action)
        self._count(observation, action, reward)
        self.is_over = bool(terminated or truncated)
