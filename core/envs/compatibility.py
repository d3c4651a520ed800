"""Fits a configuration to its environment's spaces, or says why it cannot be."""

import os
from dataclasses import replace

from ..config.algorithms import ALGORITHMS, Algorithm
from ..config.references import is_named
from ..config.run_config import HYPERPARAM, RunConfig
from ..errors import BadSetting
from .description import EnvDescription

_THREADS_FOR_IMAGES = 4


def fitting_algorithms(env: EnvDescription) -> list[Algorithm]:
    """Of those that are installed beside the environment."""
    return [each for each in ALGORITHMS.values() if each.library in env.libraries and not _mismatch(each, env)]


def _mismatch(algorithm: Algorithm, env: EnvDescription) -> str | None:
    if env.action_kind not in algorithm.action_spaces:
        return f"the {env.action_kind} actions"
    if env.observation_kind not in algorithm.policies:
        return f"the {env.observation_kind} observations"
    return (
        "the unmasked actions (there is no action_masks method)" if algorithm.uses_masks and not env.has_masks else None
    )


def fit_config(config: RunConfig, env: EnvDescription) -> RunConfig:
    """Also settles `policy: auto` and `threads: auto`, so that the saved configuration repeats the run."""
    values = config.hyperparams
    if values["frame_stack"] and not env.can_stack:
        raise BadSetting(HYPERPARAM + "frame_stack", "SB3 stacks only Box observations, or a Dict of them")
    if mismatch := _mismatch(config.algorithm, env):
        others = ", ".join(algorithm.title for algorithm in fitting_algorithms(env))
        raise BadSetting(
            "algo", f"{config.algorithm.title} cannot take {mismatch} of {config.env}. These can: {others}"
        )
    if values.get("replay_buffer_class") and not env.has_goals:
        problem = "needs a goal environment: Dict observations with goals, and a compute_reward method"
        raise BadSetting(HYPERPARAM + "replay_buffer_class", problem)
    if values.get("use_sde") and env.action_kind != "Box":
        raise BadSetting(HYPERPARAM + "use_sde", f"needs continuous actions, and those of {config.env} are not")
    if env.observation_kind == "dict" and not config.algorithm.on_policy:
        for key in ("n_steps", "optimize_memory_usage"):
            if values[key] != config.algorithm.hyperparams[key].default:
                raise BadSetting(HYPERPARAM + key, "SB3 does not support this with Dict observations")
    policy = _fit_policy(values["policy"], config.algorithm, env)
    threads = config.threads
    if threads == "auto":
        # Small networks gain nothing from a second thread, and lose much when another core is busy.
        threads = (
            min(_THREADS_FOR_IMAGES, os.cpu_count() or 1) if env.has_images and not policy.startswith("Mlp") else 1
        )
    return replace(config, threads=threads, hyperparams=values | {"policy": policy})


def _fit_policy(asked: str, algorithm: Algorithm, env: EnvDescription) -> str:
    fitting = algorithm.policies[env.observation_kind]
    if asked == "auto":
        return fitting
    if asked == fitting or is_named(asked) or (asked.startswith("Mlp") and env.observation_kind == "image"):
        return asked
    raise BadSetting(HYPERPARAM + "policy", f"{asked} cannot read {env.observation_kind} observations. Use {fitting}")
