"""Watches every step of a run for signs that nothing can be learned."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..findings.reporter import FindingReporter
from ..util.formatting import format_value
from .observation_checks import non_finite_part

ENDLESS_AFTER = 10_000

_FROZEN_STEPS = 1000
_SPARSE_STEPS = 50_000
_LONGER_THAN_ANY = 10
_FEW_NUMBERS = 100


class Sample(NamedTuple):
    """One step of all environments, before normalisation."""

    step: int
    observations: Any
    actions: Any
    rewards: NDArray[Any]
    dones: NDArray[Any]
    infos: list[dict[str, Any]]


class StepChecks:
    def __init__(self, emit: Callable[[Finding], None], n_envs: int, *, has_time_limit: bool) -> None:
        self._emit = emit
        self._has_time_limit = has_time_limit
        self._reporter = FindingReporter(emit)
        self.lengths = [0] * n_envs
        self.returns = [0.0] * n_envs
        self.longest_episode = 0
        self.largest_reward = 0.0
        self.non_finite: Finding | None = None
        """The first number that was not finite."""
        self._outcome: tuple[Any, ...] = ()
        self._frozen_steps = 0
        self._frozen_actions = set[bytes]()
        self._rewards_seen: set[float] = set()
        self._steps = 0

    @property
    def seems_endless(self) -> bool:
        return not (self._has_time_limit or self.longest_episode) or Code.ENDLESS_EPISODE in self._reporter.standing

    def observe(self, sample: Sample) -> None:
        """`end_episode` follows for each environment that is done."""
        self._steps += 1
        rewards = sample.rewards.tolist()  # for so few numbers, NumPy is the slower
        for index, reward in enumerate(rewards):
            self.lengths[index] += 1
            self.returns[index] += reward
            if abs(reward) > self.largest_reward:
                self.largest_reward = abs(reward)
        if not self.non_finite:
            self._check_numbers(sample, rewards)
        self._check_signal(sample, rewards)
        if self._steps % 500 == 0 and not self._has_time_limit:
            length = max(self.lengths)
            if length >= max(ENDLESS_AFTER, _LONGER_THAN_ANY * self.longest_episode):
                self._reporter.report(catalogue.endless_episode(sample.step, length))

    def end_episode(self, index: int) -> None:
        if not self.longest_episode:
            self._emit(catalogue.cleared(Code.ENDLESS_EPISODE))  # the probe's
        self._reporter.clear(Code.ENDLESS_EPISODE)
        self.longest_episode = max(self.longest_episode, self.lengths[index])
        self.lengths[index] = self.returns[index] = 0

    def _check_numbers(self, sample: Sample, rewards: list[float]) -> None:
        last = [info["terminal_observation"] for info in sample.infos if "terminal_observation" in info]
        if math.isfinite(sum(rewards)) and all(map(_is_finite, (sample.observations, *last))):
            return
        for index, info in enumerate(sample.infos):
            seen = [info["terminal_observation"]] if "terminal_observation" in info else []
            parts = map(non_finite_part, (*seen, row_of(sample.observations, index)))
            part = next(filter(None, parts), None)
            reward = sample.rewards[index]
            if part or not np.isfinite(reward):
                what = f"observation {part}" if part else f"the reward is {reward}"
                what += f" in environment {index}" if len(sample.infos) > 1 else ""
                if action := non_finite_part(sample.actions[index]):
                    what = f"the agent's action {action}"
                self.non_finite = catalogue.non_finite_step(sample.step, what)
                self._emit(self.non_finite)
                return

    def _check_signal(self, sample: Sample, rewards: list[float]) -> None:
        first = row_of(sample.observations, 0)
        outcome = (
            rewards[0],
            [part.tobytes() for part in first.values()] if isinstance(first, dict) else first.tobytes(),
        )
        if outcome != self._outcome:
            if self._frozen_steps >= _FROZEN_STEPS:
                self._reporter.clear(Code.NO_SIGNAL)
            self._outcome = outcome
            self._frozen_steps = 0
            self._frozen_actions.clear()
        elif self._frozen_steps < _FROZEN_STEPS:
            self._frozen_actions.add(sample.actions[0].tobytes())
            self._frozen_steps += len(self._frozen_actions) > 1
            if self._frozen_steps == _FROZEN_STEPS:
                evidence = f"For {_FROZEN_STEPS:,} steps: observation {first}, reward {format_value(rewards[0])}"
                self._reporter.standing.discard(Code.NO_SIGNAL)
                self._reporter.report(catalogue.no_signal(sample.step, evidence))
        if len(self._rewards_seen) < 2:
            self._check_sparse_reward(sample.step, rewards)

    def _check_sparse_reward(self, step: int, rewards: list[float]) -> None:
        """A constant reward teaches through the episode's length, as in CartPole, unless it is 0."""
        self._rewards_seen.update(rewards)
        if len(self._rewards_seen) > 1:
            self._reporter.clear(Code.NO_SIGNAL)
        elif self._rewards_seen == {0.0} and self._steps * len(rewards) >= _SPARSE_STEPS:
            self._reporter.report(catalogue.no_reward(step, self._steps * len(rewards)))


def row_of(batch: Any, index: int) -> Any:
    return {key: part[index] for key, part in batch.items()} if isinstance(batch, dict) else batch[index]


def _is_finite(batch: Any) -> bool:
    if isinstance(batch, dict):
        return all(map(_is_finite, batch.values()))
    if not isinstance(batch, np.ndarray):
        return False  # it wants a closer look
    if batch.dtype.kind != "f":
        return True
    return math.isfinite(sum(batch.ravel().tolist())) if batch.size <= _FEW_NUMBERS else bool(np.isfinite(batch).all())
