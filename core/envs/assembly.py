"""One environment as a run's settings describe it: made, repaired, wrapped and adapted."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ..config.named import is_named, with_arguments
from ..config.spec import HYPERPARAM, RunConfig
from ..errors import BadSetting
from .adapters import adapted
from .arguments import resolve_arguments
from .importing import import_named
from .layers import Env
from .loading import make_env


def assemble(config: RunConfig, *, evaluation: bool = False, monitor: Callable[[Env], Env] = lambda env: env) -> Env:
    """As in RL Zoo, `monitor` lies beneath the wrappers and sees true scores; but it lies above any time limit."""
    name, arguments = config.eval_source if evaluation else (config.env, config.env_kwargs)
    env = make_env(name, arguments)
    if config.repair.time_limit:
        env = gym.wrappers.TimeLimit(env, config.repair.time_limit)
    wrappers = list(with_arguments(config.hyperparams["env_wrapper"]))
    beneath = max((place + 1 for place, (name, _) in enumerate(wrappers) if "TimeLimit" in name), default=0)
    env = _wrapped(monitor(_wrapped(env, wrappers[:beneath])), wrappers[beneath:])
    if config.repair.rescale_actions:
        space = env.action_space
        if not (isinstance(space, spaces.Box) and space.is_bounded()):
            raise BadSetting("repair.rescale_actions", "needs continuous actions with finite bounds")
        ones = np.ones(space.shape, space.dtype)
        env = gym.wrappers.RescaleAction(env, -ones, ones)
    return adapted(env, _stock_policy(config))


def build_named(key: str, name: str, arguments: dict[str, Any], *first: Any) -> Any:
    """An instance of a class that the hyperparameter `key` names."""
    # RL Zoo's files still name some of Gymnasium's wrappers by modules that have gone.
    moved = name.startswith("gymnasium.wrappers.") and getattr(gym.wrappers, name.rpartition(".")[2], None)
    kind = moved or import_named(HYPERPARAM + key, name)
    return kind(*first, **resolve_arguments(kind, arguments))


def _wrapped(env: Env, wrappers: list[tuple[str, dict[str, Any]]]) -> Env:
    for name, arguments in wrappers:
        env = build_named("env_wrapper", name, arguments, env)
    return env


def _stock_policy(config: RunConfig) -> str | None:
    policy, shape = config.hyperparams["policy"], config.hyperparams["policy_kwargs"] or {}
    is_own = is_named(policy) or "features_extractor_class" in shape or shape.get("normalize_images") is False
    return None if is_own else policy
