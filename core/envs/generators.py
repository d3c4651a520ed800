"""Read and set the state of Python's, NumPy's and torch's random generators in one way."""

import random
import sys
from typing import Any

import numpy as np


def global_generators() -> dict[str, Any]:
    """Return the generators behind `random.random`, `np.random.rand` and, if torch is loaded, `torch.rand`."""
    generators = {"python": vars(random)["_inst"], "numpy": vars(np.random.mtrand)["_rand"]}
    torch_generator = getattr(sys.modules.get("torch"), "default_generator", None)
    return generators if torch_generator is None else generators | {"torch": torch_generator}


def is_generator(value: object) -> bool:
    kind = type(value)
    is_torchs = kind.__name__ == "Generator" and kind.__module__.startswith("torch")
    is_pythons = issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom)
    return is_torchs or is_pythons or issubclass(kind, np.random.Generator | np.random.RandomState)


def generator_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def set_generator_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)
