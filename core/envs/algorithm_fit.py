"""Check a run's algorithm and policy against the environment's spaces."""

import os
from dataclasses import replace

from ..config.algorithms import ALGORITHMS, Algorithm
from ..config.code_references import is_reference
from ..config.run_config import HYPERPARAM, RunConfig
from ..errors import BadSetting
from .description import EnvDescription

_THREADS_FOR_IMAGES = 4


def fitting_algorithms(env: EnvDescription) -> list[Algorithm]:
    """Return the algorithms that support the environment and are installed in its Python."""
    return [each for each in ALGORITHMS.values() if each.library in env.libraries and not _mismatch(each, env)]


def _mismatch(algorithm: Algorithm, env: EnvDescription) -> str | None:
    """Name what the algorithm cannot handle in this environment, or return None if it supports it."""
    if env.action_kind not in algorithm.action_spaces:
        return f"the {env.action_kind} actions"
    if env.observation_kind not in algorithm.policies:
        return f"the {env.observation_kind} observations"
    return (
        "the unmasked actions (there is no action_masks method)" if algorithm.uses_masks and not env.has_masks else None
    )


def fit_config(config: RunConfig, env: EnvDescription) -> RunConfig:
    """Check the settings against the environment, and return them with `policy: auto` and `threads: auto` resolved.

    Resolving them lets the saved configuration repeat the run. A setting that does not fit raises `BadSetting`.
    """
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


def _fit_policy(requested: str, algorithm: Algorithm, env: EnvDescription) -> str:
    fitting = algorithm.policies[env.observation_kind]
    if requested == "auto":
        return fitting
    if (
        requested == fitting
        or is_reference(requested)
        or (requested.startswith("Mlp") and env.observation_kind == "image")
    ):
        return requested
    raise BadSetting(
        HYPERPARAM + "policy", f"{requested} cannot read {env.observation_kind} observations. Use {fitting}"
    )
