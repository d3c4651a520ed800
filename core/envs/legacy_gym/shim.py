"""Imitate the parts of the `gym` package that environments and scripts use, on top of Gymnasium."""

import linecache
import re
import sys
from dataclasses import fields
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from .patches import enable_legacy_gym, with_gymnasium_api
from .wrapper import accepted_keywords

_USES_NEW_API = re.compile(r"(\w+\s*,\s*){4}\w+\s*=.*\.step\(|\w+\s*,\s*\w+\s*=.*\.reset\(")


def lacks(name: str) -> str:
    """Return the sentence that says that this package does not imitate a part of `gym`."""
    return f"gym is not installed, and Reins' stand-in for it lacks {name}. Use Gymnasium's, or install gym"


def lacking_import(error: BaseException) -> str | None:
    """Return that sentence for an import that has failed on this package, or None for any other error."""
    is_installed = getattr(sys.modules.get("gym"), "Env", None) is Env
    if not (is_installed and isinstance(error, ImportError) and (error.name or "").partition(".")[0] == "gym"):
        return None
    wanted = re.match(r"cannot import name '(\w+)'", str(error))
    return lacks(f"{error.name}.{wanted[1]}" if wanted else str(error.name))


class Env(gymnasium.Env[Any, Any]):
    """Replace `gym.Env`: a Gymnasium environment that also has `seed` and `reward_range`."""

    reward_range = (-np.inf, np.inf)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self.np_random = _np_random(seed)[0]
        return [seed]


class Wrapper(Env):
    """Replace `gym.Wrapper`, passing arguments and results through so that it suits both of that package's APIs."""

    def __init__(self, env: Any) -> None:
        self.env = env
        for name in ("observation_space", "action_space", "metadata"):
            setattr(self, name, getattr(env, name))

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def reset(self, **arguments: Any) -> Any:
        return _reset(self.env, arguments)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def seed(self, seed: int | None = None) -> Any:
        return self.env.seed(seed)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self.env.render(*args, **kwargs)

    def close(self) -> None:
        self.env.close()


class ObservationWrapper(Wrapper):
    """Replace `gym.ObservationWrapper`, whether or not `reset` returns an info dict."""

    def reset(self, **arguments: Any) -> Any:
        result = super().reset(**arguments)
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        return (self.observation(result[0]), result[1]) if has_info else self.observation(result)

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    """Replace `gym.RewardWrapper`, whether `step` returns four values or five."""

    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    """Replace `gym.ActionWrapper`."""

    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class _OldApiWrapper(Wrapper):
    """Give a Gymnasium environment the old API, for code that expects four values from `step`."""

    _seed: int | None = None

    def seed(self, seed: int | None = None) -> Any:
        self._seed = seed
        return [seed]

    def reset(self) -> Any:  # type: ignore[override]
        seed = self._seed
        self._seed = None
        return self.env.reset(seed=seed)[0]

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            observation,
            reward,
            terminated or truncated,
            info | {"TimeLimit.truncated": truncated and not terminated},
        )

    def render(self, mode: str = "human", **_: Any) -> Any:
        inner = self.unwrapped
        if accepted_keywords(inner.render, ("mode",)):
            return inner.render(mode=mode)
        inner.render_mode = mode
        try:
            return inner.render()
        finally:
            inner.render_mode = None


class _Generator(np.random.Generator):
    """Add `randint`, `rand` and `randn` of NumPy's `RandomState` to its `Generator`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Generator, (self.bit_generator,)

    def randint(self, low: Any, high: Any = None, size: Any = None) -> Any:
        return self.integers(low, high, size)

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)


def install() -> None:
    """Build the replacement `gym` package and its submodules, and put them in `sys.modules`."""
    enable_legacy_gym()
    classes = {kind.__name__: kind for kind in (Env, Wrapper, ObservationWrapper, RewardWrapper, ActionWrapper)}
    for kind in classes.values():
        kind.__module__ = "gym"
    registration = {
        "make": partial(_make_with_callers_api, gymnasium.make),
        "register": _register,
        "spec": gymnasium.spec,
    }
    _add_module("gym", __version__="0.21.0", GoalEnv=Env, Space=gymnasium.Space, **classes, **registration)
    _add_module("gym.core", GoalEnv=Env, ObsType=Any, ActType=Any, **classes)
    _add_module("gym.envs", registry=gymnasium.registry, **registration)
    _add_module("gym.envs.registration", registry=gymnasium.registry, EnvSpec=_env_spec, **registration)
    _add_module("gym.utils", EzPickle=gymnasium.utils.EzPickle, colorize=gymnasium.utils.colorize)
    _add_module("gym.utils.seeding", np_random=_np_random)
    _add_module("gym.wrappers", __getattr__=_wrapper)
    for name, module in list(sys.modules.items()):
        if name.startswith(("gymnasium.spaces", "gymnasium.error", "gymnasium.logger")):
            sys.modules[name.replace("gymnasium", "gym", 1)] = module
    for name in ("spaces", "error", "logger"):
        setattr(sys.modules["gym"], name, getattr(gymnasium, name))


def _add_module(name: str, **contents: Any) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update({"__getattr__": partial(_refuse, name), "__path__": [], **contents})
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def _refuse(module: str, name: str) -> Any:
    raise AttributeError(lacks(f"{module}.{name}"))


def _env_spec(id: str, **arguments: Any) -> Any:
    known = {each.name for each in fields(EnvSpec) if each.init}
    return EnvSpec(id, **{name: value for name, value in arguments.items() if name in known and value is not None})


def _reset(env: Any, arguments: dict[str, Any]) -> Any:
    if "seed" in arguments and not accepted_keywords(env.reset, ("seed",)):
        env.seed(arguments.pop("seed"))
    return env.reset(**arguments)


def _np_random(seed: int | None = None) -> tuple[np.random.Generator, int | None]:
    return _Generator(np.random.PCG64(seed)), seed


def _register(id: str, **arguments: Any) -> None:
    arguments.pop("tags", None)
    arguments.setdefault("max_episode_steps", arguments.pop("timestep_limit", None))
    gymnasium.register(id, **arguments)


def _wrapper(name: str) -> Any:
    if name.startswith("_"):  # `inspect` asks every module for its `__file__`
        raise AttributeError(name)
    wrap = getattr(gymnasium.wrappers, name, None) or _refuse("gym.wrappers", name)
    return partial(_make_with_callers_api, lambda env, *args, **kwargs: wrap(with_gymnasium_api(env), *args, **kwargs))


def _make_with_callers_api(make: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `make`, and give the environment the API that the calling file seems to expect.

    The last versions of `gym` already had the new API, so the way that the file unpacks `step` and `reset` decides.
    """
    caller = "".join(linecache.getlines(sys._getframe(1).f_code.co_filename))
    env = make(*args, **kwargs)
    return env if _USES_NEW_API.search(caller) else _OldApiWrapper(env)
