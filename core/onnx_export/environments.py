"""Make the environment in which a policy plays for an export's check: the run's own, or a stand-in for it."""

import copy
import itertools
import pickle
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecNormalize

from ..config.run_config import RunConfig
from ..envs.adapters import Space, SpaceAdapter, leaves, part_at
from ..envs.factory import make_wrapped_env
from ..envs.inspect_wrappers import Env, layers_of
from ..errors import BadInput

UNKNOWN_LAYOUT = "Reins cannot tell how the observations were stacked and normalised for this model"

_STAND_IN_EPISODE = 50


class StepRecorder(gym.Wrapper[Any, Any, Any, Any]):
    """Note the present episode's latest observations, and the last action, at the place where an export ends."""

    def __init__(self, env: Env, frames: int) -> None:
        super().__init__(env)
        self._frames = frames
        self.observations: list[Any] = []
        self.action: Any = None

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self.observations = [copy.deepcopy(observation)]
        return observation, info

    def step(self, action: Any) -> Any:
        self.action = copy.deepcopy(action)
        result = self.env.step(action)
        self.observations = [*self.observations, copy.deepcopy(result[0])][-self._frames :]
        return result


def own_environment(config: RunConfig, frames: int) -> tuple[Env, StepRecorder]:
    """Make the evaluation environment, and note what passes between the user's wrappers and Reins' own."""
    env = make_wrapped_env(config, evaluation=True)
    reins_wrappers: list[Any] = layers_of(env)[: isinstance(env, SpaceAdapter) + config.repair.rescale_actions]
    if not reins_wrappers:
        return (recorder := StepRecorder(env, frames)), recorder
    recorder = reins_wrappers[-1].env = StepRecorder(reins_wrappers[-1].env, frames)
    return env, recorder


class StandIn(gym.Env[Any, Any]):
    """Give stored observations, whatever the action, and then random ones. The spaces come from the model's."""

    def __init__(self, model: Any, frames: int, stored: Sequence[Any], statistics: Path | None) -> None:
        self._statistics = vars(pickle.loads(statistics.read_bytes())).get("obs_rms") if statistics else None
        self.action_space = model.action_space
        last = model._last_obs if model._last_original_obs is None else model._last_original_obs
        if isinstance(last, dict):
            last = [dict(zip(last, row, strict=True)) for row in zip(*last.values(), strict=True)]
        candidates = [_one_frame(model.observation_space, frames, is_channels_last=each) for each in (True, False)]
        fitting = (space for space in candidates if any(_fits(each, space) for each in stored))
        space = self.observation_space = next(fitting, candidates[0])
        self._real = [each for each in (*(() if last is None else last), *stored) if _fits(each, space)]
        self.real_observations = len(self._real)
        self._steps = 0
        space.seed(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> Any:
        self._steps += 1
        is_over = not self._steps % _STAND_IN_EPISODE
        return self._random() if is_over else self._observe(), 0.0, False, is_over, {}

    def action_masks(self) -> Any:
        sizes = choice_counts(self.action_space)
        return np.concatenate([self.np_random.permutation(size) >= size // 2 for size in sizes])

    def _observe(self) -> Any:
        return self._real.pop(0) if self._real else self._random()

    def _random(self) -> Any:
        """Return an observation, spread as those of training if that is known. Others would only be clipped."""
        sample = self.observation_space.sample()
        parts = sample if isinstance(sample, dict) else {None: sample}
        known = self._statistics if isinstance(self._statistics, dict) else {None: self._statistics}
        for key, part in parts.items():
            if (spread := known.get(key)) and part.dtype.kind == "f" and spread.mean.shape[:-1] == part.shape[:-1]:
                parts[key] = self.np_random.normal(spread.mean, np.sqrt(spread.var))[..., -part.shape[-1] :].astype(
                    part.dtype
                )
        return parts.get(None, parts)


def choice_counts(space: Any) -> list[int]:
    """Return the number of choices for each component of a discrete action, which is how masks are laid out."""
    if isinstance(space, spaces.MultiBinary):
        return [2] * int(np.prod(space.shape))
    return [int(each) for each in (space.nvec if isinstance(space, spaces.MultiDiscrete) else [space.n])]


def wrapped_as_in_training(env: Env, model: Any, frames: int, statistics: Path | None) -> VecEnv | None:
    """Stack, transpose and normalise in the order that leads to the model's observations. Return None if none does."""
    steps: list[Any] = [partial(BaseAlgorithm._wrap_env, monitor_wrapper=False)]
    steps += [partial(VecFrameStack, n_stack=frames)] if frames > 1 else []
    for order, place in itertools.product(itertools.permutations(steps), range(len(steps) + 1)):
        wrapped: Any = DummyVecEnv([lambda: env])
        try:
            for step in (*order[:place], *([partial(_frozen, statistics)] if statistics else []), *order[place:]):
                wrapped = step(wrapped)
        except (AssertionError, ValueError):  # that is how SB3's wrappers refuse a space
            continue
        if _shapes(wrapped.observation_space) == _shapes(model.observation_space):
            return wrapped if wrapped.action_space == model.action_space else None
    return None


def _frozen(statistics: Path, env: VecEnv) -> VecEnv:
    normalizer = VecNormalize.load(str(statistics), env)
    normalizer.training = False
    return normalizer


def _shapes(space: Space) -> dict[Any, Any]:
    return {path: part.shape for path, part in leaves(space)}


def _fits(observation: Any, space: Space) -> bool:
    try:
        return all(np.shape(part_at(observation, path)) == shape for path, shape in _shapes(space).items())
    except (KeyError, IndexError):
        return False


def _one_frame(space: Space, frames: int, *, is_channels_last: bool) -> Space:
    """Return the space of the observations that were stacked and transposed into `space`."""
    if isinstance(space, spaces.Dict):
        parts = [(key, _one_frame(part, frames, is_channels_last=is_channels_last)) for key, part in space.items()]
        return spaces.Dict(parts)
    if not isinstance(space, spaces.Box):
        return space
    is_image = is_image_space(space)
    if space.shape[0 if is_image else -1] % frames:
        raise BadInput(UNKNOWN_LAYOUT)
    low, high = (np.split(each, frames, 0 if is_image else -1)[-1] for each in (space.low, space.high))
    if is_image and is_channels_last:
        low, high = (each.transpose(1, 2, 0) for each in (low, high))
    return spaces.Box(low, high, dtype=space.dtype)
