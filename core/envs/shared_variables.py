"""Track the state that an environment keeps outside its own attributes, in variables of modules and classes.

Every instance shares such variables. So an evaluation must put them back, and a checkpoint must store them.
"""

import inspect
import io
import pickle
import sys
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum
from functools import reduce
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from .generators import generator_state, global_generators, is_generator, set_generator_state
from .user_code import is_users_class, reachable_names

Key = tuple[str, str, str]
"""A variable's module, its class if it is in one, and its name."""
Snapshot = dict[Key, bytes]

_LARGEST_VARIABLE = 1_000_000
_DATA_MODULES = ("builtins", "collections", "itertools", "random", "types", "datetime", "numpy", "gymnasium.spaces")
_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, tuple, frozenset, np.generic)


class SharedVariables:
    """Snapshot and restore the plain data in the user's modules and classes that some objects' code can reach.

    `held_elsewhere` has the ids of values that others hold too, such as a list that several environments were given.
    Attributes with such a value are tracked as well. A variable over 1 MB, or with a handle in it, is not tracked.
    """

    def __init__(self, objects: Sequence[Any], held_elsewhere: Collection[int] = ()) -> None:
        self._classes = [type(each) for each in objects]
        self._held: dict[Key, Any] = {
            ("", str(index), name): SimpleNamespace(**{name: value})
            for index, each in enumerate(objects)
            for name, value in vars(each).items()
            if id(value) in held_elsewhere and is_users_class(type(each)) and not isinstance(value, _IMMUTABLE)
        }
        self._held |= dict(self._behind_functions())
        self._initial = self.snapshot()
        self._set_aside: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        """Pickle each tracked variable."""
        snapshot = {}
        for key, value in self._values().items():
            with suppress(Exception):  # pickling runs the user's code, which may raise anything
                snapshot[key] = _pickle_data(value)
        return snapshot

    def changed(self) -> Snapshot:
        """Return the variables that have changed since the objects were made. The others are constants or settings."""
        present = self.snapshot() if self._set_aside is None else self._set_aside
        return {key: data for key, data in present.items() if data != self._initial.get(key)}

    def mutable_values(self) -> dict[Key, Any]:
        """Return the tracked values that an attribute may be another name for."""
        values = self._values()
        return {key: values[key] for key in self._initial if not isinstance(values.get(key), _IMMUTABLE)}

    def restore(self, snapshot: Snapshot) -> None:
        """Give the variables their saved values, in place where possible, so that other names for them stay valid."""
        present = self.snapshot()
        for key, data in snapshot.items():
            if data != present.get(key):
                module, kind, name = key
                owner = self._held.get(key) or reduce(getattr, filter(None, kind.split(".")), sys.modules[module])
                setattr(owner, name, _assigned(getattr(owner, name, None), pickle.loads(data)))

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Undo what the block does to the variables. Meanwhile, `changed` goes by their values before it."""
        before = self._set_aside = self.snapshot()
        try:
            yield
        finally:
            self._set_aside = None
            self.restore(before)

    def _behind_functions(self) -> Iterator[tuple[Key, Any]]:
        """Yield holders of the data behind a function's name: a closure's variables, and a bound method's object."""
        for owner, name in reachable_names(self._classes):
            value = vars(owner)[name]
            place = f"{owner.__name__}.{name}"
            if isinstance(value, FunctionType):
                for index, cell in enumerate(value.__closure__ or ()):
                    with suppress(ValueError):  # a cell may be empty
                        if _is_data(cell.cell_contents):
                            yield ("", f"{place}.{index}", "cell_contents"), cell
            elif inspect.isroutine(value) and _is_data(target := getattr(value, "__self__", sys)):
                yield ("", place, "target"), SimpleNamespace(target=target)

    def _values(self) -> dict[Key, Any]:
        values = {key: getattr(holder, key[2]) for key, holder in self._held.items()}
        for owner, name in reachable_names(self._classes):
            place = (owner.__name__, "") if isinstance(owner, ModuleType) else (owner.__module__, owner.__qualname__)
            value = vars(owner)[name]
            if _is_data(value) and not name.startswith("__") and "<locals>" not in place[1]:
                values[place[0], place[1], name] = value
        return values


def _is_data(value: Any) -> bool:
    return not (callable(value) or isinstance(value, ModuleType))


class _LimitedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _LARGEST_VARIABLE:
            raise ValueError("too large to track")
        return super().write(data)


class _DataPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        is_data = kind.__module__.startswith(_DATA_MODULES) or is_users_class(kind)
        is_code = isinstance(value, type | FunctionType) or kind.__name__ == "cython_function_or_method"
        if not (is_data or is_code) or isinstance(value, gym.Env):
            raise ValueError("not plain data")
        if any(value is each for each in global_generators().values()):
            raise ValueError("it is saved with the global random state")
        return NotImplemented


def _pickle_data(value: Any) -> bytes:
    buffer = _LimitedBuffer()
    _DataPickler(buffer, 5).dump(value)
    return buffer.getvalue()


def _assigned(present: Any, saved: Any, depth: int = 20) -> Any:
    """Make `present` equal to `saved` and return it, or return `saved` if that cannot be done in place."""
    if type(present) is not type(saved) or not depth or callable(present):
        return saved
    if is_generator(present):
        set_generator_state(present, generator_state(saved))
    elif isinstance(present, np.ndarray):
        if (present.shape, present.dtype) != (saved.shape, saved.dtype):
            return saved
        if present.flags.writeable:
            present[...] = saved
    elif isinstance(present, dict):
        items = {key: _assigned(present.get(key), item, depth - 1) for key, item in saved.items()}
        present.clear()
        for key, item in items.items():
            present[key] = item
    elif isinstance(present, list | deque):
        pairs = zip(present, saved, strict=False)
        elements = [_assigned(*pair, depth - 1) for pair in pairs] + list(saved)[len(present) :]
        present.clear()
        present.extend(elements)
    elif isinstance(present, set):
        present.clear()
        present.update(saved)
    elif hasattr(present, "__dict__") and not isinstance(present, Enum):
        _assigned(vars(present), vars(saved), depth)
    else:
        return saved
    return present
