"""Inspect the wrappers around a VecEnv, and save and restore their state."""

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

_KNOWN_WRAPPERS = (VecCheckNan, VecFrameStack, VecMonitor, VecNormalize, VecTransposeImage, VecVideoRecorder)


def vec_layers(env: VecEnv) -> list[VecEnvWrapper]:
    """Return the wrappers around a VecEnv, innermost first."""
    return [*vec_layers(env.venv), env] if isinstance(env, VecEnvWrapper) else []


def unknown_layer(env: VecEnv) -> str | None:
    """Return the class name of the first wrapper that Reins does not know, or None.

    Such a wrapper may keep state or change observations in ways that a takeover or a resume cannot reproduce.
    """
    return next((type(each).__name__ for each in vec_layers(env) if not isinstance(each, _KNOWN_WRAPPERS)), None)


def stacks_of(layer: VecFrameStack) -> dict[str | None, Any]:
    """Return the layer's `StackedObservations` by the key of a `Dict` observation, or under None for other spaces."""
    stacked: Any = layer.stacked_obs
    return dict(getattr(stacked, "sub_stacked_observations", {None: stacked}))


def wrapper_state_arrays(env: VecEnv) -> list[Any]:
    """Return the arrays in which `VecFrameStack` and `VecMonitor` keep the state of the current episodes."""
    arrays = []
    for layer in vec_layers(env):
        if isinstance(layer, VecFrameStack):
            arrays += [each.stacked_obs for each in stacks_of(layer).values()]
        elif isinstance(layer, VecMonitor):
            arrays += [layer.episode_returns, layer.episode_lengths]
    return arrays


def restore_wrapper_state(env: VecEnv, saved_arrays: list[Any]) -> None:
    for array, saved in zip(wrapper_state_arrays(env), saved_arrays, strict=True):
        np.copyto(array, saved)
