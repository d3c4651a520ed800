"""What the live view can show of an environment."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LENGTH = 200
_WIDTH = 6


@dataclass(frozen=True, eq=False)
class ImageFrame:
    pixels: NDArray[np.uint8]
    """Contiguous, height × width × RGB."""

    def shrunk_for(self, width: int, height: int) -> "ImageFrame":
        """By a whole factor, to about that size. A window that does it instead holds training up meanwhile."""
        rows, columns, _ = self.pixels.shape
        factor = min(int(max(columns / max(width, 1), rows / max(height, 1)) + 0.3), 8, rows, columns)
        if factor < 2:
            return self
        whole = self.pixels[: rows - rows % factor, : columns - columns % factor]
        bands: Any = np.sum([whole[each::factor] for each in range(factor)], axis=0, dtype=np.uint16)
        blocks: Any = np.sum([bands[:, each::factor] for each in range(factor)], axis=0, dtype=np.uint16)
        return ImageFrame((blocks // factor**2).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class TraceFrame:
    """The latest steps, oldest first: a row for each, and a column for each of its first few numbers."""

    observations: NDArray[np.float64]
    actions: NDArray[np.float64]
    rewards: NDArray[np.float64]


@dataclass(frozen=True)
class TextFrame:
    text: str


Frame = ImageFrame | TextFrame | TraceFrame


class Tracer:
    def __init__(self) -> None:
        self._rows: deque[tuple[NDArray[np.float64], ...]] = deque(maxlen=_LENGTH)

    def add(self, observation: Any, action: Any, reward: Any) -> None:
        self._rows.append((_first_numbers(observation), _first_numbers(action), _first_numbers(reward)))

    def frame(self) -> TraceFrame:
        observations, actions, rewards = zip(*self._rows, strict=True) if self._rows else ((), (), ())
        return TraceFrame(np.array(observations), np.array(actions), np.array(rewards))


def _first_numbers(value: Any) -> NDArray[np.float64]:
    parts = list(value.values()) if isinstance(value, dict) else [value]
    # Smallest first: a state vector says more than an image's corner.
    starts = [np.asarray(part).flat[:_WIDTH] for part in sorted(parts, key=np.size)]
    return np.concatenate(starts, dtype=np.float64)[:_WIDTH]
