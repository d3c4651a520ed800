"""Gather what the learning checks read: a row for each episode, and now and then a stretch of whole steps."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...envs.adapters import Space
from ...envs.success import success_in
from ..watch_steps import Sample, row_of
from .value_ranges import ValueRanges, parts_of

EPISODE = np.dtype([("step", "i8"), ("reward", "f8"), ("length", "i8"), ("truncated", "?"), ("success", "f4")])
"""A row of the history. `success` is NaN where `info` does not say."""
FIRST_STARTS = 8

_LONGEST_HISTORY = 2000
_FIRST_KEPT = 100
_LAST_KEPT = 500
_RECENT_EPISODES = 40
_LONGEST_REWARD_LIST = 20_000
_LARGE_OBSERVATION = 512


class RecentEpisode(NamedTuple):
    """A recent episode keeps the reward of each of its steps, and how it ended."""

    rewards: list[float]
    truncated: bool
    success: bool | None
    last_observation: Any


@dataclass
class Stretch:
    """A stretch holds consecutive steps of the first few environments. Each entry is one step of them all."""

    observations: list[Any] = field(default_factory=list)
    """What each step led to. After an episode's last step, that is the start of the next."""
    actions: list[Any] = field(default_factory=list)
    rewards: list[list[float]] = field(default_factory=list)
    dones: list[list[bool]] = field(default_factory=list)
    truncations: list[tuple[int, int]] = field(default_factory=list)
    """The step and the environment of each episode's end that was a truncation."""
    values: list[Any] = field(default_factory=list)
    """An on-policy model's estimates for all environments, before each step."""

    def __len__(self) -> int:
        return len(self.rewards)


class Experience:
    """Record the agent's steps cheaply, in bounded memory. `history` continues that of a checkpoint."""

    def __init__(self, space: Space, n_envs: int, history: Any = None) -> None:
        self.observations = parts_of(space)
        self.rewards = ValueRanges()
        self.is_large = sum(math.prod(part.space.shape or ()) for part in self.observations) > _LARGE_OBSERVATION
        self.recorded_envs = 1 if self.is_large else min(n_envs, 4)
        self.stretch = Stretch()
        self.recent: deque[RecentEpisode] = deque(maxlen=_RECENT_EPISODES)
        self.starts: list[Any] = []
        """The first observations of the first few episodes."""
        self._history = np.array(history or [], EPISODE)
        self._new_rows: list[tuple[Any, ...]] = []
        self._episode_rewards: list[list[float]] = [[] for _ in range(n_envs)]

    def add_rewards(self, sample: Sample) -> None:
        for rewards, reward in zip(self._episode_rewards, sample.rewards.tolist(), strict=True):
            rewards.append(reward)

    def add_to_stretch(self, sample: Sample, values: Any) -> None:
        envs = self.recorded_envs
        stretch = self.stretch
        batch = sample.observations
        dones = sample.dones[:envs].tolist()
        if any(dones):
            cut = (index for index in range(envs) if dones[index] and sample.infos[index].get("TimeLimit.truncated"))
            stretch.truncations += [(len(stretch), index) for index in cut]
        is_dict = isinstance(batch, dict)
        stretch.observations.append(
            {key: part[:envs].copy() for key, part in batch.items()} if is_dict else batch[:envs].copy()
        )
        stretch.actions.append(sample.actions[:envs].copy())
        stretch.rewards.append(sample.rewards[:envs].tolist())
        stretch.dones.append(dones)
        stretch.values.append(values)

    def end_stretch(self) -> Stretch:
        """Add the stretch to the ranges of the observations and rewards, and return it."""
        stretch = self.stretch
        self.stretch = Stretch()
        if stretch:
            self.rewards.add(np.reshape(stretch.rewards, (-1, 1)))
            for part in self.observations:
                part.add(stretch.observations)
        for rewards in self._episode_rewards:
            del rewards[_LONGEST_REWARD_LIST:]
        return stretch

    def drop_partial_episodes(self) -> None:
        for rewards in self._episode_rewards:
            rewards.clear()

    def end_episode(self, sample: Sample, index: int, result: Mapping[str, Any] | None) -> None:
        """Record the end of an episode. `result` has its return `r` and length `l`, or is None if it does not count."""
        rewards = self._episode_rewards[index]
        self._episode_rewards[index] = []
        if not result or not math.isfinite(result["r"]):
            return
        info = sample.infos[index]
        truncated = bool(info.get("TimeLimit.truncated"))
        success = success_in(info)
        self._new_rows.append(
            (sample.step, result["r"], result["l"], truncated, math.nan if success is None else success)
        )
        self.recent.append(RecentEpisode(rewards, truncated, success, info.get("terminal_observation")))
        if len(self.starts) < FIRST_STARTS:
            self.starts.append(row_of(sample.observations, index))

    def history(self) -> Any:
        """Return the episodes' rows. Of a long history, only some of those in the middle are kept."""
        history = np.concatenate([self._history, np.array(self._new_rows, EPISODE)])
        self._new_rows = []
        if len(history) > _LONGEST_HISTORY:
            middle = history[_FIRST_KEPT:-_LAST_KEPT]
            even_steps = np.linspace(middle["step"][0], middle["step"][-1], _LONGEST_HISTORY // 2)
            kept = np.unique(np.searchsorted(middle["step"], even_steps).clip(max=len(middle) - 1))
            history = np.concatenate([history[:_FIRST_KEPT], middle[kept], history[-_LAST_KEPT:]])
        self._history = history
        return history
