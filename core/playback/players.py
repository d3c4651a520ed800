"""A performer's own environment and episode; and the seat of a person, which needs no torch."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..config.run_config import RunConfig
from ..envs.adapters import in_space
from ..envs.factory import assemble
from ..envs.frames import Frame, ImageFrame, TextFrame, Tracer
from ..envs.keymaps.keymap import Action
from ..training.vec_env.wrapper import ReinsWrapper
from .messages import PlayerState


class Player(ABC):
    def __init__(self, wrapper: ReinsWrapper) -> None:
        self.wrapper = wrapper
        self.policy_step: int | None = None
        self.is_over = False
        self._opinion: tuple[float, ...] = ()
        self._length = 0
        self._score = 0.0
        self._tracer = Tracer()
        self._last_frame: Frame | None = None

    @abstractmethod
    def _reset(self, seed: int) -> None: ...

    @abstractmethod
    def step(self, users_action: Action | None) -> None: ...

    def start(self, seed: int) -> None:
        self._reset(seed)
        self.is_over = False
        self._length = 0
        self._score = 0.0
        self._tracer = Tracer()
        self._last_frame = None

    def take(self) -> PlayerState:
        frame = (self._last_frame if self.is_over else None) or self._draw()
        self._last_frame = frame if self.is_over else None
        return PlayerState(frame, self.policy_step, self._opinion, self._length, self._score, self.is_over)

    def close(self) -> None:
        self.wrapper.close()

    def _count(self, observation: Any, action: Any, reward: Any) -> None:
        self._length = self._length + 1
        self._score = self._score + float(np.ravel(reward)[0])
        self._tracer.add(observation, action, reward)

    def _draw(self) -> Frame:
        frame = self.wrapper.frame()
        return frame if isinstance(frame, ImageFrame | TextFrame) else self._tracer.frame()


class HumanPlayer(Player):
    def __init__(self, config: RunConfig) -> None:
        super().__init__(ReinsWrapper(assemble(config, evaluation=True), config))

    def _reset(self, seed: int) -> None:
        self.wrapper.reset(seed=seed)

    def step(self, users_action: Action | None) -> None:
        space = self.wrapper.action_space
        action = in_space(users_action, space)
        observation, reward, terminated, truncated, _ = self.wrapper.drive(action)
        self._count(observation, action, reward)
        self.is_over = bool(terminated or truncated)
