"""Build the environments and the model from a configuration, as a plain SB3 script would."""

import copy
import importlib
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import ActionNoise, NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecNormalize

from ..config.algorithms import RUN_HYPERPARAMS
from ..config.code_references import is_reference, with_arguments
from ..config.parsers import LINEAR_PREFIX
from ..config.policy_kwargs import CLASSES
from ..config.run_config import HYPERPARAM, RunConfig
from ..envs.factory import build_named, make_wrapped_env
from ..envs.importing import import_named
from ..envs.inspect_wrappers import AgentStepCounter, Env, EpisodeCap, EvalTimeLimit
from ..envs.registry import is_light
from ..errors import BadSetting
from .sb3_compat import known_arguments, linear_schedule
from .vec_env.wrapper import ReinsWrapper

_MAX_EVAL_ENVS = 10


def build_eval_env(config: RunConfig, cap: EpisodeCap) -> VecEnv:
    """Build the evaluation VecEnv, with several environments if they are cheap to make.

    Their number divides `eval.episodes`, so that each plays the same number of episodes.
    """

    def factory() -> Env:
        limits = []

        def monitor(env: Env) -> Env:
            limits.append(EvalTimeLimit(env, cap))
            return Monitor(limits[0])

        return ReinsWrapper(
            AgentStepCounter(make_wrapped_env(config, evaluation=True, monitor=monitor), limits[0]), config
        )

    max_envs = _MAX_EVAL_ENVS if is_light(config.eval_source[0]) else 1
    n_envs = max(each for each in range(1, max_envs + 1) if config.eval.episodes % each == 0)
    return wrap_for_evaluation(DummyVecEnv([factory] * n_envs), config)


def wrap_for_evaluation(env: VecEnv, config: RunConfig) -> VecEnv:
    """Wrap `env` as for training, but with frozen `VecNormalize` statistics and raw rewards."""
    return wrap_vec_env(env, config, training=False, norm_reward=False)


def wrap_vec_env(env: VecEnv, config: RunConfig, **overrides: Any) -> VecEnv:
    """Apply the configured VecEnv wrappers, normalisation and frame stacking. `overrides` go to `VecNormalize`.

    As in RL Zoo, frames are stacked after normalisation, but only for an on-policy algorithm with observations that can
    be normalised. Off-policy algorithms store `VecNormalize.get_original_obs()`, which must be stacked already.
    """
    values = config.hyperparams
    for name, arguments in with_arguments(values["vec_env_wrapper"]):
        env = build_named("vec_env_wrapper", name, arguments, env)
    stacks_last = config.algorithm.on_policy and _can_normalize(env.observation_space)
    if values["frame_stack"] and not stacks_last:
        env = VecFrameStack(env, values["frame_stack"])
    env = _normalized(BaseAlgorithm._wrap_env(env), config, overrides)
    return VecFrameStack(env, values["frame_stack"]) if values["frame_stack"] and stacks_last else env


def build_model(config: RunConfig, env: VecEnv, device: str) -> BaseAlgorithm:
    values = copy.deepcopy(config.hyperparams)  # SB3's constructors change their arguments
    algorithm = algorithm_class(config)
    arguments = known_arguments(algorithm, {key: values[key] for key in values if key not in RUN_HYPERPARAMS}, config)
    arguments = {key: _argument(key, value) for key, value in arguments.items()}
    if noise := action_noise(config, env):
        arguments["action_noise"] = noise
    model: BaseAlgorithm = algorithm(_policy(config), env, seed=config.seed, device=device, **arguments)
    return model


def import_policy_classes(config: RunConfig) -> None:
    """Import the user's classes that the policy is made of. A checkpoint names them by modules that this adds."""
    _policy(config)
    _argument("policy_kwargs", copy.deepcopy(config.hyperparams["policy_kwargs"]))


def _policy(config: RunConfig) -> Any:
    name = config.hyperparams["policy"]
    return import_named(HYPERPARAM + "policy", name) if is_reference(name) else name


def build_callbacks(config: RunConfig) -> list[Any]:
    return [build_named("callback", *entry) for entry in with_arguments(config.hyperparams["callback"])]


def algorithm_class(config: RunConfig) -> Any:
    if advice := config.algorithm.missing_library:
        raise BadSetting("algo", advice)
    library = importlib.import_module(config.algorithm.library)
    if not hasattr(library, config.algorithm.title):
        raise BadSetting("algo", f"{library.__name__} {library.__version__} does not have {config.algorithm.title} yet")
    return getattr(library, config.algorithm.title)


def _normalized(env: VecEnv, config: RunConfig, overrides: dict[str, Any]) -> VecEnv:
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
    """Return whether `VecNormalize` should normalise observations of this space.

    Policies scale images themselves, and `VecNormalize` rejects discrete observations.
    """
    return isinstance(space, spaces.Box) and not is_image_space(space)


def _argument(key: str, value: Any) -> Any:
    """Convert a hyperparameter from its form in the settings to what SB3's constructor takes."""
    if isinstance(value, str) and value.startswith(LINEAR_PREFIX):
        # It stays at 0 when the last rollout overshoots the budget.
        return linear_schedule(float(value.removeprefix(LINEAR_PREFIX)), 0.0, 1.0)
    if key == "train_freq" and isinstance(value, list):
        return tuple(value)
    if key == "replay_buffer_class" and value:
        return HerReplayBuffer
    if key == "policy_kwargs" and value:
        return {name: _policy_argument(name, item) for name, item in value.items()}
    return value


def _policy_argument(key: str, value: Any) -> Any:
    if key in CLASSES and value in CLASSES[key]:
        return getattr(importlib.import_module(CLASSES[key][value]), value)
    is_class = key in CLASSES or key.endswith("_class")
    return import_named(HYPERPARAM + "policy_kwargs", value) if is_class and is_reference(value) else value


def action_noise(config: RunConfig, env: VecEnv) -> ActionNoise | None:
    if not (kind := config.hyperparams.get("noise_type")):
        return None
    noise = NormalActionNoise if kind == "normal" else OrnsteinUhlenbeckActionNoise
    shape = env.action_space.shape or ()
    return noise(np.zeros(shape), np.full(shape, config.hyperparams["noise_std"]))
