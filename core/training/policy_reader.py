"""Reads any of SB3's policies without drawing a random number: what it would do, and how far that is from a person."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch.nn import functional

from .takeover.transitions import Observation

_NEAR = 0.5
"""Continuous actions, scaled to [-1, 1], count as the same within this."""

_MOST_SHOWN = 18


@contextmanager
def in_inference_mode(policy: Any) -> Iterator[None]:
    # One by one: CrossQ's batch normalisation has a mode of its own.
    modes = [(module, module.training) for module in policy.modules()]
    policy.set_training_mode(False)
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


class PolicyReader:
    """For a recurrent policy, a batch is one sequence, and `predict` remembers the observations before."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._space = policy.action_space
        self.is_recurrent = hasattr(policy, "lstm_actor")
        self._memory: Any = None

    def forget(self) -> None:
        self._memory = None

    def predict(self, observation: Observation, masks: Any = None) -> tuple[Any, tuple[float, ...]]:
        """The best action for one observation; and the probabilities or values of all, or else its components."""
        with torch.no_grad(), in_inference_mode(self._policy):
            scores, choice, self._memory = self._read(observation, self._memory, masks)
        action = choice.cpu().numpy().reshape(self._space.shape)
        if isinstance(self._space, spaces.Box):
            action = np.clip(self._policy.unscale_action(action), self._space.low, self._space.high)
        if isinstance(self._space, spaces.Discrete):
            shown = (scores.exp() if self._is_on_policy else scores).cpu().numpy()
        else:
            shown = action
        return action.astype(self._space.dtype), tuple(np.nan_to_num(shown).ravel()[:_MOST_SHOWN].tolist())

    def is_same(self, first: Any, second: Any) -> bool:
        return bool(self._agree(self._target(np.array([first])), self._target(np.array([second]))))

    def imitation(self, observations: Observation, actions: Any) -> tuple[torch.Tensor, float]:
        """The loss, and the share of the batch on which the policy agrees."""
        target = self._target(actions)
        scores, choice, _ = self._read(observations, None, None)
        if isinstance(self._space, spaces.Box):
            # The mean alone is moved: a likelihood would also shrink the spread that the agent explores with.
            loss = functional.mse_loss(choice.reshape(target.shape), target)
        elif isinstance(self._space, spaces.Discrete):
            # For values this is a soft margin, as in CQL. DQfD's hard one stops pushing once it is met, and the
            # agent's own updates then undo the lesson in the states between the person's.
            loss = functional.cross_entropy(scores, target)
        else:
            loss = -scores.log_prob(target).mean()
        return loss, self._agree(choice.detach().reshape(target.shape), target)

    @property
    def _is_on_policy(self) -> bool:
        return hasattr(self._policy, "get_distribution")

    def _read(self, observations: Observation, memory: Any, masks: Any) -> tuple[Any, torch.Tensor, Any]:
        """Log-probabilities, values or a distribution; the best actions, with a Box scaled to [-1, 1]; the memory."""
        policy = self._policy
        batch = policy.obs_to_tensor(observations)[0]
        if not self._is_on_policy:
            if isinstance(self._space, spaces.Box):
                return None, policy._predict(batch, deterministic=True), None
            values = policy.quantile_net(batch).mean(1) if hasattr(policy, "quantile_net") else policy.q_net(batch)
            return values, values.argmax(1), None
        if self.is_recurrent:
            size = len(next(iter(batch.values())) if isinstance(batch, dict) else batch)
            memory = memory or (torch.zeros(policy.lstm_hidden_state_shape, device=policy.device),) * 2
            distribution, memory = policy.get_distribution(batch, memory, torch.zeros(size, device=policy.device))
        else:
            distribution = policy.get_distribution(batch, *([] if masks is None else [masks]))
        choice = distribution.mode()
        if isinstance(self._space, spaces.Box) and not policy.squash_output:
            low, high = (self._tensor(bound.ravel()) for bound in (self._space.low, self._space.high))
            choice = 2 * (choice - low) / (high - low).clamp(min=1e-8) - 1
        is_discrete = isinstance(self._space, spaces.Discrete)
        return distribution.distribution.logits if is_discrete else distribution, choice, memory

    def _target(self, actions: Any) -> torch.Tensor:
        if isinstance(self._space, spaces.Discrete):
            return self._tensor(actions).long()
        scaled = np.nan_to_num(self._policy.scale_action(actions)) if isinstance(self._space, spaces.Box) else actions
        return self._tensor(scaled).reshape(len(actions), -1)

    def _agree(self, first: torch.Tensor, second: torch.Tensor) -> float:
        if isinstance(self._space, spaces.Box):
            first = first.clamp(-1, 1)
        return float(((first - second).abs() <= _NEAR).reshape(len(first), -1).all(1).float().mean())

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(np.asarray(values, np.float32), device=self._policy.device)
