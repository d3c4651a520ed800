"""Turn the user's demonstrations into batches for the policy, with the current normalisation statistics."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from ...runs.demonstrations import Arrays
from ..takeover.transitions import observations_in
from ..vec_env.wrapped_observations import Observation, WrappedObservations, per_key, split_at_storage

_NOISE_SCALE = 0.2
"""The scale of the observation noise, in standard deviations of the batch."""


class DemonstrationDataset:
    """Hold demonstrations end to end, with one row for each step."""

    def __init__(self, env: VecEnv, episodes: list[Arrays]) -> None:
        self.lengths = np.array([len(each["rewards"]) for each in episodes])
        self.ends = np.cumsum(self.lengths)
        index_in_segment = np.concatenate([np.arange(length) for length in self.lengths])
        stored = per_key(np.concatenate, [observations_in(each) for each in episodes])
        self._observations = WrappedObservations(split_at_storage(env)[1], stored, index_in_segment)
        self.actions = np.concatenate([each["actions"] for each in episodes])

    def observations(self, rows: Any) -> Observation:
        """Return the observations of `rows`, as the policy would get them from the VecEnv."""
        return self._observations[rows]

    def noisy_observations(self, rows: Any, random: np.random.Generator) -> Observation:
        """Return the observations of `rows`, with Gaussian noise added to those that are floating-point."""

        def with_noise(parts: list[Any]) -> Any:
            if (values := parts[0]).dtype.kind != "f":
                return values
            return values + _NOISE_SCALE * values.std(0) * random.standard_normal(values.shape, np.float32)

        return per_key(with_noise, [self.observations(rows)])


def mismatch(env: VecEnv, episode: Arrays) -> str | None:
    """Return why this environment cannot have produced the episode, or None if it can."""
    layers = split_at_storage(env)[1]
    space = (layers[0].venv if layers else env).observation_space
    wanted = {key: part.shape for key, part in space.items()} if isinstance(space, spaces.Dict) else space.shape
    for name in ("observations", "next_observations"):
        if (shape := per_key(lambda parts: parts[0].shape[1:], [observations_in(episode, name)])) != wanted:
            return f"its {name} have the shape {shape}, and the environment's have {wanted}"
    actions = np.asarray(episode["actions"])
    choices = env.action_space
    if actions.shape[1:] != choices.shape or any(each.astype(choices.dtype) not in choices for each in actions):
        return f"its actions are not those of {choices}"
    return None
