"""The points of one metric, in arrays that grow without being copied at every append."""

import numpy as np
from numpy.typing import NDArray

from ...core.runs.metrics import Points

Floats = NDArray[np.float64]


class Series:
    def __init__(self, start_time: float) -> None:
        self._start_time = start_time
        self._columns = np.empty((3, 0))
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def steps(self) -> Floats:
        return self._columns[0, : self._size]

    @property
    def seconds(self) -> Floats:
        """Since the run started. It never falls, even if the clock was set back."""
        return self._columns[1, : self._size]

    @property
    def values(self) -> Floats:
        return self._columns[2, : self._size]

    def append(self, points: Points) -> None:
        size = self._size + len(points)
        if size > self._columns.shape[1]:
            grown = np.empty((3, max(size, 2 * self._size)))
            grown[:, : self._size] = self._columns[:, : self._size]
            self._columns = grown
        latest = self.seconds[-1] if self._size else 0.0
        seconds = np.maximum.accumulate(np.maximum(points["wall_time"] - self._start_time, latest))
        self._columns[:, self._size : size] = points["step"], seconds, points["value"]
        self._size = size
