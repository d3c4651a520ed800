"""Play episodes with a policy."""

from typing import Any

import numpy as np
import torch

from ..config.run_config import RunConfig
from ..doctor.watch_steps import row_of
from ..envs.algorithm_fit import fit_config
from ..envs.description import describe
from ..envs.inspect_wrappers import EpisodeCap
from ..envs.keymaps.keymap import Action
from ..protocol.link import PolicyCopy
from ..runs.checkpoints import CheckpointInfo
from ..training.builder import build_eval_env
from ..training.monitoring.policy_sync import load_policy_copy
from ..training.query_policy import PolicyReader
from ..training.takeover.validate_actions import first_mask
from .keyboard_player import Player
from .score import model_to_play


class PolicyPlayer(Player):
    """Step an environment with a policy as an evaluation does, with frozen statistics.

    An on-policy model's Discrete actions are sampled if the evaluations' are, since it may get stuck without chance.
    Without a checkpoint, the policy is the untrained one until `load_policy` replaces it.
    """

    def __init__(self, config: RunConfig, checkpoint: CheckpointInfo | None) -> None:
        torch.set_num_threads(1)
        config = config.changed({"eval.episodes": 1, "device": "cpu"})
        self._env: Any = build_eval_env(config, EpisodeCap(config.eval.max_steps))
        super().__init__(self._env.unwrapped.envs[0])  # type: ignore[attr-defined]
        config = config if config.script else fit_config(config, describe(self.wrapper))
        self._model = model_to_play(config, self._env, checkpoint)
        self._is_deterministic = config.eval.deterministic
        self._rng: np.random.Generator | None = None
        self._uses_masks = config.algorithm.uses_masks
        self._policy_reader = PolicyReader(self._model.policy)
        self.policy_step = checkpoint.step if checkpoint else 0

    def load_policy(self, copy: PolicyCopy) -> None:
        """Load the weights and the `VecNormalize` observation statistics that the trainer has sent."""
        load_policy_copy(self._model, copy)
        self.policy_step = copy.step

    def _reset(self, seed: int) -> None:
        self.wrapper.between_episodes = None
        self._env.seed(seed)
        # `seed` alone would give the environment's own stream, and so let the policy foresee its draws.
        self._rng = None if self._is_deterministic else np.random.default_rng([seed, 1])
        self._policy_reader.reset_state()
        self._predict(self._env.reset())
        # `DummyVecEnv.step_wait` resets as soon as an episode ends, so render the last frame just before the reset.
        self.wrapper.between_episodes = lambda: setattr(self, "_last_frame", self._render())

    def step(self, user_action: Action | None) -> None:
        with self.wrapper.expecting_frames():
            observations, rewards, _, infos = self._env.step(np.array([self._action]))
        self._record_step(row_of(observations, 0), self._action, rewards)
        if episode := infos[0].get("episode"):
            self.is_over = True
            self._score = float(episode["r"])
        else:
            self._predict(observations)

    def _predict(self, observations: Any) -> None:
        masks = first_mask(self._env) if self._uses_masks else None
        self._action, self._policy_output = self._policy_reader.predict(row_of(observations, 0), masks, self._rng)
