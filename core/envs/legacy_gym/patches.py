"""Let code that was written for the `gym` package run without it, and let SB3 accept its environments."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym

from ...util.import_hooks import when_imported
from .wrapper import GymCompatibility, looks_old

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.")
_SB3_ENTRY_POINTS = {
    "base_class": "_patch_env",
    "env_util": "_patch_env",
    "vec_env.dummy_vec_env": "_patch_env",
    "vec_env.subproc_vec_env": "_patch_env",
    "env_checker": "check_env",
}


@cache
def enable_legacy_gym() -> None:
    """Make `import gym` work, and patch SB3 and Gymnasium's `Wrapper.__init__` to convert old environments.

    The fallback goes last on `sys.path`, so that an installed `gym` wins. `SubprocVecEnv` workers inherit the path.
    """
    sys.path.append(str(Path(__file__).parent / "fallback"))
    initialise = gym.Wrapper.__init__

    def initialise_with_converted_env(self: Any, env: Any) -> None:
        # A user's own wrapper gets the environment as it is, since it may convert the old API itself.
        initialise(self, with_gymnasium_api(env) if type(self).__module__.startswith(_LIBRARIES) else env)

    gym.Wrapper.__init__ = initialise_with_converted_env  # type: ignore[method-assign]
    when_imported("stable_baselines3", _patch_sb3)


def with_gymnasium_api(env: Any) -> Any:
    """Wrap an environment in `GymCompatibility` if it has the old API, or else return it unchanged."""
    if not looks_old(env) or (not isinstance(env, gym.Env) and importlib.util.find_spec("shimmy")):
        return env  # with shimmy, SB3's `_patch_env` converts the real package's environments
    return GymCompatibility(env)


def _patch_sb3() -> None:
    for name, function in _SB3_ENTRY_POINTS.items():
        module = importlib.import_module(f"stable_baselines3.common.{name}")
        setattr(module, function, _with_converted_env(getattr(module, function)))


def _with_converted_env(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(env: Any, *args: Any, **kwargs: Any) -> Any:
        return function(with_gymnasium_api(env), *args, **kwargs)

    return call
