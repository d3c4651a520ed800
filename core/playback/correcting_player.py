"""Let the user drive on from a step of a recorded episode, and turn what they drive into a demonstration."""

import copy
import math
from itertools import islice
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from ..config.run_config import RunConfig
from ..doctor.watch_steps import row_of
from ..envs.adapters import in_space
from ..envs.inspect_wrappers import layers_of
from ..envs.keymaps.keymap import Action
from ..errors import BadInput
from ..runs.demonstrations import CORRECTED_SEED, EPISODE_KEYS, Arrays
from ..training.builder import wrap_for_evaluation
from ..training.recording.annotate import positions_in_episode, stacked
from ..training.takeover.transitions import Transition, to_arrays
from ..training.takeover.validate_actions import mask_allows
from ..training.vec_env.vec_wrapper_state import unknown_layer
from ..training.vec_env.wrapped_observations import WrappedObservations, split_at_storage
from .episodes.replay import new_environment, repeat_actions
from .keyboard_player import Player
from .messages import CorrectionStart


class CorrectingPlayer(Player):
    """Repeat a recorded episode's actions up to `start`, and then step with the user's."""

    def __init__(self, config: RunConfig, start: CorrectionStart) -> None:
        super().__init__(new_environment(config))
        self._config = config
        self._start = start
        self._env = wrap_for_evaluation(DummyVecEnv([lambda: self.wrapper]), config)
        if layer := unknown_layer(self._env):
            raise BadInput(f"Reins cannot drive one environment through {layer}")

    def start(self, seed: int) -> None:
        super().start(seed)
        self._length = self._start.position
        self._take_score()

    def _take_score(self) -> None:
        """Score as an evaluation does, below any wrapper that changes the rewards."""
        self._score = sum(next(each for each in layers_of(self.wrapper) if isinstance(each, Monitor)).rewards)

    def _reset(self, seed: int) -> None:
        self._steps: list[tuple[Any, float, bool, bool]] = []
        if difference := self._lead_in():  # an earlier try may have left something behind
            self.wrapper.close()
            self.wrapper = self._env.unwrapped.envs[0] = new_environment(self._config)  # type: ignore[attr-defined]
            difference = self._lead_in()
        if difference:
            raise BadInput(f"the episode does not repeat up to there: {difference}")

    def _lead_in(self) -> str:
        """Replay up to the start, and return what differs from the recording, if anything."""
        self._observations = []
        replay = repeat_actions(self.wrapper, self._start.episode, with_effects=False)
        for observation, difference in islice(replay, self._start.position + 1):
            if difference:
                return difference
            self._observations.append(copy.deepcopy(observation))
        return ""

    def step(self, user_action: Action | None) -> None:
        assert user_action is not None
        if self._config.algorithm.uses_masks and not mask_allows(self._env, user_action):
            return  # the environment waits for a key that its mask allows
        action = in_space(user_action, self.wrapper.action_space)
        observation, reward, terminated, truncated, _ = self.wrapper.drive(copy.copy(action))
        self._record_step(observation, action, reward)
        self._take_score()
        self._observations.append(copy.deepcopy(observation))
        self._steps.append((action, float(np.asarray(reward).flat[0]), bool(terminated), bool(truncated)))
        self.is_over = bool(terminated or truncated)

    def demonstration(self) -> Arrays:
        """Return the user's steps as a takeover would store them, or nothing if there are none."""
        if not self._steps:
            return {}
        first = self._start.position
        count = len(self._observations)
        ends = np.concatenate([self._start.episode.ends[:first], np.zeros(len(self._steps), bool)])
        raw = stacked(self._observations, self.wrapper.observation_space)
        wrapped = WrappedObservations(split_at_storage(self._env)[0], raw, positions_in_episode(ends, count))
        stored = wrapped[np.arange(first, count)]
        transitions = [
            Transition(0, row_of(stored, index), action, reward, row_of(stored, index + 1), terminated, truncated, {})
            for index, (action, reward, terminated, truncated) in enumerate(self._steps)
        ]
        result = (self._score, self._length) if self.is_over else (math.nan, 0)
        about = dict(zip(EPISODE_KEYS, result, strict=True)) | {CORRECTED_SEED: self._start.episode.info.seed}
        return to_arrays(transitions) | about
