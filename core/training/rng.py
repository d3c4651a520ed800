"""Save and restore the global random state of Python, NumPy and torch.

It is stored in checkpoints, and restored after rendering and evaluation so that they do not affect training.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

RandomState = dict[str, Any]


def capture_random_state() -> RandomState:
    state = {"python": random.getstate(), "numpy": np.random.get_state(), "torch": torch.get_rng_state()}
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        state["cuda"] = torch.cuda.get_rng_state()
    return state


def restore_random_state(state: RandomState) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if "cuda" in state and torch.cuda.is_available():
        torch.cuda.set_rng_state(state["cuda"])


def seed_global_generators(seed: int) -> None:
    """Seed only the generators that `capture_random_state` saves.

    `torch.manual_seed` would also seed every other GPU and Apple's MPS, whose states are not restored.
    """
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.manual_seed(seed)


@contextmanager
def random_state_kept() -> Iterator[RandomState]:
    """Yield the current random state, and restore it when the block ends."""
    state = capture_random_state()
    try:
        yield state
    finally:
        restore_random_state(state)
