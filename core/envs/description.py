"""Describe an environment in plain values, which can be sent from one Python interpreter to another."""

import importlib.util
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config.families import suggestion_for
from ..config.parsers import to_text
from ..config.run_config import HYPERPARAM
from ..errors import BadSetting
from ..util.formatting import counted
from .adapters import Space, fits_cnn, is_image
from .inspect_wrappers import Env, find_attribute, layers_of, time_limit_of
from .legacy_gym.wrapper import innermost

_FLAT_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
_KEEPALIVE = re.compile(r"ping|heartbeat|keep_?alive|spin_once", re.IGNORECASE)


class UnsupportedSpace(BadSetting):
    """SB3 cannot train on the environment's observation space or action space."""


@dataclass(frozen=True)
class EnvDescription:
    """A description holds what Reins needs to know of an environment to choose and check a run's settings."""

    action_kind: str
    """`Discrete`, `MultiDiscrete`, `MultiBinary` or `Box`."""
    observation_kind: str
    """`vector`, `image` or `dict`."""
    has_images: bool
    has_goals: bool
    has_masks: bool
    can_stack: bool
    summary: str
    observation_bytes: tuple[int, ...]
    """The size of each part of an observation. Only a Dict has more than one."""
    action_bounds: tuple[tuple[float, float], ...]
    time_limit: int | None
    keepalive: str | None
    """A method whose name suggests that it keeps a simulator's connection open, such as `ping`."""
    old_habits: tuple[str, ...]
    """The ways in which the environment follows the old Gym API."""
    adaptations: tuple[str, ...]
    """The changes that `SpaceAdapter` makes to the spaces."""
    reuses_buffer: bool
    """Whether `reset()` has overwritten the array of an episode's last observation."""
    skips_frames_twice: bool
    """Whether both an Atari game and a wrapper around it repeat each action."""
    libraries: tuple[str, ...]
    """Which of `stable_baselines3` and `sb3_contrib` the environment's Python has."""


def describe(env: Env) -> EnvDescription:
    """Describe an environment, or raise `UnsupportedSpace` if SB3 cannot train on it."""
    observations = env.observation_space
    actions = env.action_space
    is_dict = isinstance(observations, spaces.Dict)
    parts = list(observations.values()) if isinstance(observations, spaces.Dict) else [observations]
    for role, space in [*(("observations", part) for part in parts), ("actions", actions)]:
        if not isinstance(space, _FLAT_SPACES):
            if wrapper := _fitting_wrapper(env):
                problem = (
                    f"SB3 cannot train on {type(space).__name__} {role}, but the environment has a wrapper for that"
                )
                raise UnsupportedSpace("env", f"{problem}. Use env_wrapper={wrapper}")
            problem = f"SB3 cannot train on {type(space).__name__} {role}, and no wrapper of Reins' can change that"
            raise UnsupportedSpace("env", f"{problem}. Use a Box, Discrete, MultiDiscrete or MultiBinary")
    if isinstance(actions, spaces.Box) and not actions.is_bounded():
        raise UnsupportedSpace("env", "SB3 needs continuous actions to have finite bounds")
    images = [part for part in parts if is_image(part)]
    bounds = (actions.low.ravel().tolist(), actions.high.ravel().tolist()) if isinstance(actions, spaces.Box) else ()

    def wrapper_values(name: str) -> list[Any]:
        """Return the attribute `name` of each of Reins' own wrappers that has it."""
        return [
            vars(layer)[name]
            for layer in layers_of(env)
            if type(layer).__module__.startswith(__package__) and name in vars(layer)
        ]

    return EnvDescription(
        action_kind=next(kind.__name__ for kind in _FLAT_SPACES if isinstance(actions, kind)),
        observation_kind="dict" if is_dict else "image" if images and fits_cnn(images[0]) else "vector",
        has_images=bool(images),
        has_goals=is_dict and find_attribute(env, "compute_reward") is not None,
        has_masks=find_attribute(env, "action_masks") is not None,
        can_stack=all(isinstance(part, spaces.Box) for part in parts),
        summary=f"Observes {_parts_in_words(parts)}; acts with {_in_words(actions)}.",
        observation_bytes=tuple(math.prod(part.shape or ()) * np.dtype(part.dtype).itemsize for part in parts),
        action_bounds=tuple(zip(*bounds, strict=True)),
        time_limit=time_limit_of(env),
        keepalive=next(filter(_KEEPALIVE.fullmatch, dir(innermost(env))), None),
        old_habits=tuple(sorted(set().union(*wrapper_values("old_habits")))),
        adaptations=tuple(note for notes in wrapper_values("adaptations") for note in notes),
        reuses_buffer=any(wrapper_values("reuses_buffer")),
        skips_frames_twice=_skips_frames_twice(env),
        libraries=tuple(filter(importlib.util.find_spec, ("stable_baselines3", "sb3_contrib"))),
    )


def _skips_frames_twice(env: Env) -> bool:
    spec = env.unwrapped.spec
    has_wrapper = any(type(each).__name__ == "MaxAndSkipEnv" for each in layers_of(env))  # by name: SB3 imports torch
    return bool(has_wrapper and spec and spec.kwargs.get("frameskip", 1) != 1)


def _fitting_wrapper(env: Env) -> str | None:
    """Return the wrapper with which the environment's family is usually trained, if there is one."""
    suggestion = suggestion_for(env.unwrapped.spec.id, "") if env.unwrapped.spec else None
    wrapper = suggestion and suggestion.settings.get(HYPERPARAM + "env_wrapper")
    return to_text(wrapper) if wrapper else None


def _parts_in_words(parts: list[Space]) -> str:
    if len(parts) > 1 and all(isinstance(part, spaces.Discrete) for part in parts):
        return counted(len(parts), "choice")
    return " and ".join(map(_in_words, parts))


def _in_words(space: Space) -> str:
    if isinstance(space, spaces.Discrete):
        return f"one of {counted(int(space.n), 'value')}"
    if is_image(space):
        return f"an image of {'×'.join(map(str, space.shape or ()))}"
    noun = "number" if isinstance(space, spaces.Box) else "choice"
    return counted(math.prod(space.shape or ()), noun)
