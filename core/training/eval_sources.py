"""Where evaluation episodes are played: in a second environment, or in a simulator's only one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium as gym
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from ..config.spec import RunConfig
from ..doctor.explaining import SIMULATOR_ADVICE, Diagnosed, explain
from ..envs.capping import Capped, EpisodeCap
from ..envs.tap import Tap
from ..errors import BadInput
from .builder import build_eval_env, wrap_for_evaluation


def second_env(config: RunConfig, keepalive: str | None, cap: EpisodeCap) -> VecEnv:
    """`keepalive` is a method that the first environment seems to have for that."""
    try:
        return build_eval_env(config, cap)
    except BadInput:
        raise
    except Exception as error:
        finding = explain(error, 0)
        if config.eval_source != (config.env, config.env_kwargs):
            raise Diagnosed(finding) from error
        message = f"A second environment, for evaluation, could not be made: {finding.message}. {SIMULATOR_ADVICE}"
        fix = {"simulator.single_instance": True, "hyperparams.n_envs": 1, "vec_env": "dummy"}
        fix = {key: value for key, value in fix.items() if config.to_settings()[key] != value}
        fix |= {"simulator.keepalive": keepalive} if keepalive and not config.simulator.keepalive else {}
        advice = "Or turn evaluation off, with eval.every=0."
        raise Diagnosed(replace(finding, message=message, advice=advice, fix=fix)) from error


class _Borrowed(gym.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """It goes back to its owner."""


def borrowed_env(tap: Tap, config: RunConfig, cap: EpisodeCap) -> VecEnv:
    return wrap_for_evaluation(DummyVecEnv([lambda: Monitor(Capped(_Borrowed(tap), cap))]), config)


@contextmanager
def lent(tap: Tap) -> Iterator[None]:
    """Training finds its random generator and its monitor file as it left them."""
    monitor, inner = unwrap_wrapper(tap, Monitor), tap.unwrapped
    writer, generator = monitor and monitor.results_writer, inner._np_random  # type: ignore[attr-defined]
    if monitor:
        monitor.results_writer = None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        inner._np_random = generator
        if monitor:
            monitor.results_writer = writer  # type: ignore[attr-defined]
