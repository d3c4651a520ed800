"""Let code that was written for the `gym` package run without it, and let SB3 accept its environments."""

import ast
import importlib
import importlib.util
import linecache
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import gymnasium as gym

from ...util.import_hooks import import_without_sys_path, when_imported
from .wrapper import GymCompatibility, looks_old

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.")
_GOES_ON_ANOTHER_WAY = re.compile(r"^\s*(import |from |\w+ = )", re.MULTILINE)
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

    An installed `gym` wins over the fallback.
    """
    import_without_sys_path("gym", Path(__file__).parent / "fallback")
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


def manages_without_gym(importer: FrameType) -> bool:
    """Say whether the code that imports `gym` has a way without it, as in `except ImportError: import gymnasium`.

    Such code runs under plain Python, so it must take that way here too.
    """
    if importer.f_globals.get("__name__", "").startswith(("stable_baselines3", "gymnasium", "shimmy", "ale_py")):
        return True  # these only test for the real package
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(importer.f_code.co_filename)))):
            if isinstance(node, ast.Try) and node.lineno <= importer.f_lineno <= (node.body[-1].end_lineno or 0):
                handling = " ".join(map(ast.unparse, node.handlers))
                return bool(_GOES_ON_ANOTHER_WAY.search(handling))
    return False


def _patch_sb3() -> None:
    for name, function in _SB3_ENTRY_POINTS.items():
        module = importlib.import_module(f"stable_baselines3.common.{name}")
        setattr(module, function, _with_converted_env(getattr(module, function)))


def _with_converted_env(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(env: Any, *args: Any, **kwargs: Any) -> Any:
        return function(with_gymnasium_api(env), *args, **kwargs)

    return call
