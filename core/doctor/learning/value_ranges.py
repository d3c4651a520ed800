"""Keep the range, mean and spread of each number in the observations, and of the rewards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ...envs.adapters import Space, is_image

_FEWEST_PIXELS = 256
_IMAGES_A_BATCH = 8


class ValueRanges:
    """Accumulate statistics for each column of a stream of rows. Rows that are not finite are left out."""

    def __init__(self, bounds: tuple[Any, Any] = (-np.inf, np.inf)) -> None:
        self._bounds = bounds
        self.count = 0
        self.low: Any = np.inf
        self.high: Any = -np.inf
        self.mean: Any = 0.0
        self._squares: Any = 0.0
        self._at_bounds: Any = 0

    @property
    def std(self) -> Any:
        return np.sqrt(self._squares / max(self.count, 1))

    @property
    def magnitude(self) -> Any:
        """Return each column's root mean square."""
        return np.hypot(self.mean, self.std)

    @property
    def share_at_bounds(self) -> Any:
        return self._at_bounds / max(self.count, 1)

    @np.errstate(all="ignore")
    def add(self, rows: Any) -> None:
        rows = np.asarray(rows, float)
        if not np.isfinite(rows).all():
            rows = rows[np.isfinite(rows).all(1)]
        if not len(rows):
            return
        mean = rows.mean(0)
        total = self.count + len(rows)
        # Chan's update: a plain sum of squares would lose the spread of a value that is far from 0.
        between = (mean - self.mean) ** 2 * self.count * len(rows) / total
        self._squares = self._squares + rows.var(0) * len(rows) + between
        self.mean = self.mean + (mean - self.mean) * len(rows) / total
        self.count = total
        self.low = np.minimum(self.low, rows.min(0))
        self.high = np.maximum(self.high, rows.max(0))
        self._at_bounds = self._at_bounds + ((rows <= self._bounds[0]) | (rows >= self._bounds[1])).sum(0)


class ObservationPart:
    """Hold the statistics of a whole observation, or of one key of a Dict. An image's pixels count as one number."""

    def __init__(self, key: str | None, space: Space) -> None:
        self.key = key
        self.space = space
        self.is_box = isinstance(space, spaces.Box)
        shape = space.shape or ()
        self.has_pixels = is_image(space) or (self.is_box and len(shape) == 3 and np.prod(shape) >= _FEWEST_PIXELS)
        has_bounds = isinstance(space, spaces.Box) and not self.has_pixels
        self.ranges = ValueRanges((space.low.ravel(), space.high.ravel())) if has_bounds else ValueRanges()  # type: ignore[attr-defined]
        self.count = 0

    def of(self, observation: Any) -> Any:
        return observation if self.key is None else observation[self.key]

    def add(self, batches: Sequence[Any]) -> None:
        """Add some batches of whole observations, each with one observation in a row."""
        self.count += len(batches) * len(self.of(batches[0]))
        if self.has_pixels:
            batches = batches[:: max(len(batches) // _IMAGES_A_BATCH, 1)]
        values = np.concatenate([self.of(each) for each in batches])
        self.ranges.add(values.reshape(-1, 1) if self.has_pixels else values.reshape(len(values), -1))

    def name(self, index: int) -> str:
        """Name one of the numbers as a user would: `component 2`, `'goal' component 0` or `pixels`."""
        inner = "pixels" if self.has_pixels else f"component {index}" if np.size(self.ranges.low) > 1 else ""
        return " ".join(filter(None, ("" if self.key is None else repr(self.key), inner))) or "component 0"


def parts_of(space: Space) -> list[ObservationPart]:
    if isinstance(space, spaces.Dict):
        return [ObservationPart(key, part) for key, part in space.spaces.items()]
    return [ObservationPart(None, space)]
