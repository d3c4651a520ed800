"""An environment's wrappers, in every Gymnasium that SB3 has supported."""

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
