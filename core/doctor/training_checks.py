"""Trouble that shows only over many steps: a policy that has collapsed, diverges, or fails its evaluations."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..config.run_config import HYPERPARAM, RunConfig
from ..runs.status import Finding
from ..util.formatting import format_value

_CONSTANT_STEPS = 5000
_CONSTANT_SHARE = 0.99
_LONGEST_HORIZON = 100_000
_MARGIN = 10
_WILD_KL = 1.0
_WILD_UPDATES = 3
_POOR_EVALUATIONS = 3
_FEWEST_EPISODES = 20


class TrainingChecks:
    def __init__(self, emit: Callable[[Finding], None]) -> None:
        self._emit = emit
        self._standing: dict[str, Finding] = {}
        self._constant: tuple[bytes, int] = b"", 0
        self._wild_updates = 0
        self._returns: deque[float] = deque(maxlen=50)
        self._poor_evaluations = 0

    def actions_taken(self, step: int, actions: Any, *, has_choice: bool) -> None:
        kinds, counts = np.unique(np.round(actions, 3), axis=0, return_counts=True)
        commonest, (before, steps) = kinds[counts.argmax()], self._constant
        is_constant = has_choice and counts.max() >= _CONSTANT_SHARE * len(actions) - 1
        steps = (steps if commonest.tobytes() == before else 0) + len(actions) if is_constant else 0
        self._constant = commonest.tobytes(), steps
        action = ", ".join(map(format_value, commonest.tolist()[:6]))
        message = f"The agent has taken one action, {action}, nearly every time for {steps:,} steps."
        advice = "Unless that action is truly best: explore more, lower learning_rate, or normalise the observations."
        self._set(steps >= _CONSTANT_STEPS, Finding("constant-action", "warning", step, message, advice=advice))

    def updated(self, step: int, values: Mapping[str, Any], config: RunConfig, gamma: float, reward: float) -> None:
        """`reward` is the most that one step can add. No true value is above its discounted sum."""
        most = reward * min(1 / max(1 - gamma, 1e-9), _LONGEST_HORIZON)
        limit = _MARGIN * most
        limits = {"train/value_loss": limit**2, "train/critic_loss": limit**2, "train/actor_loss": limit}
        if config.algo == "dqn":
            limits["train/loss"] = limit
        wild = next((key for key, limit in limits.items() if abs(values.get(key, 0)) > limit), None)
        kl = values.get("train/approx_kl", 0)
        self._wild_updates = (
            self._wild_updates + 1 if wild or kl > _WILD_KL else min(self._wild_updates, _WILD_UPDATES) - 1
        )
        self._wild_updates = max(self._wild_updates, 0)
        if self._wild_updates == _WILD_UPDATES:
            why = (
                f"{wild} is {format_value(values[wild])}, though no return here can exceed {format_value(most)}"
                if wild
                else f"update after update moves the policy very far (train/approx_kl is {format_value(kl)})"
            )
            rate = config.hyperparams["learning_rate"]
            fix = {HYPERPARAM + "learning_rate": float(f"{rate / 10:.3g}")} if isinstance(rate, float) else {}
            advice = "Lower learning_rate, or normalise the observations. Then resume from a checkpoint before this."
            self._set(
                True, Finding("diverging", "warning", step, f"Training is diverging: {why}.", advice=advice, fix=fix)
            )
        elif not self._wild_updates and "diverging" in self._standing:
            self._set(False, self._standing["diverging"])

    def episode_ended(self, reward: float) -> None:
        if math.isfinite(reward):
            self._returns.append(reward)

    def evaluated(self, step: int, mean: float, *, is_late: bool) -> None:
        """Early on, a policy's best guess is often worse than its random one."""
        if len(self._returns) < _FEWEST_EPISODES:
            return
        training, spread = statistics.fmean(self._returns), statistics.pstdev(self._returns)
        is_poor = mean < training - max(3 * spread, 0.25 * abs(training))
        self._poor_evaluations = self._poor_evaluations + 1 if is_poor else 0
        message = (
            f"Evaluation scores {format_value(mean)}, far below the {format_value(training)} of training, "
            f"{self._poor_evaluations} times in a row."
        )
        advice = "The agent may fit only its training data, or need its randomness: Test it with stochastic actions."
        is_gap = self._poor_evaluations >= _POOR_EVALUATIONS * (1 if is_late else 3)
        self._set(is_gap, Finding("eval-gap", "warning", step, message, advice=advice))

    def _set(self, holds: bool, finding: Finding) -> None:
        if holds and finding.code not in self._standing:
            self._standing[finding.code] = finding
            self._emit(finding)
        elif not holds and finding.code in self._standing:
            del self._standing[finding.code]
            self._emit(replace(finding, cleared=True))
