"""Pickle values so that what they share stays shared: the memory of arrays, and objects that live outside them."""

import io
import pickle
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

References = Mapping[Any, Any]
"""Objects that are pickled as their keys, and unpickled as whatever those keys then stand for."""

# Stored checkpoints name these modules and classes as they were called when they were saved.
_MOVED_MODULES = {
    "sb3_reins.core.envs.old_api": "sb3_reins.core.envs.legacy_gym.wrapper",
    "sb3_reins.core.envs.stand_in_gym": "sb3_reins.core.envs.legacy_gym.shim",
}
RENAMED_CLASSES = {
    "Modern": "GymCompatibility",
    "_Foreign": "_DuckTypedEnv",
    "_OldFace": "_OldApiWrapper",
    "Adapted": "SpaceAdapter",
}


class HoldsPygameObject(Exception):
    """A value holds a pygame surface, clock or font."""


class ValuePickler:
    """Pickle values with `cloudpickle`, and keep arrays that share memory as views of one array.

    It learns which arrays share from what it has pickled so far, so give it the parts before the whole.
    """

    def __init__(self, references: References) -> None:
        self._keys = {id(value): key for key, value in reversed(list(references.items()))}
        self._arrays: dict[int, dict[int, Any]] = defaultdict(dict)
        """The arrays seen so far by their ids, for the id of each array that owns memory."""

    def dumps(self, value: Any) -> bytes:
        outer = self

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            """Hand the two decisions to the `ValuePickler`."""

            def persistent_id(self, each: Any) -> Hashable:
                return outer._key_of(each)

            def reducer_override(self, each: Any) -> Any:
                return (type(each) is np.ndarray and outer._as_view(each)) or super().reducer_override(each)

        file = io.BytesIO()
        Pickler(file).dump(value)
        return file.getvalue()

    def _key_of(self, value: Any) -> Hashable:
        if (key := self._keys.get(id(value))) is not None:
            return key  # type: ignore[no-any-return]
        if type(value).__module__.startswith("pygame") and type(value).__name__ in ("Surface", "Clock", "Font"):
            raise HoldsPygameObject
        if isinstance(value, gym.utils.EzPickle):
            raise ValueError("a part of it would be rebuilt from scratch")
        return None

    def _as_view(self, array: Any) -> tuple[Any, ...] | None:
        owner = link = array
        while (link := getattr(link, "base", None)) is not None:
            owner = link if type(link) is np.ndarray else owner
        sharing = self._arrays[id(owner)]
        sharing[id(array)] = array
        is_shared = len(sharing) > 1 or id(owner) in self._keys
        if owner is array or not (is_shared and array.size and owner.flags.forc) or array.dtype.hasobject:
            return None
        offset = array.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
        return np.ndarray, (array.shape, array.dtype, owner, offset, array.strides)


def loads(data: bytes, references: References) -> Any:
    """Unpickle what a `ValuePickler` of any version of Reins has pickled."""

    class Unpickler(pickle.Unpickler):
        """Resolve keys to the present objects, and Reins' old names to their current ones."""

        def persistent_load(self, key: Any) -> Any:
            return references[key]

        def find_class(self, module: str, name: str) -> Any:
            if module.startswith("sb3_reins."):
                return super().find_class(_MOVED_MODULES.get(module, module), RENAMED_CLASSES.get(name, name))
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load()
