"""Record how a script has made its registered environment, so that evaluations can make another like it."""

import datetime
import sys
from typing import Any

import gymnasium as gym
import numpy as np

from .inspect_wrappers import Env, layers_of, time_limit_of

_WITHOUT_EFFECT_ON_SCORES = frozenset(
    {
        *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo"),
        *("Monitor", "GymCompatibility", "ReinsWrapper"),
    }
)
_LONGEST_TEXT = 5000


def recipe_of(env: Env) -> dict[str, Any] | None:
    """Return the setting `script_env` for an environment, or None if it is not a registered one.

    `left_out` names the wrappers and arguments that no setting can express.
    """
    spec = env.unwrapped.spec
    if not (spec and (registered := gym.registry.get(spec.id))):
        return None
    names = (type(layer).__name__ for layer in layers_of(env)[:-1])
    left_out = [name for name in names if name not in _WITHOUT_EFFECT_ON_SCORES]
    kwargs = {}
    for name, value in spec.kwargs.items():
        try:
            if len(repr(plain := as_setting(value))) > _LONGEST_TEXT:
                raise ValueError("it would swell config.yml")
            kwargs[name] = plain
        except ValueError:
            left_out += [] if name in registered.kwargs else [f"argument {name}"]
    kwargs.pop("render_mode", None)
    return {
        "entry_point": _reference_to(registered.entry_point),
        "kwargs": kwargs,
        "time_limit": time_limit_of(env),
        "left_out": left_out,
    }


def as_setting(value: Any, *, keep_tuples: bool = True) -> Any:
    """Convert a script's value to the plain types that settings hold, or raise `ValueError` if that would change it."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (str, int, float, bool, datetime.date, datetime.datetime):
        return value
    if type(value) is dict:
        return {as_setting(key): as_setting(item, keep_tuples=keep_tuples) for key, item in value.items()}
    if type(value) in (list, tuple):
        kind = type(value) if keep_tuples else list
        return kind(as_setting(item, keep_tuples=keep_tuples) for item in value)
    raise ValueError(f"no setting can hold a {type(value).__name__}")


def _reference_to(entry_point: Any) -> str | None:
    """Return an entry point as `module:Name`, with the script's file in place of `__main__`, or None for a lambda."""
    if not isinstance(entry_point, str):
        entry_point = f"{getattr(entry_point, '__module__', '')}:{getattr(entry_point, '__qualname__', '')}"
    module, _, name = entry_point.partition(":")
    if module in ("__main__", "__mp_main__"):
        module = getattr(sys.modules[module], "__file__", "")
    return f"{module}:{name}" if module and name.isidentifier() else None
