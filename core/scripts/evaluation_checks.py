"""Check the environment that a script evaluates on, whether through `EvalCallback` or `evaluate_policy`."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, is_vecenv_wrapped

from ..envs.inspect_wrappers import Env, layers_of, time_limit_of
from ..findings import catalogue
from ..findings.finding import Finding
from ..training.checkpoint.callback_state import with_children
from .script_lines import CallSite


def check_callbacks(step: int, model: Any, callback: Any, site: CallSite) -> Iterator[Finding]:
    """Check each `EvalCallback` that `learn()` has been given."""
    for each in with_children(callback) if callback else ():
        if isinstance(each, EvalCallback) and each.eval_freq > 0:
            place = site.place_of(r"EvalCallback\(")
            if _needs_masks(model) and type(each)._on_step is EvalCallback._on_step:
                yield catalogue.missing_masks(step, place, is_callback=True)
            yield from _check_env(step, each.eval_env, model.env, site, place)


def check_evaluation(step: int, model: Any, env: Any, training_env: VecEnv | None, site: CallSite) -> Iterator[Finding]:
    """Check a call of SB3's `evaluate_policy`. `training_env` is that of a `learn()` under way, if any."""
    if _needs_masks(model):
        yield catalogue.missing_masks(step, site.place, is_callback=False)
    yield from _check_env(step, env, training_env, site, site.place)


def _check_env(step: int, env: Any, training_env: VecEnv | None, site: CallSite, place: str) -> Iterator[Finding]:
    if training_env is not None and not _identities(env).isdisjoint(_identities(training_env)):
        yield catalogue.shared_eval_env(step, place)
    is_counted_outside = isinstance(env, VecEnv) and is_vecenv_wrapped(env, VecMonitor)
    if not is_counted_outside and any(map(_ends_unseen, _single_envs(env))):
        yield catalogue.uncounted_episodes(step, site.place_of(r"TimeLimit\(|max_episode_steps"))


def _needs_masks(model: Any) -> bool:
    return any(kind.__name__ == "MaskablePPO" for kind in type(model).__mro__)


def _single_envs(env: Any) -> list[Env]:
    """Return the environments in this process that an environment or a VecEnv consists of."""
    if isinstance(env, VecEnv):
        return list(env.unwrapped.envs) if isinstance(env.unwrapped, DummyVecEnv) else []
    return [env] if isinstance(env, gym.Env) else []


def _identities(env: Any) -> set[int]:
    return {id(each.unwrapped) for each in (env, *_single_envs(env)) if hasattr(each, "unwrapped")}


def _ends_unseen(env: Env) -> bool:
    """Say whether the strictest time limit is outside every `Monitor`."""
    monitor = next((each for each in layers_of(env) if isinstance(each, Monitor)), None)
    return monitor is not None and time_limit_of(monitor) != time_limit_of(env)
