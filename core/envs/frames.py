"""Define the frames that the live view shows of an environment: images, text, and traces of recent steps."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_OUTPUTS_SHOWN = 18
"""How many of a policy's outputs are shown beside a frame."""

TRACE_STEPS = 200
TRACE_COLUMNS = 6


@dataclass(frozen=True, eq=False)
class ImageFrame:
    """An image frame holds one rendered RGB image."""

    pixels: NDArray[np.uint8]
    """Contiguous, height × width × RGB."""

    def shrunk_for(self, width: int, height: int) -> "ImageFrame":
        """Shrink the image by a whole factor to about the given size, by averaging blocks of pixels.

        Scaling it in the window instead would hold up training meanwhile.
        """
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
    """A trace frame holds the observations, actions and rewards of the latest steps.

    Each array has a row for each step, oldest first, and a column for each of the first few components.
    """

    observations: NDArray[np.float64]
    actions: NDArray[np.float64]
    rewards: NDArray[np.float64]


@dataclass(frozen=True)
class TextFrame:
    """A text frame holds what an environment rendered or printed as text."""

    text: str


Frame = ImageFrame | TextFrame | TraceFrame


class Tracer:
    """Keep the latest steps of an environment, and make trace frames of them."""

    def __init__(self) -> None:
        self._rows: deque[tuple[NDArray[np.float64], ...]] = deque(maxlen=TRACE_STEPS)

    def add(self, observation: Any, action: Any, reward: Any) -> None:
        self._rows.append((_first_numbers(observation), _first_numbers(action), _first_numbers(reward)))

    def frame(self) -> TraceFrame:
        observations, actions, rewards = zip(*self._rows, strict=True) if self._rows else ((), (), ())
        return TraceFrame(np.array(observations), np.array(actions), np.array(rewards))


def _first_numbers(value: Any) -> NDArray[np.float64]:
    parts = list(value.values()) if isinstance(value, dict) else [value]
    # The smallest part comes first: a state vector says more than an image's corner.
    starts = [np.asarray(part).flat[:TRACE_COLUMNS] for part in sorted(parts, key=np.size)]
    return np.concatenate(starts, dtype=np.float64)[:TRACE_COLUMNS]
