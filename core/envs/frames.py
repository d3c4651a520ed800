"""Define the frames that the live view shows of an environment: images, text, and traces of recent steps."""

import io
import math
import zlib
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..util import size_limits

MOST_OUTPUTS_SHOWN = 18
"""How many of a policy's outputs are shown beside a frame."""

TRACE_STEPS = 200
TRACE_COLUMNS = 6

_LARGEST_LOSSLESS_BYTES = 30_000
_SAMPLED_ROWS = 16
_JPEG_QUALITY = 75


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


@dataclass(frozen=True)
class PackedImage:
    """A packed image is a compressed frame. A thousand plain ones would take most of a gigabyte."""

    shape: tuple[int, ...]
    data: bytes
    is_jpeg: bool = False

    @staticmethod
    def of(frame: ImageFrame) -> "PackedImage":
        return PackedImage(frame.pixels.shape, zlib.compress(frame.pixels.tobytes(), 1))

    @staticmethod
    def for_a_network(frame: ImageFrame) -> "PackedImage":
        """Pack a drawing without loss, and a detailed picture as JPEG, which needs Pillow."""
        if len(zlib.compress(frame.pixels[::_SAMPLED_ROWS].tobytes(), 1)) * _SAMPLED_ROWS < _LARGEST_LOSSLESS_BYTES:
            return PackedImage.of(frame)
        from PIL import Image

        Image.fromarray(frame.pixels).save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
        return PackedImage(frame.pixels.shape, file.getvalue(), is_jpeg=True)

    def unpacked(self) -> ImageFrame:
        """Return the frame, or raise `ValueError` if it is too large or is not what `shape` says."""
        if not 0 < (size := math.prod(self.shape)) <= size_limits.MESSAGE_BYTES:
            raise ValueError(f"a frame has the shape {self.shape}")
        if self.is_jpeg:
            from PIL import Image

            image = Image.open(io.BytesIO(self.data), formats=["JPEG"])
            pixels = image.tobytes() if image.size == self.shape[1::-1] else b""
        else:
            pixels = zlib.decompressobj().decompress(self.data, size)
        return ImageFrame(np.frombuffer(pixels, np.uint8).reshape(self.shape))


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
    numbers = (each for each in starts if each.dtype.kind in "biuf")
    return np.concatenate([np.empty(0), *numbers], dtype=np.float64)[:TRACE_COLUMNS]
