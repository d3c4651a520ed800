"""The wrappers around a VecEnv, as far as Reins has to see through them."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
    VecVideoRecorder,
)

_UNDERSTOOD = (VecCheckNan, VecFrameStack, VecMonitor, VecNormalize, VecTransposeImage, VecVideoRecorder)


def vec_layers(env: VecEnv) -> list[VecEnvWrapper]:
    """Innermost first."""
    return [*vec_layers(env.venv), env] if isinstance(env, VecEnvWrapper) else []


def unknown_layer(env: VecEnv) -> str | None:
    """A wrapper that may keep state or change observations in ways that Reins cannot follow."""
    return next((type(each).__name__ for each in vec_layers(env) if not isinstance(each, _UNDERSTOOD)), None)


def stacks_of(layer: VecFrameStack) -> dict[str | None, Any]:
    """By the key of a Dict observation, or None."""
    stacked: Any = layer.stacked_obs
    return dict(getattr(stacked, "sub_stacked_observations", {None: stacked}))


def memories_of(env: VecEnv) -> list[Any]:
    """The arrays in which the wrappers remember the episodes under way."""
    arrays = []
    for layer in vec_layers(env):
        if isinstance(layer, VecFrameStack):
            arrays += [each.stacked_obs for each in stacks_of(layer).values()]
        elif isinstance(layer, VecMonitor):
            arrays += [layer.episode_returns, layer.episode_lengths]
    return arrays


def restore_memories(env: VecEnv, memories: list[Any]) -> None:
    for array, saved in zip(memories_of(env), memories, strict=True):
        np.copyto(array, saved)
