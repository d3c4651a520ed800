"""Save and load the user's own key maps, with one file for each environment and action space."""

import hashlib
import json
import re
from dataclasses import asdict, replace
from pathlib import Path

from ...errors import BadInput
from ...util.atomic import write_atomically
from ...util.data_folder import home
from ...util.encoding import decode
from .keymap import Binding, KeyMap, check_keymap

_FORMAT = 1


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
