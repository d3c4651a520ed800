"""Summarise windows of steps: the numbers in `info`, the spread of actions, and the longest gap between steps."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from ...doctor.watch_steps import Sample
from ...envs.adapters import Space
from ...runs import metrics

Spread = tuple[tuple[float, ...], ...]

SB3_INFO_KEYS = frozenset({"episode", "terminal_observation", "TimeLimit.truncated"})
_MOST_KEYS = 40
DEEPEST_DICT = 3
_MOST_COMPONENTS = 4
_MOST_BINS = 24
_BOX_BINS = 11
_WINDOWS_PER_RUN = 500
_MIN_WINDOW = 50
_MAX_WINDOW = 2000


class Window(NamedTuple):
    """A window summarises consecutive steps of all environments."""

    scalars: dict[str, float]
    histograms: list[Any]
    """For each of the action's components, the share of the steps in each bin."""
    actions: Any
    """One action in each row."""

    @property
    def spread(self) -> Spread:
        """Return the first few histograms, for the status."""
        return tuple(tuple(round(share, 3) for share in each.tolist()) for each in self.histograms[:_MOST_COMPONENTS])


class StepStats:
    """Collect the agent's steps, and turn each window of them into metrics and action histograms.

    `named` are keys of `info` that are read however many others it has.
    """

    def __init__(self, action_space: Space, budget: int, named: Sequence[str]) -> None:
        self._named = tuple(named)
        self._space = action_space
        self._spacing = min(max(budget // _WINDOWS_PER_RUN, _MIN_WINDOW), _MAX_WINDOW)
        self._actions: list[Any] = []
        self.numbers: list[dict[str, float]] = []
        """The numbers in each environment's newest `info`, without its flags."""
        self._values: dict[str, list[float]] = {}
        self._is_flag: dict[str, bool] = {}
        self._last_step_time: float | None = None
        self._longest_gap = 0.0

    def observe(self, sample: Sample) -> bool:
        """Add one step of all environments, and return whether it completes a window."""
        now = time.monotonic()
        self._longest_gap = max(self._longest_gap, now - (self._last_step_time or now))
        self._last_step_time = now
        self._actions.append(np.array(sample.actions))
        self.numbers = [self._collect(info, "", {}) for info in sample.infos]
        return sample.step // self._spacing > (sample.step - len(sample.infos)) // self._spacing

    def restart_gap_timer(self) -> None:
        """Time the next gap from this moment, since the user or an evaluation has just stepped the environment."""
        self._last_step_time = time.monotonic()

    def read(self) -> Window | None:
        """End the window and return it, or return None if it has no step."""
        if not self._actions:
            return None
        actions = np.concatenate(self._actions)
        actions = actions.reshape(len(actions), -1)
        histograms = self._histograms(actions)
        scalars = {metrics.LONGEST_GAP: self._longest_gap, metrics.ACTION_SPREAD: _normalized_entropy(histograms)}
        for key, values in self._values.items():
            name = metrics.INFO + key
            numbers = np.array(values)
            with np.errstate(all="ignore"):
                scalars[name] = float(numbers.mean())
            if not self._is_flag[key]:
                scalars[name + metrics.MIN_SUFFIX] = float(numbers.min())
                scalars[name + metrics.MAX_SUFFIX] = float(numbers.max())
        self._actions = []
        self._values = {}
        self._longest_gap = 0.0
        return Window(scalars, histograms, actions)

    def _collect(self, info: dict[Any, Any], prefix: str, numbers: dict[str, float]) -> dict[str, float]:
        for key, value in info.items():
            if key in SB3_INFO_KEYS:
                continue
            if isinstance(value, np.ndarray) and value.size == 1:
                value = value.item()
            if isinstance(value, dict) and prefix.count("/") < DEEPEST_DICT:
                self._collect(value, f"{prefix}{key}/", numbers)
            elif isinstance(value, int | float | np.integer | np.floating | np.bool_):
                name = f"{prefix}{key}"
                if name in self._is_flag or len(self._is_flag) < _MOST_KEYS or name.startswith(self._named):
                    is_flag = self._is_flag.setdefault(name, isinstance(value, bool | np.bool_))
                    with suppress(OverflowError):  # an integer such as a board's hash may exceed any float
                        number = float(value)
                        self._values.setdefault(name, []).append(number)
                        if not is_flag:
                            numbers[name] = number
        return numbers

    def _histograms(self, actions: Any) -> list[Any]:
        space = self._space
        if isinstance(space, spaces.Box):
            widths = np.maximum(space.high.astype(float) - space.low, 1e-12).ravel()
            shares = (actions - space.low.ravel()) / widths
            sizes = [_BOX_BINS] * len(widths)
        else:
            choices = np.ravel(getattr(space, "nvec", space.n if isinstance(space, spaces.Discrete) else 2))
            choices = np.broadcast_to(choices, actions.shape[1:])
            shares = (actions + 0.5) / choices
            sizes = np.minimum(choices, _MOST_BINS).tolist()
        bins = np.clip(np.nan_to_num(shares) * sizes, 0, np.array(sizes) - 1).astype(int)
        return [np.bincount(column, minlength=size) / len(column) for column, size in zip(bins.T, sizes, strict=True)]


def _normalized_entropy(histograms: list[Any]) -> float:
    """Return the histograms' mean normalised entropy: 1 if all bins are used alike, and 0 if only one is."""
    entropies = (-(each[each > 0] @ np.log(each[each > 0])) / math.log(max(len(each), 2)) for each in histograms)
    return abs(float(sum(entropies))) / len(histograms)
