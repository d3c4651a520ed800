"""Builds from a configuration the environments and the model that a plain SB3 script would."""

import copy
import importlib
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env, unwrap_wrapper
from stable_baselines3.common.noise import ActionNoise, NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from ..config.algorithms import RUN_HYPERPARAMS
from ..config.policy_kwargs import CLASSES
from ..config.spec import RunConfig
from ..config.values import LINEAR_PREFIX
from ..envs.loading import Env, is_light, make_env
from ..errors import BadSetting
from .vec_envs import make_training_vec_env

_WIDEST_EVALUATION = 10


def choose_device(config: RunConfig) -> str:
    if config.device == "cuda" and not torch.cuda.is_available():
        raise BadSetting("device", f"cuda was asked for, but torch {torch.__version__} finds no GPU. Use auto or cpu")
    if config.device != "auto":
        return config.device
    # SB3 itself warns that such models are slower on a GPU.
    small = config.algorithm.on_policy and config.hyperparams["policy"].startswith("Mlp")
    return "cuda" if torch.cuda.is_available() and not small else "cpu"


def build_training_env(config: RunConfig, monitor_prefix: str | None) -> VecEnv:
    return _wrap(make_training_vec_env(config, monitor_prefix), config)


def build_eval_env(config: RunConfig) -> VecEnv:
    """Several episodes run side by side where more instances of the environment cost nothing."""

    def factory() -> Env:
        env = make_env(config.env, config.env_kwargs)
        return env if unwrap_wrapper(env, TimeLimit) else TimeLimit(env, config.eval.max_steps)

    widest = _WIDEST_EVALUATION if is_light(config.env) else 1
    width = max(each for each in range(1, widest + 1) if config.eval.episodes % each == 0)
    return _wrap(make_vec_env(factory, width, config.eval.seed), config, training=False, norm_reward=False)


def build_model(config: RunConfig, env: VecEnv) -> BaseAlgorithm:
    values = copy.deepcopy(config.hyperparams)  # SB3's constructors change their arguments
    arguments = {key: _argument(key, value) for key, value in values.items() if key not in RUN_HYPERPARAMS}
    if noise := action_noise(config, env):
        arguments["action_noise"] = noise
    algorithm = getattr(importlib.import_module(config.algorithm.library), config.algorithm.title)
    model: BaseAlgorithm = algorithm(values["policy"], env, seed=config.seed, device=choose_device(config), **arguments)
    return model


def _wrap(env: VecEnv, config: RunConfig, **overrides: Any) -> VecEnv:
    # Images are transposed first: off-policy buffers store what VecNormalize was given.
    env = BaseAlgorithm._wrap_env(env)
    normalize = config.hyperparams["normalize"]
    if normalize is False:
        return env
    arguments = {"gamma": config.hyperparams["gamma"], **(normalize if isinstance(normalize, dict) else {})}
    space = env.observation_space
    if isinstance(space, spaces.Dict):
        arguments["norm_obs_keys"] = [key for key, part in space.items() if _can_normalize(part)]
    if not (arguments.get("norm_obs_keys") or _can_normalize(space)):
        arguments["norm_obs"] = False
    return VecNormalize(env, **(arguments | overrides))


def _can_normalize(space: spaces.Space[Any]) -> bool:
    """Policies scale images themselves, and VecNormalize rejects discrete observations."""
    return isinstance(space, spaces.Box) and not is_image_space(space)


def _argument(key: str, value: Any) -> Any:
    if isinstance(value, str) and value.startswith(LINEAR_PREFIX):
        # SB3's own class: it loads without Reins, and stays at 0 when the last rollout overshoots the budget.
        return LinearSchedule(float(value.removeprefix(LINEAR_PREFIX)), 0.0, 1.0)
    if key == "train_freq" and isinstance(value, list):
        return tuple(value)
    if key == "replay_buffer_class" and value:
        return HerReplayBuffer
    if key == "policy_kwargs" and value:
        return {name: _import_class(name, item) if name in CLASSES else item for name, item in value.items()}
    return value


def _import_class(key: str, name: str) -> Any:
    return getattr(importlib.import_module(CLASSES[key][name]), name)


def action_noise(config: RunConfig, env: VecEnv) -> ActionNoise | None:
    if not (kind := config.hyperparams.get("noise_type")):
        return None
    noise = NormalActionNoise if kind == "normal" else OrnsteinUhlenbeckActionNoise
    shape = env.action_space.shape or ()
    return noise(np.zeros(shape), np.full(shape, config.hyperparams["noise_std"]))
