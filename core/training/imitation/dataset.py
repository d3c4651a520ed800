"""Turn the user's demonstrations into batches for the policy, with the current normalisation statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize, VecTransposeImage

from ...runs.demonstrations import Arrays
from ..takeover.transitions import Observation, observations_in
from ..vec_env.vec_wrapper_state import stacks_of, vec_layers

_NOISE_SCALE = 0.2
"""The scale of the observation noise, in standard deviations of the batch."""


class DemonstrationDataset:
    """Hold demonstrations end to end, with one row for each step."""

    def __init__(self, env: VecEnv, episodes: list[Arrays]) -> None:
        self._layers = _layers_above_storage(env)
        self.lengths = np.array([len(each["rewards"]) for each in episodes])
        self.ends = np.cumsum(self.lengths)
        self._index_in_segment = np.concatenate([np.arange(length) for length in self.lengths])
        self._observations = _per_key(np.concatenate, [observations_in(each) for each in episodes])
        self.actions = np.concatenate([each["actions"] for each in episodes])

    def observations(self, rows: Any) -> Observation:
        """Return the observations of `rows`, as the policy would get them from the VecEnv."""
        return self._wrapped_observations(len(self._layers), rows)

    def noisy_observations(self, rows: Any, random: np.random.Generator) -> Observation:
        """Return the observations of `rows`, with Gaussian noise added to those that are floating-point."""

        def with_noise(parts: list[Any]) -> Any:
            if (values := parts[0]).dtype.kind != "f":
                return values
            return values + _NOISE_SCALE * values.std(0) * random.standard_normal(values.shape, np.float32)

        return _per_key(with_noise, [self.observations(rows)])

    def _wrapped_observations(self, depth: int, rows: Any) -> Observation:
        """Return the observations of `rows` after the innermost `depth` wrappers have transformed them."""
        if not depth:
            return _per_key(lambda parts: parts[0][rows], [self._observations])
        layer = self._layers[depth - 1]
        if isinstance(layer, VecFrameStack):
            return self._stacked(layer, depth - 1, rows)
        below = self._wrapped_observations(depth - 1, rows)
        if isinstance(layer, VecTransposeImage):
            return layer.transpose_observations(below)
        return layer.normalize_obs(below) if isinstance(layer, VecNormalize) else below

    def _stacked(self, layer: VecFrameStack, depth: int, rows: Any) -> Observation:
        """Stack each row's observation with the earlier ones, as `VecFrameStack` does.

        Frames from before the start of a segment are zeros, as they are before an episode.
        """
        stacks = stacks_of(layer)
        frames = []
        for back in reversed(range(next(iter(stacks.values())).n_stack)):
            exists = self._index_in_segment[rows] >= back
            frame = self._wrapped_observations(depth, np.where(exists, rows - back, rows))
            frames.append(_per_key(lambda parts, kept=exists: (parts[0].T * kept).T, [frame]))  # type: ignore[misc]
        joined = {
            key: np.concatenate([each if key is None else each[key] for each in frames], stack.stack_dimension)
            for key, stack in stacks.items()
        }
        return joined.get(None, joined)


def mismatch(env: VecEnv, episode: Arrays) -> str | None:
    """Return why this environment cannot have produced the episode, or None if it can."""
    layers = _layers_above_storage(env)
    space = (layers[0].venv if layers else env).observation_space
    wanted = {key: part.shape for key, part in space.items()} if isinstance(space, spaces.Dict) else space.shape
    for name in ("observations", "next_observations"):
        if (shape := _per_key(lambda parts: parts[0].shape[1:], [observations_in(episode, name)])) != wanted:
            return f"its {name} have the shape {shape}, and the environment's have {wanted}"
    actions = np.asarray(episode["actions"])
    choices = env.action_space
    if actions.shape[1:] != choices.shape or any(each.astype(choices.dtype) not in choices for each in actions):
        return f"its actions are not those of {choices}"
    return None


def _layers_above_storage(env: VecEnv) -> list[Any]:
    """Return `VecNormalize` and the wrappers outside it, since steps are stored as `VecNormalize` is given them."""
    layers = vec_layers(env)
    return layers[next((place for place, each in enumerate(layers) if isinstance(each, VecNormalize)), len(layers)) :]


def _per_key(function: Callable[[list[Any]], Any], observations: list[Observation]) -> Any:
    if isinstance(observations[0], dict):
        return {key: function([each[key] for each in observations]) for key in observations[0]}
    return function(observations)
