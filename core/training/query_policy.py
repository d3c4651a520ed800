"""Query any SB3 policy for its action, its values and its loss, without touching the global random generators."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch.nn import functional

from ..envs.frames import MOST_OUTPUTS_SHOWN
from .vec_env.wrapped_observations import Observation

_ACTION_TOLERANCE = 0.5
"""Continuous actions, scaled to [-1, 1], count as the same within this distance."""


@contextmanager
def in_inference_mode(policy: Any) -> Iterator[None]:
    """Put the policy in evaluation mode for the block, and then restore the mode of each module."""
    # Saved for each module, since CrossQ's batch normalisation has a mode of its own.
    modes = [(module, module.training) for module in policy.modules()]
    policy.set_training_mode(False)
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


class Assessment(NamedTuple):
    """An assessment has a row for each observation of a batch."""

    values: Any
    """The critic's estimates, in the units that it learns."""
    actions: Any
    """The deterministic actions."""
    outputs: Any
    """Each Discrete action's probability or Q-value. It has no columns for other actions."""


class PolicyReader:
    """Give on-policy, Q-learning and actor-critic policies one interface for prediction and behaviour cloning.

    For a recurrent policy, a batch is one sequence, and `predict` keeps the LSTM state from one call to the next.
    """

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._space = policy.action_space
        self.is_recurrent = hasattr(policy, "lstm_actor")
        self._lstm_state: Any = None

    def reset_state(self) -> None:
        """Reset the LSTM state of a recurrent policy."""
        self._lstm_state = None

    def predict(
        self, observation: Observation, masks: Any = None, rng: np.random.Generator | None = None
    ) -> tuple[Any, tuple[float, ...]]:
        """Return the deterministic action for one observation, and the policy's outputs to show to the user.

        For a `Discrete` space, those are each action's probability or Q-value. Otherwise they are the action's
        components. With `rng`, an on-policy model's Discrete action is sampled instead.
        """
        with torch.no_grad(), in_inference_mode(self._policy):
            scores, best_action, self._lstm_state = self._forward(observation, self._lstm_state, masks)
        action = best_action.cpu().numpy().reshape(self._space.shape)
        if isinstance(self._space, spaces.Box):
            action = np.clip(self._policy.unscale_action(action), self._space.low, self._space.high)
        if isinstance(self._space, spaces.Discrete):
            shown = (scores.exp() if self._is_on_policy else scores).cpu().numpy()
            if rng and self._is_on_policy:
                action = np.asarray(rng.choice(shown.size, p=shown.ravel() / shown.sum()))
        else:
            shown = action
        return action.astype(self._space.dtype), tuple(np.nan_to_num(shown).ravel()[:MOST_OUTPUTS_SHOWN].tolist())

    def assess(self, observations: Observation, actions: Any = None, masks: Any = None) -> Assessment:
        """Return what the policy makes of a batch. A Q-function rates `actions`, or else the policy's own choices."""
        policy = self._policy
        with torch.no_grad(), in_inference_mode(policy):
            scores, chosen, _ = self._forward(observations, None, masks)
            values = self._values(observations, scores, chosen if actions is None else self._target(actions))
        choices = chosen.cpu().numpy().reshape(len(chosen), *self._space.shape)
        if isinstance(self._space, spaces.Box):
            choices = np.clip(policy.unscale_action(choices), self._space.low, self._space.high)
        outputs = np.empty((len(choices), 0))
        if isinstance(self._space, spaces.Discrete):
            outputs = (scores.exp() if self._is_on_policy else scores).cpu().numpy()
        return Assessment(values.cpu().numpy().astype(float).ravel(), choices, outputs)

    def is_same(self, first: Any, second: Any) -> bool:
        """Return whether two actions are equal, within a tolerance if they are continuous."""
        return bool(self._agreement(self._target(np.array([first])), self._target(np.array([second]))))

    def imitation_loss(self, observations: Observation, actions: Any) -> tuple[torch.Tensor, float]:
        """Return the behaviour cloning loss on a batch, and the share of the batch on which the policy agrees."""
        target = self._target(actions)
        scores, best_action, _ = self._forward(observations, None, None)
        if isinstance(self._space, spaces.Box):
            # Only the mean is fitted: a likelihood would also shrink the standard deviation that drives exploration.
            loss = functional.mse_loss(best_action.reshape(target.shape), target)
        elif isinstance(self._space, spaces.Discrete):
            # On Q-values this is a soft margin: the log-sum-exp regulariser of CQL (Kumar et al., 2020). The hard
            # margin of DQfD (Hester et al., 2018) has no gradient once it is met, and the agent's own updates then
            # undo the imitation in the states between the user's.
            loss = functional.cross_entropy(scores, target)
        else:
            loss = -scores.log_prob(target).mean()
        return loss, self._agreement(best_action.detach().reshape(target.shape), target)

    @property
    def _is_on_policy(self) -> bool:
        return hasattr(self._policy, "get_distribution")

    def _forward(self, observations: Observation, lstm_state: Any, masks: Any) -> tuple[Any, torch.Tensor, Any]:
        """Run the policy on a batch, and return its scores, its deterministic actions and its new LSTM state.

        The scores are log-probabilities, Q-values or a distribution, and None for an off-policy actor. `Box` actions
        are scaled to [-1, 1].
        """
        policy = self._policy
        batch = policy.obs_to_tensor(observations)[0]
        if not self._is_on_policy:
            if isinstance(self._space, spaces.Box):
                return None, policy._predict(batch, deterministic=True), None
            values = policy.quantile_net(batch).mean(1) if hasattr(policy, "quantile_net") else policy.q_net(batch)
            return values, values.argmax(1), None
        if self.is_recurrent:
            size = len(next(iter(batch.values())) if isinstance(batch, dict) else batch)
            lstm_state = lstm_state or (torch.zeros(policy.lstm_hidden_state_shape, device=policy.device),) * 2
            distribution, lstm_state = policy.get_distribution(
                batch, lstm_state, torch.zeros(size, device=policy.device)
            )
        else:
            distribution = policy.get_distribution(batch, *([] if masks is None else [masks]))
        best_action = distribution.mode()
        if isinstance(self._space, spaces.Box) and not policy.squash_output:
            low, high = (self._tensor(bound.ravel()) for bound in (self._space.low, self._space.high))
            best_action = 2 * (best_action - low) / (high - low).clamp(min=1e-8) - 1
        is_discrete = isinstance(self._space, spaces.Discrete)
        return distribution.distribution.logits if is_discrete else distribution, best_action, lstm_state

    def _values(self, observations: Observation, scores: Any, actions: torch.Tensor) -> torch.Tensor:
        """Return V of an on-policy critic, or else Q of `actions`, as the mean over critics and quantiles."""
        policy = self._policy
        batch = policy.obs_to_tensor(observations)[0]
        values: torch.Tensor
        if self.is_recurrent:
            lstm_state = (torch.zeros(policy.lstm_hidden_state_shape, device=policy.device),) * 2
            values = policy.predict_values(batch, lstm_state, torch.zeros(len(actions), device=policy.device))
        elif self._is_on_policy:
            values = policy.predict_values(batch)
        elif isinstance(self._space, spaces.Box):
            outputs = policy.critic(batch, actions.reshape(len(actions), -1))
            values = (torch.cat(outputs, 1) if isinstance(outputs, tuple) else outputs.flatten(1)).mean(1)
        else:
            values = scores.gather(1, actions.reshape(-1, 1))
        return values

    def _target(self, actions: Any) -> torch.Tensor:
        if isinstance(self._space, spaces.Discrete):
            return self._tensor(actions).long()
        scaled = np.nan_to_num(self._policy.scale_action(actions)) if isinstance(self._space, spaces.Box) else actions
        return self._tensor(scaled).reshape(len(actions), -1)

    def _agreement(self, first: torch.Tensor, second: torch.Tensor) -> float:
        if isinstance(self._space, spaces.Box):
            first = first.clamp(-1, 1)
        return float(((first - second).abs() <= _ACTION_TOLERANCE).reshape(len(first), -1).all(1).float().mean())

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(np.asarray(values, np.float32), device=self._policy.device)
