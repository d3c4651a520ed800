"""Find the numbers in `info` that the reward is made of, and the one that has come to pay most."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

_FIRST_WINDOWS = 20
_LATEST_WINDOWS = 150


class WindowSums(NamedTuple):
    """These are the sums of the reward, and of each number in `info`, over a window of steps."""

    reward: float
    episodes: int
    info: Mapping[str, float]


class RewardTerms:
    """Keep the sums of the first and the latest windows of a run, in which the terms add up as they do in a step."""

    def __init__(self) -> None:
        self._first: list[WindowSums] = []
        self._latest: deque[WindowSums] = deque(maxlen=_LATEST_WINDOWS)

    def add(self, window: WindowSums) -> None:
        (self._first if len(self._first) < _FIRST_WINDOWS else self._latest).append(window)

    @np.errstate(all="ignore")
    def paying_term(self) -> tuple[str, float] | None:
        """Return the term whose sum over an episode has risen most, with that sum now, or None if none is known."""
        windows = [*self._first, *self._latest]
        rewards = np.array([each.reward for each in windows])
        columns = {
            key: [each.info.get(key, 0) for each in windows]
            for key in {key: 0 for each in windows for key in each.info}
        }
        # A copy of the whole reward would explain it all, unless it is the only term.
        parts = {key: each for key, each in columns.items() if not np.allclose(each, rewards, 1e-4, 0)} or columns
        names = [key for key, each in parts.items() if np.isfinite(each).all() and np.any(each)]
        if not names or len(windows) < len(names) + _FIRST_WINDOWS or not np.isfinite(rewards).all():
            return None
        sums = np.array([columns[key] for key in names]).T
        sizes = np.abs(sums).max(0)
        weights = np.linalg.lstsq(sums / sizes, rewards, rcond=1e-7)[0] / sizes
        if np.std(rewards - sums @ weights) > 0.02 * rewards.std():  # `info` has only some of the terms
            weights = np.where(np.abs(np.abs(weights) - 1) < 0.2, np.sign(weights), 0)
        episodes = np.array([each.episodes for each in windows])
        early, late = (
            (sums[rows] * weights).sum(0) / max(episodes[rows].sum(), 1)
            for rows in (slice(_FIRST_WINDOWS), slice(-_FIRST_WINDOWS, None))
        )
        index = int((late - early).argmax())
        return (names[index], float(late[index])) if late[index] - early[index] > 1e-3 * np.abs(late).sum() else None
