"""An environment's wrappers, in every Gymnasium that SB3 has supported."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

Env = gym.Env[Any, Any]


def layers_of(env: Env) -> list[Env]:
    """Outermost first."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def find_attribute(env: Env, name: str) -> Any:
    """None if no layer has it. Layers are asked one by one, because old wrappers warn as they pass a name on."""
    for layer in layers_of(env):
        if name in dir(layer) or layer is env.unwrapped or not isinstance(layer, gym.Wrapper):
            return getattr(layer, name, None)
    return None


def time_limit_of(env: Env) -> int | None:
    limits = [each._max_episode_steps for each in layers_of(env) if isinstance(each, gym.wrappers.TimeLimit)]
    return min(limits, default=None)


@dataclass
class EpisodeCap:
    steps: int
    episodes_cut: int = 0


class EvalTimeLimit(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, cap: EpisodeCap) -> None:
        super().__init__(env)
        self._cap = cap
        self._applies = time_limit_of(env) is None
        self._length = 0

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
