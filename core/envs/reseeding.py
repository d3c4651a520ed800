"""Find the random generators that an environment's `reset` seeds again and then draws from."""

import pickle
import random
import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from .generators import generator_state, global_generators, is_generator
from .inspect_wrappers import Env
from .user_code import is_users_class, objects_of
from .window_check import source_of

_UNUSED_TWISTER = 624
"""The position of a Mersenne Twister that nothing has drawn from since it was seeded."""
_CONSTANT = r"\(\s*(seed\s*=\s*)?(\d|[A-Z_]+\s*\)|self\.\w*seed\w*\s*\))"
_SEEDS_WITH_A_CONSTANT = re.compile(rf"seed{_CONSTANT}|def reset\(.*\bseed\b[^,)]*=\s*\d")
_MAKES_A_GENERATOR = re.compile(rf"(default_rng|RandomState|Random){_CONSTANT}")


class ReseedingWatch:
    """Look at an environment's generators just after each of several resets.

    With `may_draw`, which is for a throwaway environment, it also draws from each, to see whether `reset` undoes that.
    """

    def __init__(self, env: Env, *, may_draw: bool = False) -> None:
        self._env = env
        self._may_draw = may_draw
        self._first: dict[str, tuple[Any, bytes]] | None = None

    def look(self) -> str | None:
        """Name a generator that every reset so far has left in one state, although it has drawn from it.

        A generator that was used once and then left alone has one state too. So unless this has drawn from it, it must
        also be a new object each time, or the environment's code must seed with a constant.
        """
        now = {name: (each, pickle.dumps(generator_state(each))) for name, each in self._used_generators()}
        for generator, _ in now.values() if self._may_draw else ():
            generator.random()
        if self._first is None:
            self._first = now
            return None
        self._first = {name: first for name, first in self._first.items() if name in now and now[name][1] == first[1]}
        classes = [kind for each in objects_of(self._env) for kind in type(each).__mro__ if is_users_class(kind)]
        methods = {
            name: each for kind in classes[::-1] for name, each in vars(kind).items() if isinstance(each, FunctionType)
        }
        in_episodes = "".join(source_of(each) for name, each in methods.items() if name != "__init__")
        is_seeded = self._may_draw or _SEEDS_WITH_A_CONSTANT.search(in_episodes)
        reseeded = (name for name, (generator, _) in self._first.items() if is_seeded or now[name][0] is not generator)
        is_local = "reset" in methods and _makes_local_generator(source_of(methods["reset"]))
        return next(reseeded, "a generator of its own" if is_local else None)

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


def _makes_local_generator(source: str) -> bool:
    lines = (line for line in source.splitlines() if not re.match(r"\s*(self\.\w+ =|#)", line))
    return any(map(_MAKES_A_GENERATOR.search, lines))
