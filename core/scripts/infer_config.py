"""Infer the settings of a model that a script has built, as far as settings can express them."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

from ..config.algorithms import ALGORITHMS, Algorithm
from ..config.hyperparams import NORMALIZE_KEYS, SCHEDULES
from ..config.policy_kwargs import CLASSES
from ..config.run_config import HYPERPARAM, SCRIPTED, RunConfig, Settings, parse_config
from ..config.step_budget import NO_END
from ..doctor.error_boundary import ErrorBoundary, Part
from ..envs.script_env import as_setting
from ..training.vec_env.call_env_wrappers import EnvAccess
from ..training.vec_env.vec_wrapper_state import stacks_of, unknown_layer, vec_layers

_NOISES: dict[type, str] = {NormalActionNoise: "normal", OrnsteinUhlenbeckActionNoise: "ornstein-uhlenbeck"}


def config_of(model: Any, envs: EnvAccess, reins: RunConfig, steps: float, boundary: ErrorBoundary) -> RunConfig:
    """Return the configuration that describes a script's model and environment.

    `reins` supplies the settings that are Reins' own. A hyperparameter that no setting can express, or that cannot be
    read, becomes `SCRIPTED`.
    """
    algorithm = _algorithm_of(model)
    settings = {key: value for key, value in reins.to_settings().items() if not key.startswith(HYPERPARAM)}
    recipe = boundary.retry(Part.SCRIPT_SETTINGS, envs.call, "recipe") if envs.has_single_envs else None
    if recipe and (layer := unknown_layer(model.env)):
        recipe["left_out"].append(layer)
    settings |= {
        "env": envs.call("title") if envs.has_single_envs else type(model.env.unwrapped).__name__,
        "script_env": recipe,
        "algo": algorithm.name,
        "steps": math.ceil(min(max(steps, 1), NO_END)),
        "seed": int(model.seed or 0) % 2**31,
        "device": "cuda" if model.device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "vec_env": "subproc" if isinstance(model.env.unwrapped, SubprocVecEnv) else "dummy",
    }
    values = boundary.retry(Part.SCRIPT_SETTINGS, _hyperparams, model, algorithm)
    if values is None:
        values = dict.fromkeys(algorithm.hyperparams, SCRIPTED) | {"n_envs": model.n_envs}
    for key, value in values.items():
        settings[HYPERPARAM + key] = 1 if key == "n_envs" else SCRIPTED
        with suppress(ValueError):
            settings[HYPERPARAM + key] = algorithm.hyperparams[key].parse(as_setting(value, keep_tuples=False))
    return parse_config(settings)


def _algorithm_of(model: Any) -> Algorithm:
    """Return the algorithm of the model's nearest base class that Reins knows, or else DQN or A2C."""
    by_title = {each.title: each for each in ALGORITHMS.values()}
    known = next((by_title[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in by_title), None)
    return known or ALGORITHMS["dqn" if isinstance(model, OffPolicyAlgorithm) else "a2c"]


def _hyperparams(model: Any, algorithm: Algorithm) -> Settings:
    values = {key: vars(model)[key] for key in algorithm.hyperparams if key in vars(model)}
    stacks = [
        next(iter(stacks_of(each).values())).n_stack
        for each in vec_layers(model.env)
        if isinstance(each, VecFrameStack)
    ]
    normalizer = model.get_vec_normalize_env()
    aliases = {kind: name for name, kind in model.policy_aliases.items()}
    values |= {
        "policy": aliases.get(model.policy_class),
        "policy_kwargs": _policy_kwargs(model),
        "normalize": {key: getattr(normalizer, key) for key in NORMALIZE_KEYS} if normalizer else False,
        "frame_stack": stacks[0] if stacks else None,
        "stats_window_size": model._stats_window_size,
    }
    values["use_rms_prop"] = "optimizer_class" in model.policy_kwargs  # A2C keeps no other trace of it
    for key in SCHEDULES:
        values |= {key: number_behind(values[key])} if callable(values.get(key)) else {}
    if isinstance(model, OffPolicyAlgorithm):
        frequency: Any = model.train_freq
        noise: Any = getattr(model.action_noise, "base_noise", model.action_noise)
        buffer = type(model.replay_buffer).__name__
        values |= {
            "train_freq": frequency.frequency if frequency.unit.value == "step" else [frequency.frequency, "episode"],
            "replay_buffer_class": None if type(model.replay_buffer).__module__.endswith("common.buffers") else buffer,
            "noise_type": noise and _NOISES.get(type(noise), noise),
        }
        values |= {"noise_std": float(max(np.ravel(noise._sigma)))} if type(noise) in _NOISES else {}
    return {key: value for key, value in values.items() if key in algorithm.hyperparams}


def _policy_kwargs(model: Any) -> dict[str, Any] | None:
    """Return the policy's arguments, with the libraries' classes by name. SAC copies its own `use_sde` into them."""
    arguments = {key: each for key, each in model.policy_kwargs.items() if each is not None and key != "use_sde"}
    for key, modules in CLASSES.items():
        name = getattr(arguments.get(key), "__name__", None)
        if name in modules and arguments[key].__module__.startswith(modules[name]):
            arguments[key] = name
    return arguments or None


def number_behind(function: Any) -> Any:
    """Return the number behind one of SB3's constant schedules, and any other schedule unchanged.

    SB3 turns a number into a `ConstantSchedule` inside a `FloatSchedule`, or in older versions into a `constant_fn`. A
    user's own function is never called, because it may count its calls.
    """
    inner = getattr(function, "value_schedule", function)
    is_from_sb3 = (getattr(inner, "__module__", None) or "").startswith("stable_baselines3")
    if is_from_sb3 and hasattr(inner, "val"):
        return inner.val
    if is_from_sb3 and "constant_fn" in getattr(inner, "__qualname__", ""):
        return inner(1.0)
    return function
