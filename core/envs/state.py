"""Capture an environment's state in mid-episode, and restore it into a fresh instance.

The attributes of each layer (the environment and each of its wrappers) are copied, not the layers themselves, so the
fresh instance keeps its own window and files.
"""

import hashlib
import inspect
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym

from .copy_values import RENAMED_CLASSES, HoldsPygameObject, References, ValuePickler, loads
from .generators import global_generators
from .inspect_wrappers import Env, layers_of
from .legacy_gym.wrapper import innermost
from .shared_variables import SharedVariables
from .user_code import files_defining, objects_of, source_as_first_read, with_imports

EnvState = dict[str, Any] | bytes
"""A captured state. The first release stored it as one pickle."""

_LARGEST_STATE = 50_000_000
_SHA256 = re.compile("[0-9a-f]{64}")
_SPACES = ("action_space", "observation_space")
_MONITOR_ATTRIBUTES = ("rewards", "needs_reset", "total_steps")
_NOT_STATE = frozenset({"env", "render_mode", "_cached_spec", "step", "reset", "reins_call", *_SPACES})


class NotCapturable(Exception):
    """The environment's state cannot be captured or restored.

    The message completes the sentence "The environment's state was not kept, because…".
    """


def capture(env: Env, shared: SharedVariables) -> EnvState:
    """Copy the state of an environment, its wrappers and the variables that they change, or raise `NotCapturable`."""
    layers = layers_of(env)
    for layer in layers:
        # Box2D and MuJoCo environments use `EzPickle`: they pickle without error, but unpickle as new environments.
        if hasattr(layer, "__setstate__") or type(layer).__reduce__ is not object.__reduce__:
            raise NotCapturable(f"{type(layer).__name__} keeps its state where Python cannot copy it")
    with _failing_as("it cannot be copied"):
        pickler = ValuePickler(_references(env, shared))
        attributes = [_attributes(layer, pickler) for layer in layers]
        data = pickler.dumps((attributes, [vars(space) for space in _spaces(env).values()]))
        state = {"fingerprint": _fingerprint(env), "variables": shared.changed(), "attributes": data}
    if len(data) > _LARGEST_STATE:
        raise NotCapturable(f"it is larger than {_LARGEST_STATE // 10**6} MB")
    return state


def restore(env: Env, shared: SharedVariables, state: EnvState, moved_from: str = "") -> None:
    """Put a captured state into a fresh environment, or change nothing and raise `NotCapturable`.

    An attribute that is a path in the folder `moved_from` keeps the fresh environment's value.
    """
    with _failing_as("it cannot be read back"):
        if isinstance(state, bytes):
            attributes, spaces = _read_first_format(env, state)
        else:
            # The stored attributes would silently undo whatever the user has since corrected in the constructor.
            if state["fingerprint"] != _fingerprint(env):
                raise NotCapturable("its code has changed since")
            attributes, space_states = _read_with_variables(env, shared, state)
            spaces = list(zip(_spaces(env).values(), space_states, strict=True))
    for layer, saved in zip(layers_of(env), attributes, strict=True):
        is_moved = (name for name, value in saved.items() if _is_below(value, moved_from) and name in vars(layer))
        vars(layer).update(saved | {name: vars(layer)[name] for name in is_moved})
    for space, saved in spaces:
        vars(space).update(saved)  # in place: the model shares these objects


def code_hashes(objects: Sequence[Any]) -> list[str]:
    """Hash the user's files that define these objects' classes, and those that they import."""
    return _hashes(with_imports(files_defining(objects)))


@contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except NotCapturable:
        raise
    except Exception as error:
        raise NotCapturable(f"{problem} ({error})") from None


def _references(env: Env, shared: SharedVariables) -> References:
    """Return what an attribute may refer to and must not copy, such as the generator behind `np.random.normal`."""
    return dict(enumerate(layers_of(env))) | _spaces(env) | global_generators() | shared.mutable_values()


def _spaces(env: Env) -> dict[Any, Any]:
    return {(index, name): getattr(layer, name) for index, layer in enumerate(layers_of(env)) for name in _SPACES}


def _attributes(layer: Env, pickler: ValuePickler) -> dict[str, Any]:
    if type(layer).__module__ == "stable_baselines3.common.monitor":
        return {name: getattr(layer, name) for name in _MONITOR_ATTRIBUTES}
    kept = {}
    for name, value in vars(layer).items():
        if name not in _NOT_STATE or (name == "env" and not isinstance(layer, gym.Wrapper)):
            with suppress(HoldsPygameObject):  # the fresh instance has its own, or makes one
                pickler.dumps(value)
                kept[name] = value
    return kept


def _read_with_variables(env: Env, shared: SharedVariables, state: dict[str, Any]) -> Any:
    """Restore the shared variables, and then unpickle the attributes, which may refer to them."""
    before = shared.snapshot()
    try:
        shared.restore(state["variables"])
        return loads(state["attributes"], _references(env, shared))
    except Exception:
        shared.restore(before)
        raise


def _is_below(value: object, folder: str) -> bool:
    return bool(folder) and isinstance(value, str | Path) and f"{value}{os.sep}".startswith(folder + os.sep)


def _fingerprint(env: Env) -> tuple[list[str], list[str], list[str]]:
    return _layer_names(env), _class_hashes(env), code_hashes(objects_of(env))


def _layer_names(env: Env) -> list[str]:
    return [type(layer).__name__ for layer in layers_of(env)]


def _class_hashes(env: Env) -> list[str]:
    """Hash each file that defines the environment's class or a base of it, other than Reins' own and Python's."""
    modules = {inspect.getmodule(kind) for kind in type(innermost(env)).__mro__}
    files = [
        getattr(module, "__file__", None)
        for module in modules
        if module and module.__name__.partition(".")[0] not in ("sb3_reins", "gym", "typing", "abc")
    ]
    return _hashes([Path(file).resolve() for file in files if file and Path(file).is_file()])


def _hashes(files: list[Path]) -> list[str]:
    return sorted(hashlib.sha256(source_as_first_read(file)).hexdigest() for file in files)


def _read_first_format(env: Env, data: bytes) -> tuple[list[dict[str, Any]], list[tuple[Any, dict[str, Any]]]]:
    """Read a state of the first release. Its fingerprint is the layers' names, followed by the hashes of files."""
    fingerprint, attributes, spaces = loads(data, dict(enumerate(layers_of(env))))
    stored_hashes = set(filter(_SHA256.fullmatch, fingerprint))
    stored_names = [each for each in fingerprint if each not in stored_hashes]
    has_same_layers = _layer_names(env) in (stored_names, [RENAMED_CLASSES.get(each, each) for each in stored_names])
    # A fingerprint that names `_Foreign` holds the hash of Reins' own file, not of the user's.
    if not (has_same_layers and ("_Foreign" in stored_names or stored_hashes.issuperset(_class_hashes(env)))):
        raise NotCapturable("its code has changed since")
    return attributes, [(getattr(env.unwrapped, name), vars(each)) for name, each in zip(_SPACES, spaces, strict=True)]
