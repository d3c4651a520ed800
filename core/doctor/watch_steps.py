"""Check every step of a run for signs that nothing can be learned."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..findings.report_once import FindingReporter
from ..util.formatting import format_value
from .observation_checks import non_finite_outcome, non_finite_part

ENDLESS_AFTER = 10_000
"""The fewest steps after which an episode with no time limit is reported as endless."""

_FROZEN_STEPS = 1000
_SPARSE_STEPS = 50_000
_ENDLESS_FACTOR = 10
_SMALL_ARRAY_SIZE = 100


class Sample(NamedTuple):
    """A sample holds one step of all environments, before `VecNormalize` changes it."""

    step: int
    observations: Any
    actions: Any
    rewards: NDArray[Any]
    dones: NDArray[Any]
    infos: list[dict[str, Any]]


class StepChecks:
    """Report non-finite values, endless episodes, environments that ignore their actions, and rewards that stay 0.

    It also keeps the length and the return of each environment's current episode.
    """

    def __init__(self, emit: Callable[[Finding], None], n_envs: int, *, has_time_limit: bool) -> None:
        self._emit = emit
        self._has_time_limit = has_time_limit
        self._reporter = FindingReporter(emit)
        self.lengths = [0] * n_envs
        self.returns = [0.0] * n_envs
        self.longest_episode = 0
        self.largest_reward = 0.0
        self.non_finite: Finding | None = None
        """The finding for the first non-finite observation or reward."""
        self._outcome: tuple[Any, ...] = ()
        self._frozen_steps = 0
        self._frozen_actions = set[bytes]()
        self._rewards_seen: set[float] = set()
        self._steps = 0

    @property
    def seems_endless(self) -> bool:
        """Say whether an episode is reported as endless, or none has ended yet and there is no time limit."""
        return not (self._has_time_limit or self.longest_episode) or self.is_endless

    @property
    def is_endless(self) -> bool:
        """Say whether an episode is reported as endless."""
        return Code.ENDLESS_EPISODE in self._reporter.active_codes

    def count(self, sample: Sample) -> None:
        """Add one step to each environment's episode. Call `end_episode` afterwards for each that is done."""
        for index, reward in enumerate(sample.rewards.tolist()):
            self.lengths[index] += 1
            self.returns[index] += reward
            if abs(reward) > self.largest_reward:
                self.largest_reward = abs(reward)

    def check(self, sample: Sample) -> None:
        """Check a step that has been counted."""
        self._steps += 1
        rewards = sample.rewards.tolist()  # a list is faster than NumPy for so few numbers
        if not self.non_finite:
            self._check_finite(sample, rewards)
        self._check_signal(sample, rewards)
        if self._steps % 500 == 0 and not self._has_time_limit:
            length = max(self.lengths)
            if length >= max(ENDLESS_AFTER, _ENDLESS_FACTOR * self.longest_episode):
                self._reporter.report(catalogue.endless_episode(sample.step, length))

    def end_episode(self, index: int) -> None:
        if not self.longest_episode:
            self._emit(catalogue.cleared(Code.ENDLESS_EPISODE))  # the probe may have reported it
        self._reporter.clear(Code.ENDLESS_EPISODE)
        self.longest_episode = max(self.longest_episode, self.lengths[index])
        self.lengths[index] = self.returns[index] = 0

    def _check_finite(self, sample: Sample, rewards: list[float]) -> None:
        terminal = [info["terminal_observation"] for info in sample.infos if "terminal_observation" in info]
        if math.isfinite(sum(rewards)) and all(map(_is_finite, (sample.observations, *terminal))):
            return
        for index, info in enumerate(sample.infos):
            seen = [info["terminal_observation"]] if "terminal_observation" in info else []
            if what := non_finite_outcome([*seen, row_of(sample.observations, index)], rewards[index]):
                what += f" in environment {index}" if len(sample.infos) > 1 else ""
                if action := non_finite_part(sample.actions[index]):
                    what = f"the agent's action {action}"
                self.non_finite = catalogue.non_finite_step(sample.step, what)
                self._emit(self.non_finite)
                return

    def _check_signal(self, sample: Sample, rewards: list[float]) -> None:
        """Report a first environment whose observation and reward stay the same although its actions vary."""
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
                self._reporter.active_codes.discard(Code.NO_SIGNAL)
                self._reporter.report(catalogue.no_signal(sample.step, evidence))
        if len(self._rewards_seen) < 2:
            self._check_sparse_reward(sample.step, rewards)

    def _check_sparse_reward(self, step: int, rewards: list[float]) -> None:
        """Report a run whose every reward has been 0.

        Any other constant reward still gives a signal through the episode's length, as in CartPole.
        """
        self._rewards_seen.update(rewards)
        if len(self._rewards_seen) > 1:
            self._reporter.clear(Code.NO_SIGNAL)
        elif self._rewards_seen == {0.0} and self._steps * len(rewards) >= _SPARSE_STEPS:
            self._reporter.report(catalogue.no_reward(step, self._steps * len(rewards)))


def row_of(batch: Any, index: int) -> Any:
    """Return one environment's part of a batch, which is an array or a dict of arrays."""
    return {key: part[index] for key, part in batch.items()} if isinstance(batch, dict) else batch[index]


def _is_finite(batch: Any) -> bool:
    if isinstance(batch, dict):
        return all(map(_is_finite, batch.values()))
    if not isinstance(batch, np.ndarray):
        return False  # makes the caller check each environment's values
    if batch.dtype.kind != "f":
        return True
    return (
        math.isfinite(sum(batch.ravel().tolist()))
        if batch.size <= _SMALL_ARRAY_SIZE
        else bool(np.isfinite(batch).all())
    )
