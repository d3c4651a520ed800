"""Apply a VecEnv's wrappers to stored observations, as they were applied to live ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize, VecTransposeImage

from .vec_wrapper_state import stacks_of, vec_layers

Observation = Any
"""An array, or a dict of arrays."""


class WrappedObservations:
    """Transpose, normalise and stack rows of observations, as `layers` do with their present statistics.

    `index_in_segment` gives each row's position in its episode, which says how many earlier rows a stack may use.
    """

    def __init__(self, layers: Sequence[Any], observations: Observation, index_in_segment: Any) -> None:
        self._layers = layers
        self._observations = observations
        self._index_in_segment = index_in_segment

    def __getitem__(self, rows: Any) -> Observation:
        return self._through(len(self._layers), rows)

    def _through(self, depth: int, rows: Any) -> Observation:
        """Return the observations of `rows` after the innermost `depth` wrappers have transformed them."""
        if not depth:
            return per_key(lambda parts: parts[0][rows], [self._observations])
        layer = self._layers[depth - 1]
        if isinstance(layer, VecFrameStack):
            return self._stacked(layer, depth - 1, rows)
        below = self._through(depth - 1, rows)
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
            frame = self._through(depth, np.where(exists, rows - back, rows))
            frames.append(per_key(lambda parts, kept=exists: (parts[0].T * kept).T, [frame]))  # type: ignore[misc]
        joined = {
            key: np.concatenate([each if key is None else each[key] for each in frames], stack.stack_dimension)
            for key, stack in stacks.items()
        }
        return joined.get(None, joined)


def split_at_storage(env: VecEnv) -> tuple[list[Any], list[Any]]:
    """Return the wrappers inside `VecNormalize`, and the rest. Steps are stored as `VecNormalize` is given them."""
    layers = vec_layers(env)
    place = next((place for place, each in enumerate(layers) if isinstance(each, VecNormalize)), len(layers))
    return layers[:place], layers[place:]


def as_the_env_gave_it(env: VecEnv, stored: Observation) -> Observation:
    """Undo the transposing and the stacking of one observation that is in its stored form."""
    parts = dict(stored) if isinstance(stored, dict) else {None: stored}
    for layer in reversed(split_at_storage(env)[0]):
        for key, part in parts.items():
            below = layer.venv.observation_space if key is None else layer.venv.observation_space[key]
            if isinstance(layer, VecFrameStack):
                parts[key] = np.split(
                    part, stacks_of(layer)[key].n_stack, 0 if stacks_of(layer)[key].channels_first else -1
                )[-1]
            elif isinstance(layer, VecTransposeImage) and part.shape != below.shape:
                parts[key] = part.transpose(1, 2, 0)
    parts = {key: np.array(part)[()] for key, part in parts.items()}
    return parts.get(None, parts)


def per_key(function: Callable[[list[Any]], Any], observations: list[Observation]) -> Any:
    """Call `function` with the list of observations or, if they are dicts, with the list of each key's parts."""
    if isinstance(observations[0], dict):
        return {key: function([each[key] for each in observations]) for key in observations[0]}
    return function(observations)
