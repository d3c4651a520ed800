"""Skip the checks and deep copies with which SB3 passes on each observation, where it is a plain array."""

from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

Replacement = tuple[Any, str, Callable[..., Any]]
"""An object, the name of one of its methods, and a faster function that gives the same result."""


def faster_conversions(model: Any) -> Iterator[Replacement]:
    """Yield replacements for the methods that lie between the environments and the networks' first layer."""
    env = model.env.unwrapped
    buffers = env.buf_obs if type(env) is DummyVecEnv else {}
    if [*buffers] == [None] and not any(each.dtype.hasobject for each in buffers.values()):
        yield env, "_obs_from_buf", MethodType(lambda self: self.buf_obs[None].copy(), env)
    space = model.policy.observation_space
    if type(space) is not spaces.Box or not space.shape or is_image_space(space):
        return
    yield model.policy, "obs_to_tensor", _batch_to_tensor(model.policy)
    for module in filter(_only_flattens, model.policy.modules()):
        yield module, "extract_features", lambda observations, *_: observations.float().flatten(1)


def _batch_to_tensor(policy: Any) -> Callable[[Any], tuple[Any, bool]]:
    usual = policy.obs_to_tensor
    shape = policy.observation_space.shape
    device = policy.device

    def obs_to_tensor(observation: Any) -> tuple[Any, bool]:
        if type(observation) is np.ndarray and observation.shape[1:] == shape:
            return torch.from_numpy(observation.copy()).to(device), True
        return usual(observation)  # type: ignore[no-any-return]

    return obs_to_tensor


def _only_flattens(module: Any) -> bool:
    """Say whether a module's `extract_features` gives one flattened tensor. An actor-critic's may give two."""
    gives_two = hasattr(module, "pi_features_extractor") and not module.share_features_extractor
    return isinstance(module, BaseModel) and type(module.features_extractor) is FlattenExtractor and not gives_two
