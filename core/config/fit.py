"""Fits a configuration to its environment's spaces, or says why it cannot be."""

import os
from dataclasses import replace

from ..envs.description import EnvDescription
from ..errors import BadSetting
from .algorithms import ALGORITHMS, Algorithm
from .spec import HYPERPARAM, RunConfig

_POLICY_FOR = {"vector": "MlpPolicy", "image": "CnnPolicy", "dict": "MultiInputPolicy"}
_THREADS_FOR_IMAGES = 4


def fitting_algorithms(env: EnvDescription) -> list[Algorithm]:
    return [algorithm for algorithm in ALGORITHMS.values() if env.action_kind in algorithm.action_spaces]


def fit_config(config: RunConfig, env: EnvDescription) -> RunConfig:
    """Also settles `policy: auto` and `threads: auto`, so that the saved configuration repeats the run."""
    values = config.hyperparams
    if env.action_kind not in config.algorithm.action_spaces:
        others = ", ".join(algorithm.title for algorithm in fitting_algorithms(env))
        problem = f"{config.algorithm.title} cannot take the {env.action_kind} actions of {config.env}. These can"
        raise BadSetting("algo", f"{problem}: {others}")
    if values.get("use_sde") and env.action_kind != "Box":
        raise BadSetting(HYPERPARAM + "use_sde", f"needs continuous actions, and those of {config.env} are not")
    if env.observation_kind == "dict" and not config.algorithm.on_policy:
        for key in ("n_steps", "optimize_memory_usage"):
            if values[key] != config.algorithm.hyperparams[key].default:
                raise BadSetting(HYPERPARAM + key, "SB3 does not support this with Dict observations")
    policy = _fit_policy(values["policy"], env)
    threads = config.threads
    if threads == "auto":
        # Small networks gain nothing from a second thread, and lose much when another core is busy.
        threads = min(_THREADS_FOR_IMAGES, os.cpu_count() or 1) if env.has_images and policy != "MlpPolicy" else 1
    return replace(config, threads=threads, hyperparams=values | {"policy": policy})


def _fit_policy(asked: str, env: EnvDescription) -> str:
    fitting = _POLICY_FOR[env.observation_kind]
    if asked == "auto":
        return fitting
    if asked == fitting or (asked == "MlpPolicy" and env.observation_kind == "image"):
        return asked
    raise BadSetting(HYPERPARAM + "policy", f"{asked} cannot read {env.observation_kind} observations. Use {fitting}")
