"""Turn collected steps into a recorded episode, with the policy's values and outputs at each."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from ...config.run_config import RunConfig
from ...doctor.error_findings import exception_summary
from ...envs.keymaps.keymap import KeyMap
from ...envs.reward_terms import Terms, find_terms, named_terms
from ...runs.episode import EpisodeContext, EpisodeInfo, RecordedEpisode
from ..query_policy import PolicyReader
from ..rng import random_state_kept
from ..vec_env.vec_wrapper_state import unknown_layer, vec_layers
from ..vec_env.wrapped_observations import Observation, WrappedObservations
from .collector import MOST_INFO_VALUES, Steps

_BYTES_IN_A_BATCH = 1_000_000
_MOST_OUTPUTS = 64
_STEPS_SEARCHED_FOR_TERMS = 1000


def reward_scale(model: Any, *, was_normalized: bool = False) -> float:
    """Return the factor that turns the critic's values into the environment's units.

    A model that is loaded for playback no longer normalises rewards, so `was_normalized` says if it did in training.
    """
    normalizer = model.get_vec_normalize_env()
    is_scaled = normalizer and (was_normalized or normalizer.norm_reward)
    return math.sqrt(normalizer.ret_rms.var + normalizer.epsilon) if is_scaled else 1.0


def positions_in_episode(ends: Any, count: int) -> Any:
    """Return how many steps have passed since the last reset, for each of an episode's first `count` observations."""
    rows = np.arange(count)
    is_first = np.concatenate([[True], ends[:-1], [False]])[:count]
    return rows - np.maximum.accumulate(np.where(is_first, rows, 0))


class Annotator:
    """Build recorded episodes from steps that `model` has played in `env`.

    `scale` is the model's `reward_scale`. `terms` are those that the run has found, or None to search each episode.
    """

    def __init__(
        self, model: Any, env: VecEnv, config: RunConfig, keymap: KeyMap | None, terms: Terms | None, scale: float
    ) -> None:
        self._model = model
        self._env = env
        self._config = config
        self._keymap = keymap
        self._terms = terms
        self._scale = scale

    def episode(self, step: int, steps: Steps, ranks: tuple[str, ...] = ()) -> RecordedEpisode:
        observations = stacked(steps.observations, self._env.unwrapped.observation_space)
        values = np.full(len(steps.actions) + 1, np.nan)
        outputs = np.empty((len(steps.actions), 0))
        problem = ""
        if layer := unknown_layer(self._env):
            problem = f"Reins cannot tell what {layer} makes of the observations"
        else:
            try:
                with random_state_kept():
                    outputs = self._assess(steps, observations, values)
            except Exception as error:  # a custom policy may be built in any way
                problem = f"the policy could not be asked: {exception_summary(error)}"
        context = EpisodeContext(
            float(self._model.gamma),
            steps.is_truncated,
            self._terms_of(steps),
            *self._action_labels(),
            self._config.algorithm.on_policy,
            problem,
            (self._keymap or KeyMap).steps_per_second,
        )
        return RecordedEpisode(
            EpisodeInfo(step, steps.seed, steps.reward, steps.length, steps.success, ranks),
            context,
            observations if isinstance(observations, dict) else {"": observations},
            np.array(steps.actions),
            np.array(steps.rewards),
            np.array(steps.ends),
            _columns(steps.infos),
            values,
            outputs,
        )

    def _assess(self, steps: Steps, observations: Observation, values: Any) -> Any:
        """Fill in `values` as far as the observations reach, and return the policy's outputs."""
        reader = PolicyReader(self._model.policy)
        count = len(steps.observations)
        length = len(steps.actions)
        seen = WrappedObservations(vec_layers(self._env), observations, positions_in_episode(steps.ends, count))
        size = sum(
            part.nbytes for part in (observations.values() if isinstance(observations, dict) else [observations])
        )
        # A recurrent policy needs the episode as one sequence.
        batches = 1 if reader.is_recurrent else min(math.ceil(size / _BYTES_IN_A_BATCH), count)
        # No action follows the last observation. Its row gets a stand-in, and is then rated by the policy's own.
        actions = np.array([*steps.actions, steps.actions[-1]])
        masks = np.array([*steps.masks, steps.masks[-1]]) if steps.masks else None
        outputs = []
        for rows in np.array_split(np.arange(count), batches):
            assessment = reader.assess(seen[rows], actions[rows], None if masks is None else masks[rows])
            values[rows] = assessment.values * self._scale
            outputs.append(assessment.outputs)
        is_on_policy = self._config.algorithm.on_policy
        if count > length and not is_on_policy:
            values[-1:] = reader.assess(seen[np.array([length])]).values * self._scale
        known = np.concatenate(outputs)[:length] * (1 if is_on_policy else self._scale)
        known = known if known.shape[1] <= _MOST_OUTPUTS else known[:, :0]
        return np.pad(known, ((0, length - len(known)), (0, 0)), constant_values=np.nan)

    def _terms_of(self, steps: Steps) -> Terms:
        wanted = self._config.reward_terms
        if self._terms is not None or not wanted:
            return self._terms or {}
        numbers = [
            {name: value for name, value in info.items() if not isinstance(value, str | bool)}
            for info in steps.infos[-_STEPS_SEARCHED_FOR_TERMS:]
        ]
        names = list(dict.fromkeys(name for each in numbers for name in each))
        if wanted != "auto":
            return named_terms(wanted, names)
        return find_terms(steps.rewards[-_STEPS_SEARCHED_FOR_TERMS:], numbers) if names else {}

    def _action_labels(self) -> tuple[list[str], list[tuple[float, float]]]:
        space = self._model.action_space
        if isinstance(space, spaces.Discrete):
            count = min(int(space.n), _MOST_OUTPUTS)
            bounds = []
        else:
            highs = space.high if isinstance(space, spaces.Box) else getattr(space, "nvec", 2) - np.ones(space.shape)
            bounds = list(zip(np.ravel(getattr(space, "low", highs * 0)).tolist(), highs.ravel().tolist(), strict=True))
            count = len(bounds)
        has_names = self._keymap and not self._keymap.is_derived
        name_of = self._keymap.name_of if self._keymap and has_names else "Action {}".format
        return [name_of(index) for index in range(count)], bounds


def stacked(rows: Sequence[Observation], space: Any) -> Observation:
    """Stack observations, with the shape and the type of their space, as a VecEnv gives them."""
    if isinstance(space, spaces.Dict):
        return {key: stacked([each[key] for each in rows], part) for key, part in space.items()}
    result = np.empty((len(rows), *space.shape), space.dtype)
    for index, row in enumerate(rows):
        result[index] = row
    return result


def _columns(infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return an array for each name in the infos. It has texts if any of its values is one."""
    columns = {}
    for name in list(dict.fromkeys(name for info in infos for name in info))[:MOST_INFO_VALUES]:
        values = [info.get(name) for info in infos]
        kinds = set(map(type, values))
        if any(issubclass(kind, str) for kind in kinds):
            columns[name] = np.array(["" if each is None else str(each) for each in values])
        else:
            columns[name] = np.array(values, bool if kinds == {bool} else float)
    return columns
