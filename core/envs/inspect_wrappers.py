"""Inspect an environment's wrappers in any Gymnasium that SB3 supports, and limit the length of evaluation episodes."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

Env = gym.Env[Any, Any]


def layers_of(env: Env) -> list[Env]:
    """Return the wrappers, outermost first, followed by the environment that they wrap."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


def find_attribute(env: Env, name: str) -> Any:
    """Return the attribute `name` of the outermost layer that has it, or None.

    Each layer is checked in turn, because `Wrapper.__getattr__` of older Gymnasium warns when it forwards a name.
    """
    for layer in layers_of(env):
        if name in dir(layer) or layer is env.unwrapped or not isinstance(layer, gym.Wrapper):
            return getattr(layer, name, None)
    return None


def time_limit_of(env: Env) -> int | None:
    """Return the step limit of the strictest `TimeLimit` wrapper, or None if there is none."""
    limits = [each._max_episode_steps for each in layers_of(env) if isinstance(each, gym.wrappers.TimeLimit)]
    return min(limits, default=None)


@dataclass
class EpisodeCap:
    """A cap holds the step limit that `EvalTimeLimit` wrappers share, and counts the episodes that they truncate."""

    steps: int
    episodes_cut: int = 0


class EvalTimeLimit(gym.Wrapper[Any, Any, Any, Any]):
    """Truncate evaluation episodes at the cap, unless the environment has a time limit of its own.

    It lies beneath `Monitor`, which must see the episode end. `AgentStepCounter` counts the steps for it.
    """

    def __init__(self, env: Env, cap: EpisodeCap) -> None:
        super().__init__(env)
        self._cap = cap
        self._applies = time_limit_of(env) is None
        self.length = 0

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self.length = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._applies and self.length >= self._cap.steps and not (terminated or truncated):
            self._cap.episodes_cut += 1
            truncated = True
        return observation, reward, terminated, truncated, info


class AgentStepCounter(gym.Wrapper[Any, Any, Any, Any]):
    """Count the agent's steps for an `EvalTimeLimit`.

    It lies above the user's wrappers, which may take several steps for one of the agent's, as Atari's do.
    """

    def __init__(self, env: Env, limit: EvalTimeLimit) -> None:
        super().__init__(env)
        self._limit = limit

    def step(self, action: Any) -> Any:
        self._limit.length += 1
        return self.env.step(action)
