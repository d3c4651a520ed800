"""Check that an observation fits its space, and that its numbers are finite."""

import math
import traceback
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from ..envs.adapters import Space
from ..findings import catalogue
from ..findings.finding import Finding, Severity

_TOLERANCE = 1e-4


def mismatch(observation: Any, space: Space, *, bounds: bool = False) -> Finding | None:
    """Return a finding if the observation does not fit the space, or else None.

    It is an error where SB3 could not store the observation, and a warning where SB3 would, perhaps wrongly. `bounds`
    also checks a Box's values against its bounds and dtype.
    """
    found = sorted(_problems(observation, space, "The observation", bounds), key=lambda each: each[0] != Severity.ERROR)
    return catalogue.bad_observation(*found[0]) if found else None


def mismatch_in_traceback(error: BaseException) -> Finding | None:
    """Return a finding for the observation that SB3's `DummyVecEnv._save_obs` failed to store, if the error is that.

    A script's environments have no wrapper of Reins' to check them, but the traceback still holds the observation.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "_save_obs" and {"self", "obs"} <= frame.f_locals.keys():
            return mismatch(frame.f_locals["obs"], frame.f_locals["self"].observation_space)
    return None


def non_finite_part(observation: Any) -> str | None:
    """Describe an observation's first non-finite number, as in `index 1 is nan`, or return None if it has none."""
    for key, part in observation.items() if isinstance(observation, dict) else [(None, observation)]:
        values = np.asarray(part)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            index = tuple(np.argwhere(~np.isfinite(np.atleast_1d(values)))[0].tolist())
            where = ("" if key is None else f"{key!r} ") + f"index {index[0] if len(index) == 1 else index}"
            return f"{where} is {np.atleast_1d(values)[index]}"
    return None


def non_finite_outcome(observations: list[Any], reward: float) -> str | None:
    """Describe the first non-finite number among a step's observations and its reward, or return None."""
    if part := next(filter(None, map(non_finite_part, observations)), None):
        return f"observation {part}"
    return None if math.isfinite(reward) else f"the reward is {reward}"


def _problems(observation: Any, space: Space, name: str, bounds: bool) -> Iterator[tuple[Severity, str]]:
    if isinstance(space, spaces.Dict):
        if not hasattr(observation, "keys"):
            yield (
                Severity.ERROR,
                f"{name} should be a dict with {list(space.spaces)}, and is a {type(observation).__name__}",
            )
        elif missing := [key for key in space.spaces if key not in observation]:
            yield Severity.ERROR, f"{name} should have the keys {list(space.spaces)}, and lacks {missing}"
        else:
            for key, part in space.spaces.items():
                yield from _problems(observation[key], part, f"{name}'s {key!r}", bounds)
        return
    expected = space.shape or ()
    try:
        values = np.asarray(observation)
        is_numeric = values.dtype.kind in "biuf"
    except (ValueError, TypeError, RuntimeError):
        is_numeric = False
    if not is_numeric:
        yield Severity.ERROR, f"{name} should be numbers of shape {expected}, and is {repr(observation)[:80]}"
    elif values.shape != expected:
        yield (
            Severity.WARNING if _can_store(values, expected) else Severity.ERROR,
            (f"{name} should have the shape {expected}, and has {values.shape}"),
        )
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        size = space.n if isinstance(space, spaces.Discrete) else space.nvec
        if np.any(values < 0) or np.any(values >= size):
            yield Severity.WARNING, f"{name} should be from 0 to {size - 1}, and is {values}"
    elif bounds and isinstance(space, spaces.Box):
        yield from _box_problems(values, space, name)


def _box_problems(values: Any, space: spaces.Box, name: str) -> Iterator[tuple[Severity, str]]:
    if np.dtype(space.dtype).kind != "f" and values.dtype.kind == "f" and np.any(values != np.rint(values)):
        yield Severity.WARNING, f"{name} should be {space.dtype}, and has {values.dtype} fractions, which SB3 cuts off"
    slack = _TOLERANCE * (1 + np.abs(values.astype(float)))
    outside = np.flatnonzero((values + slack < space.low) | (values - slack > space.high))
    if len(outside):
        value, low, high = (each.flat[outside[0]] for each in (values, space.low, space.high))
        yield Severity.WARNING, f"{name} at index {outside[0]} should be from {low:g} to {high:g}, and is {value:g}"


def _can_store(values: Any, shape: tuple[int, ...]) -> bool:
    try:
        np.empty((1, *shape), bool)[0] = values
    except (ValueError, TypeError):
        return False
    return True
