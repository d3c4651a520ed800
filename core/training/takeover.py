"""A person driving the first training environment, while the trainer is held between two steps."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper, VecTransposeImage

from ..envs.keymap import Action
from .actions import in_space
from .transitions import Observation, Transition, add_to_replay_buffer, stack


class Takeover:
    """Steps below the VecEnv, so that the other environments wait and the statistics stand still.

    `unstored` holds SB3's local variables if an on-policy step has been taken but not yet stored.
    """

    def __init__(
        self, model: BaseAlgorithm, unstored: dict[str, Any] | None, keep: Callable[[list[Transition]], None]
    ) -> None:
        assert model.env is not None
        self._model = model
        self._env = model.env
        self._normalizer = model.get_vec_normalize_env()
        self._unstored = unstored
        self._keep = keep
        self._stretch: list[Transition] = []
        self._seen: Observation = unstored["new_obs"] if unstored else model._last_obs
        self._observation = _first(self._normalizer.old_obs if self._normalizer else self._seen)
        self.steps = 0

    def step(self, action: Action) -> dict[str, Any] | None:
        """Returns the last `info` of the episode, if this step ended it."""
        executed = in_space(action, self._env.action_space)
        result = self._env.env_method("reins_drive", copy.copy(executed), indices=[0])[0]
        observation, reward, terminated, truncated, info = result
        self.steps += 1
        self._model.num_timesteps += 1
        before, self._observation = self._observation, self._as_stored(observation)
        self._stretch.append(
            Transition(
                self._model.num_timesteps,
                before,
                executed,
                float(reward),
                self._observation,
                bool(terminated),
                bool(truncated),
                dict(info),
            )
        )
        return dict(info) if terminated or truncated else None

    def next_episode(self) -> None:
        self._store_stretch()
        self._observation = self._as_stored(self._env.env_method("reset", indices=[0])[0][0])
        if self._normalizer:
            self._normalizer.returns[0] = 0

    def hand_back(self) -> None:
        """Lets the agent go on from wherever the person left the environment."""
        if not self.steps:
            return
        self._store_stretch()
        model: Any = self._model
        if not isinstance(model, OffPolicyAlgorithm):
            self._cut_rollout()
        if self._normalizer:
            _set_first(self._normalizer.old_obs, self._observation)
            _set_first(model._last_original_obs, self._observation)
            _set_first(self._seen, _first(self._normalizer.normalize_obs(stack([self._observation]))))
        else:
            _set_first(self._seen, self._observation)

    def _cut_rollout(self) -> None:
        """To the rollout buffer, the gap is a time limit: the value of the agent's last state stands for the rest."""
        if self._unstored is None:
            assert self._model._last_episode_starts is not None
            self._model._last_episode_starts[0] = True
        elif not self._unstored["dones"][0]:
            self._unstored["dones"][0] = True
            info = self._unstored["infos"][0]
            info["TimeLimit.truncated"] = True
            info["terminal_observation"] = _first(self._seen)
            info.pop("is_success", None)  # SB3 would count it for an episode that has not ended

    def _store_stretch(self) -> None:
        stretch, self._stretch = self._stretch, []
        if stretch:
            if isinstance(self._model, OffPolicyAlgorithm):
                add_to_replay_buffer(self._model, stretch)
            self._keep(stretch)

    def _as_stored(self, observation: Observation) -> Observation:
        """What the VecEnv and its wrappers, normalisation aside, would have made of this observation."""
        space = self._env.unwrapped.observation_space
        if isinstance(space, spaces.Dict):
            batch: Observation = {key: _batch(observation[key], part) for key, part in space.items()}
        else:
            batch = _batch(observation, space)
        layer = self._env
        while isinstance(layer, VecEnvWrapper):
            if isinstance(layer, VecTransposeImage):
                batch = layer.transpose_observations(batch)
            layer = layer.venv
        return _first(batch)


def _batch(observation: Observation, space: spaces.Space[Any]) -> Observation:
    return np.asarray(observation, space.dtype).reshape(1, *(space.shape or ()))


def _first(batch: Observation) -> Observation:
    """A copy of the first environment's part."""
    if isinstance(batch, dict):
        return {key: np.array(part[0]) for key, part in batch.items()}
    return np.array(batch[0])


def _set_first(batch: Observation, observation: Observation) -> None:
    if isinstance(batch, dict):
        for key, part in batch.items():
            part[0] = observation[key]
    else:
        batch[0] = observation
