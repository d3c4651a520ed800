"""What the live view can show of an environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: NDArray[np.uint8]
    """Contiguous, height × width × RGB."""

    def shrunk_for(self, width: int, height: int) -> "Frame":
        """By a whole factor, to about that size. A window that does it instead holds training up meanwhile."""
        rows, columns, _ = self.pixels.shape
        factor = min(int(max(columns / max(width, 1), rows / max(height, 1)) + 0.3), 8, rows, columns)
        if factor < 2:
            return self
        whole = self.pixels[: rows - rows % factor, : columns - columns % factor]
        bands: Any = np.sum([whole[each::factor] for each in range(factor)], axis=0, dtype=np.uint16)
        blocks: Any = np.sum([bands[:, each::factor] for each in range(factor)], axis=0, dtype=np.uint16)
        return Frame((blocks // factor**2).astype(np.uint8))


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
