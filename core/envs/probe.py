"""Makes one throwaway instance of an environment to read its spaces."""

import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ..display import counted
from ..errors import BadInput, BadSetting
from .description import EnvDescription
from .loading import Env, make_env

Space = spaces.Space[Any]

_FLAT_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
_SMALLEST_CNN_IMAGE = 36


def describe_env(name: str, env_kwargs: Mapping[str, Any]) -> EnvDescription:
    try:
        env = make_env(name, env_kwargs)
        try:
            return _describe(env)
        finally:
            env.close()
    except BadInput:
        raise
    except Exception as error:
        reason = str(error).partition(" was raised from the environment creator")[0]
        raise BadSetting("env", f"could not make {name}: {type(error).__name__}: {reason}{_place(error)}") from error


def is_image(space: Space) -> bool:
    """SB3's own rule, which cannot be imported without torch."""
    if not isinstance(space, spaces.Box) or len(space.shape) != 3 or space.dtype != np.uint8:
        return False
    return bool(np.all(space.low == 0) and np.all(space.high == 255))


def _describe(env: Env) -> EnvDescription:
    observations, actions = env.observation_space, env.action_space
    is_dict = isinstance(observations, spaces.Dict)
    parts = list(observations.values()) if isinstance(observations, spaces.Dict) else [observations]
    for role, space in [*(("observations", part) for part in parts), ("actions", actions)]:
        if not isinstance(space, _FLAT_SPACES):
            raise BadSetting("env", f"SB3 cannot train on {type(space).__name__} {role}")
    if isinstance(actions, spaces.Box) and not actions.is_bounded():
        raise BadSetting("env", "SB3 needs continuous actions to have finite bounds")
    images = [part for part in parts if is_image(part)]
    fits_cnn = bool(images) and sorted(images[0].shape or ())[1] >= _SMALLEST_CNN_IMAGE
    return EnvDescription(
        action_kind=next(kind.__name__ for kind in _FLAT_SPACES if isinstance(actions, kind)),
        observation_kind="dict" if is_dict else "image" if fits_cnn else "vector",
        has_images=bool(images),
        has_goals=is_dict and env.has_wrapper_attr("compute_reward"),
        has_masks=env.has_wrapper_attr("action_masks"),
        summary=f"Observes {' and '.join(map(_in_words, parts))}; acts with {_in_words(actions)}.",
    )


def _in_words(space: Space) -> str:
    if isinstance(space, spaces.Discrete):
        return f"one of {counted(int(space.n), 'value')}"
    if is_image(space):
        return f"a {'×'.join(map(str, space.shape or ()))} image"
    noun = "number" if isinstance(space, spaces.Box) else "choice"
    return counted(int(np.prod(space.shape or ())), noun)


def _place(error: Exception) -> str:
    """The deepest line that is neither Reins', Gymnasium's nor Python's own."""
    ours = (str(Path(__file__).parent), str(Path(gym.__file__).parent), "<", str(Path(traceback.__file__).parent))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
