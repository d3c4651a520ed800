"""Give an environment Gymnasium's `reset` and `step`, whichever API it was written for."""

import ast
import copy
import inspect
import textwrap
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ..inspect_wrappers import Env

ENV_PARTS = ("reset", "step", "observation_space", "action_space")
"""The attributes that an object needs to count as an environment."""
_FOUR_VALUES = "step() returns four values"


class GymCompatibility(gym.Wrapper[Any, Any, Any, Any]):
    """Convert an environment to Gymnasium's API, and note in `old_habits` where it follows the old one.

    It also copies observations. SB3's `DummyVecEnv.step_wait` keeps an episode's last one as `terminal_observation`
    while it resets the environment, which may overwrite that array.
    """

    def __init__(self, env: Any) -> None:
        self.old_habits = _detect_old_habits(env)
        super().__init__(env if isinstance(env, gym.Env) else _DuckTypedEnv(env))
        self.reuses_buffer = False
        self._accepted = accepted_keywords(env.reset, ("seed", "options"))
        self._last: tuple[Any, Any] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        inner: Any = self.env
        if seed is not None and "seed" not in self._accepted:
            gym.Env.reset(inner.unwrapped, seed=seed)
            if callable(getattr(inner, "seed", None)):
                inner.seed(seed)
        given = {"seed": seed, "options": options}
        result = inner.reset(**{key: given[key] for key in self._accepted if given[key] is not None})
        if not self._has_info(result):
            self.old_habits.add("reset() returns no info")
            result = result, {}
        if self._last and not same_observation(*self._last):
            self.reuses_buffer = True
        self._last = None
        return _copied(result[0]), result[1]

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        if not isinstance(result, tuple | list) or len(result) not in (4, 5):
            raise self._step_error(f"observation, reward, terminated, truncated and info, not {repr(result)[:60]}")
        if len(result) == 4:
            self.old_habits.add(_FOUR_VALUES)
            observation, reward, done, info = result
            truncated = bool(done and (info or {}).get("TimeLimit.truncated"))
            result = observation, reward, bool(done) and not truncated, truncated, info or {}
        if result[1] is None or result[4] is None:
            raise self._step_error(f"{'a number as the reward' if result[1] is None else 'a dict as info'}, not None")
        observation = _copied(result[0])
        self._last = (result[0], observation) if result[2] or result[3] else None
        return observation, *result[1:]

    def _step_error(self, wanted: str) -> TypeError:
        kind = type(innermost(self))
        code = getattr(kind.step, "__code__", None)
        place = f" ({Path(code.co_filename).name}, line {code.co_firstlineno})" if code else ""
        return TypeError(f"{kind.__name__}.step(){place} should return {wanted}")

    def _has_info(self, result: Any) -> bool:
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            return False
        space = self.observation_space
        return not (isinstance(space, spaces.Tuple) and isinstance(space[-1], spaces.Dict)) or not space.contains(
            result
        )


class _DuckTypedEnv(gym.Env[Any, Any]):
    """Present an environment of the real `gym` package, or of no package, as a `gymnasium.Env`."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space = _to_gymnasium_space(env.observation_space)
        self.action_space = _to_gymnasium_space(env.action_space)
        self.metadata = getattr(env, "metadata", {})

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, **arguments: Any) -> Any:
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()


def innermost(env: Env) -> Any:
    """Return the user's own environment object, inside all wrappers and any `_DuckTypedEnv`."""
    inner = env.unwrapped
    return getattr(inner.env, "unwrapped", inner.env) if isinstance(inner, _DuckTypedEnv) else inner


def is_env(value: object) -> bool:
    """Say whether an object has the attributes of a single environment, and is not a vectorised one."""
    return all(hasattr(value, name) for name in ENV_PARTS) and "num_envs" not in dir(value)


def looks_old(env: Any) -> bool:
    """Say whether an environment uses the old Gym API, as far as can be told without calling it."""
    return is_env(env) and not isinstance(env, gym.Wrapper) and bool(_detect_old_habits(env))


def same_observation(first: Any, second: Any) -> bool:
    """Say whether two observations are equal, counting NaN as equal to NaN."""
    if isinstance(first, dict):
        return all(same_observation(part, second[key]) for key, part in first.items())
    if isinstance(first, tuple):
        return all(map(same_observation, first, second))
    first = np.asarray(first)
    second = np.asarray(second)
    return bool(np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f"))


def _copied(observation: Any) -> Any:
    return observation.copy() if isinstance(observation, np.ndarray) else copy.deepcopy(observation)


def _detect_old_habits(env: Any) -> set[str]:
    """Name the signs of the old Gym API that show in an environment's base classes, signatures and source."""
    habits = set()
    if any(kind.__module__.partition(".")[0] == "gym" for kind in type(env).__mro__):
        habits.add("it is written for the gym package")
    if missing := sorted({"seed", "options"} - set(accepted_keywords(env.reset, ("seed", "options"))), reverse=True):
        habits.add(f"reset() takes no {' or '.join(missing)}")
    if _returns_four_values(type(env).step):
        habits.add(_FOUR_VALUES)
    return habits


def accepted_keywords(function: Any, wanted: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names in `wanted` that `function` accepts, or all of them if its signature cannot be read."""
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters
        if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
            return tuple(name for name in wanted if name in parameters)
    return wanted


@cache
def _returns_four_values(step: Any) -> bool:
    with suppress(OSError, TypeError, SyntaxError):
        nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(step))))
        values = [node.value for node in nodes if isinstance(node, ast.Return)]
        tuples = (value.elts for value in values if isinstance(value, ast.Tuple))
        # A starred item stands for any number of values.
        return {len(items) for items in tuples if not any(isinstance(each, ast.Starred) for each in items)} == {4}
    return False


def _to_gymnasium_space(space: Any) -> Any:
    if isinstance(space, spaces.Space):
        return space
    match [kind.__name__ for kind in type(space).__mro__ if kind.__module__.startswith("gym.")][:1]:
        case ["Box"]:
            return spaces.Box(space.low, space.high, space.shape, space.dtype)
        case ["Discrete"]:
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case ["MultiDiscrete"]:
            return spaces.MultiDiscrete(space.nvec)
        case ["MultiBinary"]:
            return spaces.MultiBinary(space.n)
        case ["Tuple"]:
            return spaces.Tuple(map(_to_gymnasium_space, space.spaces))
        case ["Dict"]:
            return spaces.Dict({key: _to_gymnasium_space(part) for key, part in space.spaces.items()})
    return space
