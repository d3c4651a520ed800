"""Step the first training environment with the user's actions, while SB3 waits between two steps."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize, VecTransposeImage

from ...envs.adapters import in_space
from ...envs.keymaps.keymap import Action
from ..vec_env.call_env_wrappers import EnvAccess
from ..vec_env.vec_wrapper_state import stacks_of, vec_layers
from ..vec_env.wrapped_observations import Observation
from .transitions import Transition, add_to_replay_buffer


class TakeoverStepper:
    """Step one environment below the VecEnv, so that the others wait and `VecNormalize`'s statistics stay fixed.

    `unstored` holds SB3's local variables if an on-policy step has been taken but not yet stored. `on_segment` gets the
    user's steps when an episode or the takeover ends. `offset` is the run's step count minus the model's.

    `observation` is the current observation as a replay buffer stores it, and `agent_observation` as the policy sees
    it.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        envs: EnvAccess,
        unstored: dict[str, Any] | None,
        on_segment: Callable[[list[Transition]], None],
        offset: int,
    ) -> None:
        assert model.env is not None
        self._model = model
        self._env = model.env
        self._envs = envs
        self._layers = vec_layers(model.env)
        self._normalizer = model.get_vec_normalize_env()
        self._unstored = unstored
        self._on_segment = on_segment
        self._offset = offset
        self._segment: list[Transition] = []
        self._agent_batch: Observation = unstored["new_obs"] if unstored else model._last_obs
        self._last_seen_by_agent = self.agent_observation = _first(self._agent_batch)
        self.observation = _first(self._normalizer.old_obs if self._normalizer else self._agent_batch)
        self.steps = 0

    def step(self, action: Action) -> Transition:
        executed = in_space(action, self._env.action_space)
        observation, reward, terminated, truncated, info = self._envs.call("drive", copy.copy(executed))
        self.steps += 1
        self._model.num_timesteps += 1
        before = self.observation
        info = dict(info)
        reward = float(np.ravel(reward)[0])
        self._apply_vec_wrappers(observation, is_first=False)
        for monitor in (each for each in self._layers if isinstance(each, VecMonitor)):
            monitor.episode_returns[0] += reward
            monitor.episode_lengths[0] += 1
            if terminated or truncated:
                info["episode"] = {"r": monitor.episode_returns[0], "l": monitor.episode_lengths[0]}
                monitor.episode_returns[0] = monitor.episode_lengths[0] = 0
        step = self._offset + self._model.num_timesteps
        self._segment.append(
            Transition(step, before, executed, reward, self.observation, bool(terminated), bool(truncated), info)
        )
        return self._segment[-1]

    def next_episode(self) -> None:
        """Reset the environment, and store the segment that has ended."""
        try:
            self._apply_vec_wrappers(self._envs.call("reset")[0], is_first=True)
        finally:
            self._store_segment()
        if self._normalizer:
            self._normalizer.returns[0] = 0

    def hand_back(self) -> None:
        """Store the user's steps, and let the agent go on from where the user left the environment.

        The new observation is written into the arrays that SB3 reads next.
        """
        if not self.steps:
            return
        self._store_segment()
        model: Any = self._model
        if not isinstance(model, OffPolicyAlgorithm):
            self._cut_rollout()
        if self._normalizer:
            _set_first(self._normalizer.old_obs, self.observation)
            _set_first(model._last_original_obs, self.observation)
        _set_first(self._agent_batch, self.agent_observation)

    def _cut_rollout(self) -> None:
        """End the agent's episode in the rollout buffer, so that no return is computed across the user's steps.

        An unstored step is marked as truncated, so SB3's `collect_rollouts` bootstraps from the value of the agent's
        last observation.
        """
        if self._unstored is None:
            assert self._model._last_episode_starts is not None
            self._model._last_episode_starts[0] = True
        elif not self._unstored["dones"][0]:
            self._unstored["dones"][0] = True
            info = self._unstored["infos"][0]
            info["TimeLimit.truncated"] = True
            info["terminal_observation"] = self._last_seen_by_agent
            info.pop("is_success", None)  # SB3 would count it for an episode that has not ended

    def _store_segment(self) -> None:
        segment = self._segment
        self._segment = []
        if segment:
            if isinstance(self._model, OffPolicyAlgorithm):
                add_to_replay_buffer(self._model, segment)
            self._on_segment(segment)

    def _apply_vec_wrappers(self, observation: Observation, *, is_first: bool) -> None:
        """Transform an observation as the VecEnv and its wrappers would have, and make it the current one."""
        space = self._env.unwrapped.observation_space
        stored = None
        if isinstance(space, spaces.Dict):
            batch: Observation = {key: _batch(observation[key], part) for key, part in space.items()}
        else:
            batch = _batch(observation, space)
        for layer in self._layers:
            if isinstance(layer, VecTransposeImage):
                batch = layer.transpose_observations(batch)
            elif isinstance(layer, VecNormalize):
                stored = batch
                batch = layer.normalize_obs(batch)
            elif isinstance(layer, VecFrameStack):
                stacked = {
                    key: _push_frame(stack, batch if key is None else batch[key], is_first=is_first)
                    for key, stack in stacks_of(layer).items()
                }
                batch = stacked.get(None, stacked)
        self.observation = _first(batch if stored is None else stored)
        self.agent_observation = _first(batch)


def _push_frame(stack: Any, batch: Observation, *, is_first: bool) -> Observation:
    frames = stack.stacked_obs = stack.stacked_obs.copy()  # SB3 may still hold the old array as an observation
    axis = stack.stack_dimension
    older = np.zeros_like(frames[:1]) if is_first else frames[:1]
    frames[:1] = np.concatenate([np.delete(older, np.s_[: batch.shape[axis]], axis), batch], axis)
    return frames[:1]


def _batch(observation: Observation, space: spaces.Space[Any]) -> Observation:
    return np.asarray(observation, space.dtype).reshape(1, *(space.shape or ()))


def _first(batch: Observation) -> Observation:
    """Return a copy of the first environment's observation in a batch."""
    if isinstance(batch, dict):
        return {key: np.array(part[0]) for key, part in batch.items()}
    return np.array(batch[0])


def _set_first(batch: Observation, observation: Observation) -> None:
    if isinstance(batch, dict):
        for key, part in batch.items():
            part[0] = observation[key]
    else:
        batch[0] = observation
