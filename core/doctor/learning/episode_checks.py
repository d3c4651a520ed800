"""Check how episodes end, and when their rewards come."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...findings import catalogue
from ...findings.finding import Finding
from .experience import RecentEpisode, Stretch

_FEWEST_EPISODES = 15
_MANY_LENGTHS = 5
_NEARLY_ALL = 0.8
_FAINTEST_DISCOUNT = 0.02
_GAMMAS = (0.9, 0.99, 0.995, 0.999, 0.9999)


def swapped_ends(step: int, history: Any) -> Finding | None:
    """Report episodes that are truncated at many lengths, and terminated only at the longest."""
    truncated = history["length"][history["truncated"]]
    terminated = history["length"][~history["truncated"]]
    if len(terminated) < 3 or terminated.min() != terminated.max() or truncated.max(initial=0) > terminated[0]:
        return None
    lengths = np.unique(truncated)
    return catalogue.swapped_ends(step, len(lengths), int(terminated[0])) if len(lengths) >= _MANY_LENGTHS else None


def truncated_by_state(step: int, recent: Sequence[RecentEpisode], stretch: Stretch) -> Finding | None:
    """Report episodes that are never terminated, although their state decides when they end.

    Their last observations then lie beyond all others. A time limit, even a random one, cuts them in ordinary states.
    """
    if len(recent) < _FEWEST_EPISODES or not stretch or not all(each.truncated for each in recent):
        return None
    longest = max(len(each.rewards) for each in recent)
    early = [each for each in recent if len(each.rewards) < longest]
    lengths = {len(each.rewards) for each in early}
    if len(lengths) < _MANY_LENGTHS:
        return None
    is_decided = np.array([bool(each.success) for each in early])
    shape = np.shape(early[0].last_observation)
    if (
        isinstance(stretch.observations[0], np.ndarray)
        and shape == stretch.observations[0].shape[1:]
        and len(shape) == 1
    ):
        ordinary = np.concatenate(stretch.observations)
        last = np.array([each.last_observation for each in early])
        if np.sum(stretch.dones) >= _MANY_LENGTHS:  # with fewer episodes, the stretch has not seen the ordinary states
            is_decided |= ((last < ordinary.min(0)) | (last > ordinary.max(0))).any(1)
    return catalogue.truncated_by_state(step, len(lengths)) if is_decided.mean() >= 0.95 else None


def ends_early(step: int, first: Any, latest: Any, recent: Sequence[RecentEpisode]) -> Finding | None:
    """Report an agent that has learned to fail soon, because every step costs.

    `first` and `latest` are rows of the history. Where `info` does not tell success, a failure is an end that costs
    more than the start: MountainCar's agent also shortens its episodes, but by succeeding.
    """
    is_shorter = latest["length"].mean() < 0.5 * first["length"].mean()
    if not is_shorter or latest["reward"].mean() <= first["reward"].mean() or latest["truncated"].mean() > 0.2:
        return None
    episodes = [each for each in recent if each.rewards]
    if len(episodes) < _FEWEST_EPISODES:
        return None
    before_the_end = np.concatenate([each.rewards[:-1] or each.rewards for each in episodes])
    if np.mean(before_the_end < 0) < 0.9:
        return None
    if any(each.success is not None for each in episodes):
        has_failed = np.mean([bool(each.success) for each in episodes]) <= 0.1
    else:
        has_failed = np.mean([each.rewards[-1] < 1.1 * each.rewards[0] < 0 for each in episodes]) >= _NEARLY_ALL
    if not has_failed:
        return None
    lengths = float(first["length"].mean()), float(latest["length"].mean())
    return catalogue.ends_early(step, *lengths, cost=-float(before_the_end.mean()))


def reward_delay(recent: Sequence[RecentEpisode]) -> int | None:
    """Return the shortest wait, in steps, for the few large rewards that make up most of all reward.

    It is 1 for a dense reward, and for a rare one that may come at any step. It is None if too few episodes have had
    a large one.
    """
    episodes = [np.abs(each.rewards) for each in recent if each.rewards]
    if len(episodes) < _FEWEST_EPISODES:
        return None
    large = 0.25 * np.sort([each.max() for each in episodes])[-_FEWEST_EPISODES // 2]
    steps = [np.flatnonzero(each >= large) for each in episodes]
    waits = [np.diff(each, prepend=-1).min() for each in steps if len(each)]
    if not large > 0 or len(waits) < _FEWEST_EPISODES:
        return None
    rewards = np.concatenate(episodes)
    return int(min(waits)) if rewards[rewards >= large].sum() >= 0.5 * rewards.sum() else 1


def short_horizon(step: int, gamma: float, delay: int) -> Finding | None:
    """Report a discount under which a reward that comes after `delay` steps is worth next to nothing."""
    if delay < 3 or math.pow(gamma, delay - 1) >= _FAINTEST_DISCOUNT:
        return None
    enough = next((each for each in _GAMMAS if each**delay >= 0.7), _GAMMAS[-1])
    return catalogue.short_horizon(step, gamma, delay, enough)
