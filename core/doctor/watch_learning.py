"""Detect problems that show only over many steps: a policy that collapses, diverges or fails its evaluations."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..config.run_config import RunConfig
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..findings.report_once import FindingReporter
from ..util.formatting import format_value

_CONSTANT_STEPS = 5000
_CONSTANT_SHARE = 0.99
_LONGEST_HORIZON = 100_000
_MARGIN = 10
_DIVERGING_KL = 1.0
_DIVERGING_UPDATES = 3
_POOR_EVALUATIONS = 3
_FEWEST_EPISODES = 20


class TrainingChecks:
    """Report a constant action, diverging updates, and evaluations that score far below training."""

    def __init__(self, emit: Callable[[Finding], None]) -> None:
        self._reporter = FindingReporter(emit)
        self._constant_action: tuple[bytes, int] = b"", 0
        self._diverging_updates = 0
        self._returns: deque[float] = deque(maxlen=50)
        self._poor_evaluations = 0

    def actions_taken(self, step: int, actions: Any, *, needs_variety: bool) -> None:
        """Check a batch of recent actions for a policy that nearly always takes the same one.

        `needs_variety` is False where the action space has only one action, or where the agent reaches its goal.
        """
        distinct, counts = np.unique(np.round(actions, 3), axis=0, return_counts=True)
        commonest = distinct[counts.argmax()]
        previous, steps = self._constant_action
        is_constant = needs_variety and counts.max() >= _CONSTANT_SHARE * len(actions) - 1
        steps = (steps if commonest.tobytes() == previous else 0) + len(actions) if is_constant else 0
        self._constant_action = commonest.tobytes(), steps
        if steps >= _CONSTANT_STEPS:
            self._reporter.report(catalogue.constant_action(step, commonest.tolist(), steps))
        else:
            self._reporter.clear(Code.CONSTANT_ACTION)

    def updated(self, step: int, values: Mapping[str, Any], config: RunConfig, gamma: float, reward: float) -> None:
        """Check the losses and the approximate KL divergence of an update for signs that training diverges.

        `reward` is the most that one step can add. No true value exceeds its discounted sum, which bounds the losses.
        """
        bound = reward * min(1 / max(1 - gamma, 1e-9), _LONGEST_HORIZON)
        limit = _MARGIN * bound
        limits = {"train/value_loss": limit**2, "train/critic_loss": limit**2, "train/actor_loss": limit}
        if config.algorithm.loss_is_td_error:
            limits["train/loss"] = limit
        bad_key = next((key for key, limit in limits.items() if abs(values.get(key, 0)) > limit), None)
        kl = values.get("train/approx_kl", 0)
        self._diverging_updates = (
            self._diverging_updates + 1
            if bad_key or kl > _DIVERGING_KL
            else min(self._diverging_updates, _DIVERGING_UPDATES) - 1
        )
        self._diverging_updates = max(self._diverging_updates, 0)
        if self._diverging_updates == _DIVERGING_UPDATES:
            why = (
                f"{bad_key} is {format_value(values[bad_key])}, though no return here can exceed {format_value(bound)}"
                if bad_key
                else f"update after update moves the policy very far (train/approx_kl is {format_value(kl)})"
            )
            self._reporter.report(catalogue.diverging(step, why, config.hyperparams["learning_rate"]))
        elif not self._diverging_updates:
            self._reporter.clear(Code.DIVERGING)

    def episode_ended(self, reward: float) -> None:
        """Record a training episode's return, to compare evaluations with."""
        if math.isfinite(reward):
            self._returns.append(reward)

    def evaluated(self, step: int, mean: float, *, is_late: bool) -> None:
        """Check whether the evaluations' mean return stays far below the recent training returns.

        It takes three times as many poor evaluations before `is_late`, since early in training a policy's deterministic
        actions are often worse than its sampled ones.
        """
        training = self.training_far_above(mean)
        self._poor_evaluations = 0 if training is None else self._poor_evaluations + 1
        if training is not None and self._poor_evaluations >= _POOR_EVALUATIONS * (1 if is_late else 3):
            self._reporter.report(catalogue.eval_gap(step, mean, training, self._poor_evaluations))
        else:
            self._reporter.clear(Code.EVAL_GAP)

    def training_far_above(self, mean: float) -> float | None:
        """Return the recent training episodes' mean return if an evaluation's is far below it, or else None."""
        if len(self._returns) < _FEWEST_EPISODES:
            return None
        training = statistics.fmean(self._returns)
        is_poor = mean < training - max(3 * statistics.pstdev(self._returns), 0.25 * abs(training))
        return training if is_poor else None
