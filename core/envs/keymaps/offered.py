"""Take the names of actions, the resting action and the keys from an environment that offers them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

from gymnasium import spaces

from ...config.families import Family, families
from .keymap import RESERVED_KEYS, Binding, KeyMap, check_keymap, component_label

_RESTING = ("noop", "no-op", "no_op", "idle")
# `get_keys_to_action` gives characters, or the codes of pygame 1 or 2, which differ from ASCII in the arrows.
_KEY_NAMES = {
    **{code: chr(code).upper() for code in range(33, 127)},
    **dict(enumerate(("Up", "Down", "Right", "Left"), 273)),
    **dict(enumerate(("Right", "Left", "Down", "Up"), 2**30 + 79)),
    13: "Return",
    32: "Space",
}


def family_of_object(env: Any) -> Family | None:
    """Return the family whose package defines the environment's class, or a class that it extends."""
    modules = {part for kind in type(env).__mro__ for part in kind.__module__.split(".")}
    return next((each for each in families() if each.module in modules), None)


def offered_keymap(env: Any, derived: KeyMap, family: Family | None) -> KeyMap:
    """Return `derived` with what the unwrapped `env` says of its actions, if that is usable."""
    keymap = derived
    with suppress(Exception):  # the user's code may raise or return anything, and the derived keys always work
        if isinstance(env.action_space, spaces.Discrete):
            keymap = _with_named_actions(env, derived, family)
        elif family and family.module == "mujoco":
            keymap = _with_named_joints(env, derived)
        check_keymap(keymap)
        return replace(keymap, is_derived=keymap == derived)
    return derived


def _with_named_actions(env: Any, derived: KeyMap, family: Family | None) -> KeyMap:
    names = _action_names(env, family)
    chords = {int(each.value): each.keys for each in derived.bindings}
    if family and family.keys:
        chords = {action: (family.keys[name],) for action, name in names.items() if name in family.keys} or chords
    elif hasattr(type(env), "get_keys_to_action"):
        offers = [(_key_names(keys), int(action)) for keys, action in env.get_keys_to_action().items()]
        if all(key and key not in RESERVED_KEYS for keys, _ in offers for key in keys):
            # Of several chords for one action, the shortest comes last, and so is kept.
            chords = {action: keys for keys, action in sorted(offers, key=lambda each: -len(each[0]))}
    resting = [action for action, keys in chords.items() if not keys]
    resting += [action for action, name in names.items() if name.lower() in _RESTING]
    idle = resting[0] if resting else int(env.action_space.start)

    def label(action: int) -> str:
        return _in_words(names[action]) if action in names else f"Action {action}"

    bindings = (
        Binding(keys, label(action), action) for action, keys in sorted(chords.items()) if action not in resting[:1]
    )
    turn_based = derived.turn_based or bool(family and family.turn_based)
    return replace(derived, bindings=tuple(bindings), idle=(idle,), idle_label=label(idle), turn_based=turn_based)


def _action_names(env: Any, family: Family | None) -> dict[int, str]:
    if hasattr(type(env), "get_action_meanings"):
        return dict(enumerate(map(str, env.get_action_meanings()), int(env.action_space.start)))
    names = attrgetter(family.action_names)(env) if family and family.action_names else {}
    named = names if isinstance(names, Mapping) else {each.value: each.name for each in names}
    return {action: name for action, name in named.items() if env.action_space.contains(action)}


def _key_names(keys: Any) -> tuple[str, ...]:
    """Return Qt's name for each key of a chord, or an empty one for a key that is not known."""
    chord = keys if isinstance(keys, tuple) else (keys,)
    return tuple(_KEY_NAMES.get(ord(each) if isinstance(each, str) else each, "") for each in chord)


def _in_words(name: str) -> str:
    """Return a name such as `LANE_LEFT` or Atari's `UPFIRE` as words."""
    if name.lower() in _RESTING:
        return "Do nothing"
    if joystick := re.fullmatch("(UP|DOWN)?(LEFT|RIGHT)?(FIRE)?", name):
        name = " ".join(filter(None, joystick.groups()))
    words = name.replace("_", " ")
    return words.capitalize() if words.isupper() or words.islower() else words


def _with_named_joints(env: Any, derived: KeyMap) -> KeyMap:
    """Name each component after its MuJoCo actuator, or else after the joint that it drives."""
    model = env.model
    names = [model.actuator(each).name or model.joint(model.actuator_trnid[each, 0]).name for each in range(model.nu)]
    if len(names) != len(derived.bounds) or not all(names):
        return derived
    bindings = (
        replace(each, label=component_label(_in_words(names[each.component or 0].removesuffix("_joint")), each.value))
        for each in derived.bindings
    )
    return replace(derived, bindings=tuple(bindings))
