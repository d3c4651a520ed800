"""Define the base class of players, and the player that the user drives, which needs no torch."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..config.run_config import RunConfig
from ..envs.adapters import in_space
from ..envs.factory import make_wrapped_env
from ..envs.frames import Frame, ImageFrame, TextFrame, Tracer
from ..envs.keymaps.keymap import Action
from ..training.vec_env.wrapper import ReinsWrapper
from .messages import PlayerState


class Player(ABC):
    """Play episodes in one environment, and keep track of their length and return."""

    def __init__(self, wrapper: ReinsWrapper) -> None:
        self.wrapper = wrapper
        self.policy_step: int | None = None
        self.is_over = False
        self._policy_output: tuple[float, ...] = ()
        self._length = 0
        self._score = 0.0
        self._tracer = Tracer()
        self._last_frame: Frame | None = None

    @abstractmethod
    def _reset(self, seed: int) -> None: ...

    @abstractmethod
    def step(self, user_action: Action | None) -> None: ...

    def start(self, seed: int) -> None:
        self._reset(seed)
        self.is_over = False
        self._length = 0
        self._score = 0.0
        self._tracer = Tracer()
        self._last_frame = None

    def state(self) -> PlayerState:
        """Return the current state, with a newly rendered frame unless the episode's last frame is already kept."""
        frame = (self._last_frame if self.is_over else None) or self._render()
        self._last_frame = frame if self.is_over else None
        return PlayerState(frame, self.policy_step, self._policy_output, self._length, self._score, self.is_over)

    def close(self) -> None:
        self.wrapper.close()

    def _record_step(self, observation: Any, action: Any, reward: Any) -> None:
        self._length += 1
        self._score += float(np.ravel(reward)[0])
        self._tracer.add(observation, action, reward)

    def _render(self) -> Frame:
        """Render the environment, or fall back on traces of its observations, actions and rewards."""
        frame = self.wrapper.frame()
        return frame if isinstance(frame, ImageFrame | TextFrame) else self._tracer.frame()


class HumanPlayer(Player):
    """Step an environment with the user's actions."""

    def __init__(self, config: RunConfig) -> None:
        # A person can play an environment whose observations SB3 could not store, such as MiniGrid's text.
        super().__init__(ReinsWrapper(make_wrapped_env(config, evaluation=True), config, checking=False))

    def _reset(self, seed: int) -> None:
        self.wrapper.reset(seed=seed)

    def step(self, user_action: Action | None) -> None:
        space = self.wrapper.action_space
        action = in_space(user_action, space)
        observation, reward, terminated, truncated, _ = self.wrapper.drive(action)
        self._record_step(observation, action, reward)
        self.is_over = bool(terminated or truncated)
