"""Train with some settings for a few seconds, to measure their speed. This runs in a `ChildTask`."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from queue import SimpleQueue
from time import perf_counter

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from ..config.run_config import HYPERPARAM, RunConfig, Settings
from ..envs.algorithm_fit import fit_config
from ..errors import BadSetting
from .builder import build_model, wrap_vec_env
from .device import choose_device, gpu_hidden, why_no_gpu
from .speedups import speed_up
from .vec_env.builder import build_training_env
from .vec_env.call_env_wrappers import EnvAccess

_LONGEST_FACTOR = 3
_SECONDS_FOR_A_FIRST_UPDATE = 20
_NO_END = 10**12


def time_trials(
    config: RunConfig, seconds: float, requests: "SimpleQueue[tuple[Settings, Path]]"
) -> Iterator[tuple[float, str, int, bool]]:
    """Time each change of the settings that arrives, with a folder for its scratch files.

    Yield the steps per second, the device and the threads that were used, and whether there is a usable GPU.
    """
    has_gpu = not why_no_gpu()
    with nullcontext() if has_gpu else gpu_hidden():
        while True:
            changes, folder = requests.get()
            yield (*_time(_shortened(config.changed(changes)), seconds, folder), has_gpu)


def _shortened(config: RunConfig) -> RunConfig:
    """Return settings whose first seconds take as long for each step as the whole run would."""
    values = config.hyperparams
    changes: Settings = {}
    if "n_epochs" in values:  # the update's time grows with the rollout, so a short one has the same proportions
        whole_minibatches = math.lcm(values["batch_size"], config.n_envs) // config.n_envs
        changes["n_steps"] = min(values["n_steps"], whole_minibatches)
    if "learning_starts" in values and not values["replay_buffer_class"]:  # HER needs a whole episode first
        changes["learning_starts"] = 0
    if "exploration_final_eps" in values:  # a random action is cheaper than the policy's
        changes["exploration_initial_eps"] = values["exploration_final_eps"]
    return config.changed({HYPERPARAM + key: value for key, value in changes.items()})


def _time(config: RunConfig, seconds: float, folder: Path) -> tuple[float, str, int]:
    with closing(build_training_env(config, f"{folder}{os.sep}", folder)) as env:
        if isinstance(description := EnvAccess(env, config, folder).call("describe"), BadSetting):
            raise description
        config = fit_config(config, description)
        torch.set_num_threads(int(config.threads))
        model = build_model(config, wrap_vec_env(env, config), choose_device(config))
        model.set_logger(Logger(None, []))
        timer = _Timer(seconds)
        with speed_up(model, config) as around_update, around_update():
            model.learn(_NO_END, timer)
    return timer.steps_per_second, model.device.type, int(config.threads)


class _Timer(BaseCallback):
    """Time whole rollouts with their updates, without the first, and end `learn()` after `seconds` of them.

    If they take too long for that, it makes do with the first, or with a part of a very slow first rollout.
    """

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds
        self._start = 0.0, 0
        self._boundaries: list[tuple[float, int]] = []
        self.steps_per_second = 0.0

    def _on_training_start(self) -> None:
        self._start = perf_counter(), 0

    def _on_rollout_start(self) -> None:
        if self.model._n_updates:
            self._boundaries.append((perf_counter(), self.model.num_timesteps))

    def _on_step(self) -> bool:
        now = perf_counter()
        ends = self._boundaries
        has_enough = ends and ends[-1][0] - ends[0][0] >= self._seconds
        limit = _LONGEST_FACTOR * self._seconds if ends else _SECONDS_FOR_A_FIRST_UPDATE
        if not (has_enough or now - self._start[0] > limit):
            return True
        first, *_, last = ends if ends[1:] else (self._start, *(ends or [(now, self.model.num_timesteps)]))
        self.steps_per_second = (last[1] - first[1]) / (last[0] - first[0])
        return False
