"""Capture an environment's state in mid-episode, and restore it into a fresh instance.

The attributes of each layer (the environment and each of its wrappers) are copied, not the layers themselves, so the
fresh instance keeps its own window and files.
"""

import hashlib
import inspect
import io
import pickle
import re
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym

from .inspect_wrappers import Env, layers_of
from .legacy_gym.wrapper import innermost

_LARGEST_STATE = 50_000_000
_SHA256 = re.compile("[0-9a-f]{64}")
_SPACES = ("action_space", "observation_space")
_MONITOR_ATTRIBUTES = ("rewards", "needs_reset", "total_steps")
_NOT_STATE = frozenset({"env", "render_mode", "_cached_spec", "step", "reset", *_SPACES})
# Stored checkpoints name these modules and classes as they were called when they were saved.
_MOVED_MODULES = {
    "sb3_reins.core.envs.old_api": "sb3_reins.core.envs.legacy_gym.wrapper",
    "sb3_reins.core.envs.stand_in_gym": "sb3_reins.core.envs.legacy_gym.shim",
}
_RENAMED_CLASSES = {
    "Modern": "GymCompatibility",
    "_Foreign": "_DuckTypedEnv",
    "_OldFace": "_OldApiWrapper",
    "Adapted": "SpaceAdapter",
}


class NotCapturable(Exception):
    """The environment's state cannot be captured or restored.

    The message completes the sentence "The environment's state was not kept, because…".
    """


class _HoldsPygameObject(Exception):
    """An attribute holds a pygame surface, clock or font, so it is left out of the state."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickle references to the environment's own layers as their indices, which `restore` maps to the new layers."""

    def __init__(self, file: io.BytesIO, layers: list[Env]) -> None:
        super().__init__(file)
        self._layer_numbers = {id(layer): number for number, layer in enumerate(layers)}

    def persistent_id(self, value: object) -> int | None:
        if type(value).__module__.startswith("pygame") and type(value).__name__ in ("Surface", "Clock", "Font"):
            raise _HoldsPygameObject
        if isinstance(value, gym.utils.EzPickle) and id(value) not in self._layer_numbers:
            raise NotCapturable("a part of it would be rebuilt from scratch")
        return self._layer_numbers.get(id(value))


def capture(env: Env) -> bytes:
    """Pickle the state of an environment and its wrappers, or raise `NotCapturable`."""
    layers = layers_of(env)
    for layer in layers:
        # Box2D and MuJoCo environments use `EzPickle`: they pickle without error, but unpickle as new environments.
        if hasattr(layer, "__setstate__") or type(layer).__reduce__ is not object.__reduce__:
            raise NotCapturable(f"{type(layer).__name__} keeps its state where Python cannot copy it")
    try:
        states = [_attributes(layer, layers) for layer in layers]
        spaces = [getattr(env.unwrapped, name) for name in _SPACES]
        data = _dump((_layer_names(layers) + _source_hashes(env), states, spaces), layers)
    except NotCapturable:
        raise
    except Exception as error:
        raise NotCapturable(f"it cannot be copied ({error})") from None
    if len(data) > _LARGEST_STATE:
        raise NotCapturable(f"it is larger than {_LARGEST_STATE // 10**6} MB")
    return data


def restore(env: Env, data: bytes) -> None:
    """Put a captured state into a fresh environment, or raise `NotCapturable` if it is unreadable or out of date."""
    layers = layers_of(env)

    class Unpickler(pickle.Unpickler):
        """Resolve layer indices to this environment's layers, and Reins' old names to their current ones."""

        def persistent_load(self, number: int) -> Env:
            return layers[number]

        def find_class(self, module: str, name: str) -> Any:
            if module.startswith("sb3_reins."):
                return super().find_class(_MOVED_MODULES.get(module, module), _RENAMED_CLASSES.get(name, name))
            return super().find_class(module, name)

    try:
        fingerprint, states, spaces = Unpickler(io.BytesIO(data)).load()
    except Exception as error:
        raise NotCapturable(f"it cannot be read back ({error})") from None
    # The stored attributes would silently undo whatever the user has since corrected in the constructor.
    if not _is_same_code(env, fingerprint):
        raise NotCapturable("its code has changed since")
    for layer, state in zip(layers, states, strict=True):
        vars(layer).update(state)
    for name, space in zip(_SPACES, spaces, strict=True):
        vars(getattr(env.unwrapped, name)).update(vars(space))  # in place: the model shares these objects


def _attributes(layer: Env, layers: list[Env]) -> dict[str, Any]:
    if type(layer).__module__ == "stable_baselines3.common.monitor":
        return {name: getattr(layer, name) for name in _MONITOR_ATTRIBUTES}
    kept = {}
    for name, value in vars(layer).items():
        try:
            if name not in _NOT_STATE or (name == "env" and not isinstance(layer, gym.Wrapper)):
                _dump(value, layers)
                kept[name] = value
        except _HoldsPygameObject:
            continue
    return kept


def _dump(value: object, layers: list[Env]) -> bytes:
    file = io.BytesIO()
    _Pickler(file, layers).dump(value)
    return file.getvalue()


def _is_same_code(env: Env, fingerprint: list[str]) -> bool:
    """Compare an environment with a stored fingerprint: its layers' names, followed by the hashes of its files."""
    stored_hashes = set(filter(_SHA256.fullmatch, fingerprint))
    stored_names = [each for each in fingerprint if each not in stored_hashes]
    names = _layer_names(layers_of(env))
    if names not in (stored_names, [_RENAMED_CLASSES.get(each, each) for each in stored_names]):
        return False
    # A fingerprint that names `_Foreign` holds the hash of Reins' own file, not of the user's.
    return "_Foreign" in stored_names or stored_hashes.issuperset(_source_hashes(env))


def _layer_names(layers: list[Env]) -> list[str]:
    return [type(layer).__name__ for layer in layers]


def _source_hashes(env: Env) -> list[str]:
    """Hash each file that defines the user's class or a base of it, other than Reins' own and Python's."""
    modules = {inspect.getmodule(kind) for kind in type(innermost(env)).__mro__}
    files = [
        getattr(module, "__file__", None)
        for module in modules
        if module and module.__name__.partition(".")[0] not in ("sb3_reins", "typing", "abc")
    ]
    paths = (Path(file) for file in files if file)
    return sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file())
