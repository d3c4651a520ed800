"""Check, save and load the user's own key maps, with one file for each environment and action space."""

import hashlib
import json
import math
import re
from dataclasses import asdict, replace
from pathlib import Path

from ...errors import BadInput
from ...util.atomic import write_atomically
from ...util.data_folder import home
from ...util.encoding import decode
from .keymap import Binding, KeyMap

_FORMAT = 1
RESERVED_KEYS = {
    "T": "takes over",
    "P": "pauses",
    ".": "steps",
    "Esc": "hands back",
    "F5": "starts afresh",
    "F11": "presents",
}


def check_keymap(keymap: KeyMap) -> None:
    """Raise `BadInput` if a key is missing, reserved or used twice, or if a value or the timing is out of range."""
    chords = [frozenset(each.keys) for each in keymap.bindings]
    if not chords or not all(chords):
        raise BadInput("Give a key to at least one action")
    if key := min(keymap.keys & RESERVED_KEYS.keys(), default=None):
        raise BadInput(f"{key} {RESERVED_KEYS[key]}, so it cannot drive")
    if twice := next((each for each in chords if chords.count(each) > 1), None):
        raise BadInput(f"{' + '.join(sorted(twice))} is used twice")
    if not (0 < keymap.steps_per_second < math.inf and 0 <= keymap.ramp < math.inf):
        raise BadInput("The steps per second must be above 0, and the ramp at least 0")
    values = [(each.component or 0, each.value) for each in keymap.bindings]
    for rest in keymap.idle:
        values += zip(range(len(keymap.bounds)), (rest,) if isinstance(rest, int) else rest, strict=True)
    for component, value in values:
        low, high = keymap.bounds[component]
        if not low <= value <= high or not (keymap.is_continuous or value == int(value)):
            raise BadInput(f"{value:g} is not an action: they run from {low:g} to {high:g}")


def save_keymap(keymap: KeyMap) -> None:
    check_keymap(keymap)
    kept = {key: value for key, value in asdict(keymap).items() if key not in ("bounds", "is_continuous", "is_derived")}
    try:
        _path(keymap).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(keymap), json.dumps({"format": _FORMAT} | kept, indent=1).encode())
    except OSError as error:
        raise BadInput(f"cannot write {_path(keymap)}: {error.strerror}") from None


def load_user_keymap(default: KeyMap) -> KeyMap:
    """Return the key map that the user saved for this environment, or else `default`.

    A saved file that cannot be used raises `BadInput`.
    """
    path = _path(default)
    if not path.exists():
        return default
    try:
        stored = json.loads(decode(path.read_bytes()))
        if stored["format"] > _FORMAT:
            raise BadInput("it was written by a newer version of Reins")
        bindings = (
            Binding(tuple(map(str, each["keys"])), str(each["label"]), float(each["value"]), each["component"])
            for each in stored["bindings"]
        )
        keymap = replace(
            default,
            bindings=tuple(bindings),
            idle=tuple(int(each) if default.is_discrete else tuple(each) for each in stored["idle"]) or default.idle,
            idle_label=str(stored["idle_label"]),
            turn_based=bool(stored["turn_based"]),
            steps_per_second=float(stored["steps_per_second"]),
            ramp=float(stored["ramp"]),
            is_derived=False,
        )
        check_keymap(keymap)
    except (BadInput, OSError, ValueError, KeyError, TypeError, IndexError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"The key map {path} cannot be used: {reason}") from None
    return keymap


def _path(keymap: KeyMap) -> Path:
    space = json.dumps([[list(map(float, each)) for each in keymap.bounds], keymap.is_continuous, keymap.is_discrete])
    name = re.sub(r"[^\w.-]+", "-", keymap.env).strip(".-")[:80]
    return home() / "keymaps" / f"{name}_{hashlib.sha256(space.encode()).hexdigest()[:8]}.json"
