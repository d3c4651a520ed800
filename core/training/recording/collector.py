"""Collect the steps of an evaluation below the VecEnv's wrappers, where they are in the environment's own units."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from ...envs.success import success_in
from ...runs.episode import BEST, MEDIAN, WORST
from ..monitoring.step_stats import DEEPEST_DICT, SB3_INFO_KEYS
from ..vec_env.wrapped_observations import Observation

MOST_STEPS = 50_000
MOST_OBSERVATION_BYTES = 32_000_000
MOST_INFO_VALUES = 100

_MOST_BYTES_HELD = 256_000_000
_BYTES_FOR_A_STEP = 1000
_BYTES_FOR_AN_INFO_VALUE = 130
_LONGEST_INFO_ARRAY = 8
_LONGEST_INFO_TEXT = 60
_FLOATS = frozenset({float, np.float64})
_PLAIN_TYPES = _FLOATS | {np.float32, int, np.int64, bool, np.bool_}

Guard = Callable[..., Any]
"""A guard calls a function with arguments, and may keep its errors from going further."""


@dataclass(eq=False)
class Steps:
    """Steps are one episode as it is collected. `reward` and `length` go on counting past the limits."""

    seed: int | None
    observations: list[Observation]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    ends: list[bool] = field(default_factory=list)
    infos: list[dict[str, Any]] = field(default_factory=list)
    masks: list[Any] = field(default_factory=list)
    reward: float = 0.0
    length: int = 0
    success: bool | None = None
    is_truncated: bool = False


class StepCollector:
    """Note the episodes that `evaluate_policy` counts, and choose the worst, the median and the best of them."""

    def __init__(self, guard: Guard = lambda function, *arguments: function(*arguments)) -> None:
        self._guard = guard
        self.env: Any = None
        self._ended: list[Steps] = []
        self._current: dict[int, Steps] = {}
        self._actions: Any = None
        self._masks: Any = None
        self._bytes_held = 0

    @contextmanager
    def watching(self, env: VecEnv, episodes: int) -> Iterator[None]:
        """Collect one call of `evaluate_policy`. The environment is left as it was, since it may be a script's."""
        self.env = env
        base = env.unwrapped
        if not isinstance(base, VecEnv):  # an adapter over another library's vector environment
            yield
            return
        self._left = [(episodes + index) // env.num_envs for index in range(env.num_envs)]
        self._seeds = list(getattr(base, "_seeds", None) or [None] * env.num_envs)
        self._is_monitored = self._guard(lambda: base.env_is_wrapped(Monitor)[0])
        hooks: dict[str, Callable[..., None]] = {
            "reset": self._reset,
            "step_async": self._act,
            "step_wait": self._step,
            "env_method": self._ask,
        }
        own = {name: vars(base)[name] for name in hooks if name in vars(base)}
        vars(base).update({name: self._followed_by(hook, getattr(base, name)) for name, hook in hooks.items()})
        try:
            yield
        finally:
            for name in hooks:
                del vars(base)[name]
            vars(base).update(own)

    def chosen(self) -> dict[Steps, tuple[str, ...]]:
        """Return the episodes to keep, with their ranks. Of two in the middle, the median is the lower."""
        ranked = self._ranked()
        middle = (len(ranked) - 1) // 2
        held = [place for place, each in enumerate(ranked) if each.actions]
        places = {WORST: 0, MEDIAN: min(held, key=lambda place: abs(place - middle), default=0), BEST: -1}
        chosen: dict[Steps, tuple[str, ...]] = {}
        for rank, place in places.items() if ranked else ():
            chosen[ranked[place]] = *chosen.get(ranked[place], ()), rank
        for steps in chosen:
            steps.infos = [_flattened(each, "", {}) for each in steps.infos]
        return chosen

    def _followed_by(self, hook: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
        def patched(*arguments: Any, **options: Any) -> Any:
            result = method(*arguments, **options)
            self._guard(hook, result, *arguments)
            return result

        return patched

    def _reset(self, observations: Observation) -> None:
        first = {index: _row(observations, index) for index, left in enumerate(self._left) if left}
        self._current = {index: Steps(self._seeds[index], [each]) for index, each in first.items()}
        parts = observations.values() if isinstance(observations, dict) else [observations]
        self._observation_bytes = sum(part[:1].nbytes for part in parts)
        self._most_observations = max(MOST_OBSERVATION_BYTES // max(self._observation_bytes, 1), 1)

    def _act(self, _result: None, actions: Any) -> None:
        self._actions = np.array(actions)

    def _ask(self, result: Any, method: str = "", *_arguments: Any) -> None:
        if method == "action_masks":
            self._masks = np.array(result)

    def _step(self, result: tuple[Any, Any, Any, Any]) -> None:
        observations, rewards, dones, infos = result
        for index, steps in list(self._current.items()):
            info = infos[index]
            is_done = bool(dones[index])
            is_over = is_done and ("episode" in info or not self._is_monitored)
            reward = float(rewards[index])
            steps.reward += reward
            steps.length += 1
            if steps.length <= MOST_STEPS:
                steps.actions.append(self._actions[index])
                steps.rewards.append(reward)
                steps.ends.append(is_done)
                steps.infos.append(_copied(info))
                steps.masks += [] if self._masks is None else [self._masks[index]]
                if steps.length < self._most_observations:
                    last = info.get("terminal_observation") if is_over else None
                    steps.observations.append(_row(observations, index) if last is None else _row(last, ...))
            if is_over:
                self._end(steps, info)
                self._left[index] -= 1
                self._current[index] = Steps(None, [_row(observations, index)])
                if not self._left[index]:
                    del self._current[index]

    def _end(self, steps: Steps, info: dict[str, Any]) -> None:
        if self._is_monitored:  # the score that the evaluation reports, from below any wrapper that changes rewards
            steps.reward = float(info["episode"]["r"])
        steps.success = success_in(info)
        steps.is_truncated = bool(info.get("TimeLimit.truncated")) or steps.length > MOST_STEPS
        self._ended.append(steps)
        self._bytes_held += self._size_of(steps)
        while self._bytes_held > _MOST_BYTES_HELD and self._forget_one():
            pass

    def _forget_one(self) -> bool:
        """Drop the steps of the episode that is least likely to be chosen, and say whether there was one to drop."""
        ranked = self._ranked()
        inner = [place for place in range(1, len(ranked) - 1) if ranked[place].actions]
        if len(inner) < 2:
            return False
        steps = ranked[max(inner, key=lambda place: abs(place - (len(ranked) - 1) / 2))]
        self._bytes_held -= self._size_of(steps)
        for rows in (steps.observations, steps.actions, steps.rewards, steps.ends, steps.infos, steps.masks):
            rows.clear()
        return True

    def _size_of(self, steps: Steps) -> int:
        rest = len(steps.actions) * _BYTES_FOR_A_STEP + sum(map(len, steps.infos)) * _BYTES_FOR_AN_INFO_VALUE
        return int(len(steps.observations) * self._observation_bytes + rest)

    def _ranked(self) -> list[Steps]:
        """Return the episodes from the worst to the best. A return of NaN is the worst."""
        return sorted(self._ended, key=lambda each: (each.reward == each.reward, each.reward))


def _row(batch: Observation, index: Any) -> Observation:
    if isinstance(batch, dict):
        return {key: _row(part, index) for key, part in batch.items()}
    return np.array(np.asarray(batch)[index])


def _copied(info: dict[Any, Any]) -> dict[Any, Any]:
    """Copy `info` against later changes. Flattening is slow, so plain numbers wait until their episode is chosen."""
    is_plain = len(info) <= 2 * MOST_INFO_VALUES and _PLAIN_TYPES.issuperset(map(type, info.values()))
    return dict(info) if is_plain else _flattened(info, "", {})


def _flattened(info: dict[Any, Any], prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    """Add the numbers, flags, short texts and short lists in `info` to `values`, by their paths."""
    for key, value in info.items():
        if key in SB3_INFO_KEYS or len(values) >= MOST_INFO_VALUES:
            continue
        if type(value) in _FLOATS:  # nearly all are, and the tests below would take most of the time
            values[f"{prefix}{key}"] = value
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size <= _LONGEST_INFO_ARRAY:
            value = value.item() if value.size == 1 else value.ravel().tolist()
        if isinstance(value, list | tuple) and len(value) <= _LONGEST_INFO_ARRAY:
            value = dict(enumerate(value))
        if isinstance(value, float | bool) or (isinstance(value, int) and value.bit_length() < 1000):
            values[f"{prefix}{key}"] = value
        elif isinstance(value, str):
            values[f"{prefix}{key}"] = value[:_LONGEST_INFO_TEXT]
        elif isinstance(value, dict) and prefix.count("/") < DEEPEST_DICT:
            _flattened(value, f"{prefix}{key}/", values)
    return values
