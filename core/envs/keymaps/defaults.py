"""Find the key map that Reins ships for an environment, or make one from its action space and what it offers."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import RescaleAction

from ....resources import RESOURCES
from ..inspect_wrappers import Env, layers_of
from ..legacy_gym.wrapper import innermost
from ..registry import gymnasium_subpackage
from .keymap import Binding, KeyMap, component_label
from .offered import family_of_object, offered_keymap

_RAMP_SECONDS = 0.2
# P and T are left out: they are reserved for pause and takeover.
_ARROWS = ("Left", "Right", "Up", "Down")
_SINGLE_KEYS = (*"1234567890", *"QWERYUIOASDFGHJKLZXCVBNM")
_KEY_PAIRS = (("Left", "Right"), ("Down", "Up"), *zip("ASQFHJZCB13579", "DWEGKLXVN24680", strict=True))


def keymap_for(env: Env) -> KeyMap:
    """Return the environment's default key map: the shipped one, or else its own, or else a derived one."""
    space = env.action_space
    shipped = _shipped_keymap(env)
    spec = env.unwrapped.spec
    is_continuous = isinstance(space, spaces.Box)
    rate = env.metadata.get("render_fps") or env.metadata.get("video.frames_per_second") or KeyMap.steps_per_second
    family = family_of_object(env.unwrapped)
    keymap = replace(
        shipped or derive_keymap(space, turn_based=_is_turn_based(env)),
        steps_per_second=float((family and family.steps_per_second) or rate),
        ramp=_RAMP_SECONDS * is_continuous,
        env=spec.id if spec else type(innermost(env)).__name__,
        bounds=_bounds(space),
        is_continuous=is_continuous,
        is_derived=not shipped,
    )
    # Rescaling keeps the meaning of each component.
    may_ask = not shipped and (_has_original_actions(env) or (is_continuous and _is_rescaled(env)))
    return offered_keymap(env.unwrapped, keymap, family) if may_ask else keymap


def _bounds(space: Any) -> tuple[tuple[float, float], ...]:
    if isinstance(space, spaces.Box):
        # Convert through text, so that a float32 0.1 becomes 0.1 and not 0.10000000149.
        ends = zip(space.low.ravel(), space.high.ravel(), strict=True)
        return tuple((float(str(low)), float(str(high))) for low, high in ends)
    if isinstance(space, spaces.MultiBinary):
        return ((0, 1),) * math.prod(space.shape)
    return tuple((0, size - 1) for size in np.ravel(space.nvec if space.shape else space.n).tolist())


def derive_keymap(space: spaces.Space[Any], *, turn_based: bool = False) -> KeyMap:
    """Assign keys to the actions of a Discrete, Box, MultiBinary or MultiDiscrete space."""
    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        size = int(space.n)
        actions = zip(_chords(size), range(first, first + size), strict=False)
        bindings = tuple(Binding(chord, f"Action {action}", action) for chord, action in actions)
        return KeyMap(bindings, (first,), f"Action {first}", turn_based)
    if isinstance(space, spaces.Box):
        return _derive_continuous(space)
    if isinstance(space, spaces.MultiBinary):
        return _derive_choices([range(2)] * math.prod(space.shape))
    if isinstance(space, spaces.MultiDiscrete):
        starts = np.ravel(getattr(space, "start", space.nvec * 0)).tolist()
        sizes = np.ravel(space.nvec).tolist()
        options = [range(start, start + size) for start, size in zip(starts, sizes, strict=True)]
        return _derive_choices(options)
    raise TypeError(f"no keys can drive a {type(space).__name__} space")


def _derive_choices(options: list[range]) -> KeyMap:
    """Derive a key map in which each component rests at its first value and has a key for each of the others."""
    targets = [(component, value) for component, values in enumerate(options) for value in values[1:]]
    bindings = tuple(
        Binding(chord, component_label(component, value), value, component)
        for chord, (component, value) in zip(_chords(len(targets)), targets, strict=False)
    )
    return KeyMap(bindings, (tuple(values[0] for values in options),), "At rest", turn_based=False)


def _derive_continuous(space: spaces.Box) -> KeyMap:
    """Derive a key map with a key for each bound of each component, which rests at 0 if it can, or else midway."""
    bounds = _bounds(space)
    rest = tuple(0.0 if low <= 0 <= high else float(f"{(low + high) / 2:.7g}") for low, high in bounds)
    pairs = [((*shift, down), (*shift, up)) for shift in ((), ("Space",)) for down, up in _KEY_PAIRS]
    bindings = tuple(
        Binding(chord, component_label(component, end), end, component)
        for component, (pair, ends) in enumerate(zip(pairs, bounds, strict=False))
        for chord, end in zip(pair, ends, strict=True)
        if end != rest[component]
    )
    return KeyMap(bindings, (rest,), "At rest", turn_based=False)


def _chords(count: int) -> Iterator[tuple[str, ...]]:
    """Yield the keys for `count` actions: the arrows if they are enough, or else each single key and then each pair."""
    keys = _ARROWS if count <= len(_ARROWS) else _SINGLE_KEYS
    return itertools.chain(itertools.combinations(keys, 1), itertools.combinations(keys, 2))


def _is_turn_based(env: Env) -> bool:
    return isinstance(env.observation_space, spaces.Discrete) or "ansi" in env.metadata.get("render_modes", ())


def _has_original_actions(env: Env) -> bool:
    """Say whether the wrappers keep the action space. One that changes it may give the actions another meaning."""
    return bool(env.action_space == env.unwrapped.action_space)


def _is_rescaled(env: Env) -> bool:
    return any(isinstance(each, RescaleAction) for each in layers_of(env))


def _shipped_keymap(env: Env) -> KeyMap | None:
    if env.spec is None or not (gymnasium_subpackage(env.spec.id) or family_of_object(env.unwrapped)):
        return None
    for entry in json.loads((RESOURCES / "keymaps.json").read_text(encoding="utf-8")):
        # Arguments decide LunarLander's kind of action, and how many actions Pong has.
        if (
            env.spec.name in entry["envs"]
            and entry["space"] == type(env.action_space).__name__
            and ("size" not in entry or env.action_space == spaces.Discrete(entry["size"]))
            and _has_original_actions(env)
        ):
            return KeyMap(
                tuple(Binding(**(binding | {"keys": tuple(binding["keys"])})) for binding in entry["bindings"]),
                tuple(action if isinstance(action, int) else tuple(action) for action in entry["idle"]),
                entry["idle_label"],
                entry.get("turn_based", False),
            )
    return None
