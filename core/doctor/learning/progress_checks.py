"""Check the course of the returns: whether they rise, whether they stay up, and whether success rises with them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...findings import catalogue
from ...findings.finding import Finding
from ...runs.checkpoints import BEST, CheckpointInfo
from .predictability import Predictability

_FEWEST_EPISODES = 10
_FIRST_EPISODES = 30
_LARGEST_WINDOW = 200
_FEWEST_STEPS = 10_000
_LONGEST_PATIENCE = 4_000_000
"""A larger budget, or one without an end, is judged as if it were this many steps."""


@dataclass(frozen=True)
class Course:
    """A course splits a history of episodes into the windows that the checks compare."""

    history: Any
    step: int
    start: int
    """The step at which the history begins. A script's earlier models took the steps before it."""
    budget: int
    began_untrained: bool
    """Whether the first episodes show what an untrained agent scores."""

    @property
    def is_long_enough(self) -> bool:
        return len(self.history) >= 3 * _FEWEST_EPISODES

    @property
    def steps_taken(self) -> int:
        return self.step - self.start

    @property
    def patience(self) -> int:
        return min(max(self.budget - self.start, 1), _LONGEST_PATIENCE)

    @property
    def share_done(self) -> float:
        return self.steps_taken / self.patience

    @cached_property
    def first(self) -> Any:
        return self.history[: min(max(len(self.history) // 10, _FEWEST_EPISODES), _FIRST_EPISODES)]

    @cached_property
    def window(self) -> int:
        return min(max(len(self.history) // 10, _FEWEST_EPISODES), _LARGEST_WINDOW)

    @cached_property
    def latest(self) -> Any:
        return self.history[-self.window :]

    @cached_property
    def rewards(self) -> Any:
        """Return the mean return of every window. The one at index `i` begins with episode `i`."""
        return self.smoothed(self.history["reward"])

    def smoothed(self, values: Any) -> Any:
        sums = np.concatenate([[0], np.cumsum(values, dtype=float)])
        return (sums[self.window :] - sums[: -self.window]) / self.window

    def window_at(self, index: int) -> Any:
        return self.history[index : index + self.window]

    @cached_property
    def middle(self) -> Any:
        """Return the window that ends halfway through the steps so far."""
        end = int(np.searchsorted(self.history["step"], (self.start + self.step) / 2))
        return self.window_at(max(end - self.window, 0))


def _rise(earlier: Any, later: Any) -> float:
    """Return by how many standard errors the mean return has risen."""
    error = math.sqrt(earlier["reward"].var() / len(earlier) + later["reward"].var() / len(later))
    mean = float(later["reward"].mean())
    rounding = 1e-6 * abs(mean) + 1e-300
    return (mean - float(earlier["reward"].mean())) / (error + rounding)


def not_improving(
    course: Course, predictability: Callable[[], Predictability | None], signs: dict[str, float]
) -> Finding | None:
    """Report returns that are no better than at the start, or that have stalled on what the agent cannot observe.

    `signs` has the newest `train/` values, and the spread of the actions.
    """
    history = course.history
    is_flat = history["reward"].min() == history["reward"].max()  # a rare reward is often found late
    if (
        course.steps_taken < _FEWEST_STEPS
        or course.share_done < (0.8 if is_flat else 0.5)
        or not course.began_untrained
    ):
        return None
    if np.nan_to_num(course.latest["success"]).mean() >= 0.5:
        return None
    first, latest = (float(each["reward"].mean()) for each in (course.first, course.latest))
    later = history[history["step"] > course.middle["step"][-1]]
    best = course.window_at(int(course.rewards.argmax()))
    has_risen = _rise(course.first, best) > 4 or _rise(course.first, course.latest) > 2.5
    has_risen |= _rise(course.middle, course.latest) > 3
    if not has_risen:
        return catalogue.not_improving(course.step, first, latest, _evidence(is_flat, predictability(), signs))
    if len(later) < _FEWEST_EPISODES or _rise(course.middle, later) > 2 or _rise(course.middle, course.latest) > 2:
        return None
    is_mostly_luck = abs(course.rewards.max() - first) < 2 * course.latest["reward"].std()
    if is_mostly_luck and (found := predictability()) and found.shows_hidden_state:
        stalled_at = int(course.middle["step"][-1])
        return catalogue.not_improving(course.step, first, latest, _evidence(False, found, signs), stalled_at)
    return None


def is_improving(course: Course) -> bool:
    """Say whether the returns have risen clearly enough to take back `not_improving`."""
    gain = course.rewards[-1] - course.first["reward"].mean()
    return _rise(course.middle, course.latest) > 4 or (
        _rise(course.first, course.latest) > 4 and gain > 3 * course.latest["reward"].std()
    )


def reaches_its_goal(course: Course) -> bool:
    """Say whether the agent succeeds, or where `info` does not tell, has learned to end its episodes better."""
    latest = course.latest
    if not np.isnan(course.history["success"]).all():
        return bool(np.nan_to_num(latest["success"]).mean() >= 0.5)
    return bool(latest["truncated"].mean() < 0.5 and _rise(course.first, latest) > 3)


def _evidence(is_flat: bool, found: Predictability | None, signs: dict[str, float]) -> catalogue.Evidence:
    """Choose the sign that says most about why nothing is learned."""
    movement = signs.get("train/approx_kl", signs.get("train/kl_divergence_loss", math.nan))
    if is_flat:
        return "same return", 0
    if found and found.shows_hidden_state:
        return "unpredictable", found.explained
    if abs(movement) < 1e-5:
        return "small updates", movement
    if movement > 0.1:
        return "large updates", movement
    if signs.get("actions/spread", 1) < 0.1:
        return "one action", 0
    if found and found.is_unpredictable:
        return "unpredictable", found.explained
    return ("predictable", found.explained) if found and found.explained > 0.5 else ("none", 0)


def _lost_share(course: Course) -> Any:
    """Return, for each window since the best one, the share of what was learned that is gone. It may be empty."""
    peak = int(course.rewards.argmax())
    best = course.window_at(peak)
    top = float(course.rewards[peak])
    if course.began_untrained:
        gain = top - course.first["reward"].mean()
        spread = math.sqrt((course.first["reward"].var() + best["reward"].var()) / 2)
        is_skill = _rise(course.first, best) > 6 and gain > 1.5 * spread
    else:
        gain = max(4 * best["reward"].std(), abs(top))
        is_skill = gain > 0
    return (top - course.rewards[peak:]) / gain if is_skill else np.empty(0)


def forgetting(course: Course, checkpoints: Callable[[], Sequence[CheckpointInfo]]) -> Finding | None:
    """Report that most of what was learned has been gone for long. Healthy runs lose it briefly, DQN's above all."""
    lost = _lost_share(course)
    if not len(lost) or lost[-1] < 0.75:
        return None
    peak = len(course.rewards) - len(lost)
    # A window's mean lags behind the episodes, so the fall is dated by the middle of the last good one.
    fallen_at = int(course.window_at(peak + int(np.flatnonzero(lost < 0.6)[-1]))["step"][course.window // 2])
    if course.step - fallen_at < max(0.2 * course.patience, 1000):
        return None
    peak_step = int(course.window_at(peak)["step"][course.window // 2])
    top = float(course.rewards[peak])
    now = float(course.rewards[-1])
    skilled = [
        each
        for each in checkpoints()
        if 0 < each.step <= fallen_at or (each.kind == BEST and each.score is not None and each.score > (top + now) / 2)
    ]
    nearest = min(skilled, key=lambda each: (each.kind != BEST, abs(each.step - peak_step)), default=None)
    back_to = (nearest.path.name, nearest.step) if nearest else None
    return catalogue.forgetting(course.step, top, peak_step, now, back_to)


def has_recovered(course: Course) -> bool:
    """Say whether enough of the skill is back to take back `forgetting`."""
    lost = _lost_share(course)
    return len(lost) > 0 and bool(lost[-1] < 0.25)


def reward_mismatch(course: Course, paying_term: Callable[[], tuple[str, float] | None]) -> Finding | None:
    """Report returns that rise while success falls, or that have risen as far as they will without any success."""
    told = course.history["success"]
    if np.isnan(told).all() or course.steps_taken < _FEWEST_STEPS / 2:
        return None
    successes = course.smoothed(np.nan_to_num(told))  # some environments tell only of a success
    peak = int(successes.argmax())
    highest, now = float(successes[peak]), float(successes[-1])
    earlier = course.window_at(peak)
    has_fallen = highest - now >= max(0.2, 2.5 / math.sqrt(course.window)) and _rise(earlier, course.latest) > 3
    if not has_fallen:
        if now > 0.1 or course.share_done < 0.5 or _rise(course.first, course.latest) < 5:
            return None
        # Shaping raises the return long before the first success. It is wrong if succeeding would pay no more.
        winners = course.history["reward"][told == 1][-_FIRST_EPISODES:]
        failing_pays = len(winners) >= 3 and course.rewards[-1] > winners.mean()
        has_levelled = (
            course.share_done >= 0.75
            and now <= 0.02
            and (
                course.rewards[-1] - course.middle["reward"].mean()
                < 0.25 * (course.rewards[-1] - course.first["reward"].mean())
            )
        )
        if not (failing_pays or has_levelled):
            return None
        earlier = course.first
        highest = float(np.nan_to_num(earlier["success"]).mean())
    rewards = float(earlier["reward"].mean()), float(course.rewards[-1])
    return catalogue.reward_mismatch(course.step, rewards, (highest, now), paying_term())
