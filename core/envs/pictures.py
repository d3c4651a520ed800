"""What the live view can show of an environment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: NDArray[np.uint8]
    """Contiguous, height × width × RGB."""


@dataclass(frozen=True, eq=False)
class Traces:
    """The latest steps, oldest first: a row for each, and a column for each of its first few numbers."""

    observations: NDArray[np.float64]
    actions: NDArray[np.float64]
    rewards: NDArray[np.float64]


@dataclass(frozen=True)
class Text:
    text: str


Picture = Frame | Text | Traces
