"""Find the random generators that an environment's `reset` seeds again and then draws from."""

import pickle
import random
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from .generators import generator_state, global_generators, is_generator
from .inspect_wrappers import Env
from .user_code import is_users_class, objects_of

_UNUSED_TWISTER = 624
"""The position of a Mersenne Twister that nothing has drawn from since it was seeded."""


class ReseedingWatch:
    """Look at an environment's generators just after each of several resets, without drawing from them."""

    def __init__(self, env: Env) -> None:
        self._env = env
        self._looks: list[dict[str, tuple[Any, bytes]]] = []

    def look(self) -> str | None:
        """Name a generator that every reset so far has left in one state, although it has drawn from it.

        A generator that was used once and then left alone has one state too. So it must also be a new object each
        time, or the environment's code must call a `seed`.
        """
        self._looks.append(
            {name: (each, pickle.dumps(generator_state(each))) for name, each in self._used_generators()}
        )
        first, *later = self._looks
        calls_seed = _calls_seed(objects_of(self._env))
        for name, (generator, state) in first.items():
            is_same = later and all(name in look and look[name][1] == state for look in later)
            if is_same and (calls_seed or later[-1][name][0] is not generator):
                return name
        return None

    def _used_generators(self) -> Iterator[tuple[str, Any]]:
        shared = global_generators()
        named = {"random": shared["python"], "np.random": shared["numpy"]}
        for each in objects_of(self._env):
            named |= {f"self.{key.lstrip('_')}": value for key, value in vars(each).items() if is_generator(value)}
        return ((name, generator) for name, generator in named.items() if _has_drawn(generator))


def _has_drawn(generator: Any) -> bool:
    if isinstance(generator, random.Random):
        return bool(generator.getstate()[1][-1] != _UNUSED_TWISTER)
    if isinstance(generator, np.random.RandomState):
        return bool(generator.get_state(legacy=False)["state"].get("pos") != _UNUSED_TWISTER)
    if not isinstance(generator, np.random.Generator):
        return False
    bits: Any = generator.bit_generator
    seed = getattr(bits, "seed_seq", None) or bits._seed_seq  # public since NumPy 1.25
    return str(type(bits)(seed).state) != str(bits.state)


def _calls_seed(objects: Sequence[Any]) -> bool:
    kinds = (kind for each in objects for kind in type(each).__mro__ if is_users_class(kind))
    resets = (value for kind in kinds for name, value in vars(kind).items() if "reset" in name)
    return any(isinstance(each, FunctionType) and "seed" in each.__code__.co_names for each in resets)
