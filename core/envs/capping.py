"""Ends the evaluation episodes of an environment that has no time limit."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from .layers import Env, time_limit_of


@dataclass
class EpisodeCap:
    steps: int
    episodes_cut: int = 0


class Capped(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, cap: EpisodeCap) -> None:
        super().__init__(env)
        self._cap, self._applies, self._length = cap, time_limit_of(env) is None, 0

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._length = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._length += 1
        if self._applies and self._length >= self._cap.steps and not (terminated or truncated):
            self._cap.episodes_cut += 1
            truncated = True
        return observation, reward, terminated, truncated, info
