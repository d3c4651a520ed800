"""Summaries of a curve in blocks of 16, 256, 4,096… points, so that drawing it costs the same however long it is."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FAN = 16
LOW, HIGH, TOTAL, COUNT = range(4)
"""The rows of a level. They are of the finite values alone."""
_AT_ONCE = 4096
"""Blocks; few enough to stay in the processor's cache."""


class Growing:
    """Rows that gain columns without being copied each time. Memory that is never touched costs nothing."""

    def __init__(self, rows: int) -> None:
        self._room = self.filled = np.empty((rows, 0))

    def resize(self, size: int) -> Floats:
        if size > self._room.shape[1]:
            self._room = np.empty((len(self._room), 2 * size))
            self._room[:, : self.filled.shape[1]] = self.filled
        self.filled = self._room[:, :size]
        return self.filled


class Blocks:
    def __init__(self) -> None:
        self._levels: list[Growing] = []
        self.known = 0

    def level(self, number: int) -> Floats:
        """Level 1 has blocks of `FAN` points, and each next one of `FAN` blocks."""
        return self._levels[number - 1].filled

    def coarsest_for(self, points: int, blocks: int) -> int:
        """The level that still has that many blocks in that many points; 0 for the points themselves."""
        return sum(points >= blocks * FAN ** (number + 1) for number in range(len(self._levels)))

    def catch_up(self, values: Floats) -> None:
        first, count, number = self.known, len(values), 0
        while count >= 16 * FAN and self.known != len(values):
            if number == len(self._levels):
                self._levels.append(Growing(4))
                first = 0
            first, count = first // FAN, -(-count // FAN)
            level = self._levels[number].resize(count)
            for start in range(first, count, _AT_ONCE):
                part = slice(start * FAN, (start + _AT_ONCE) * FAN)
                _merge(self.level(number)[:, part] if number else summaries(values[part]), level[:, start:])
            number += 1
        self.known = len(values)


def summaries(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each point as a block of its own."""
    finite = np.isfinite(values)
    if finite.all():
        return values, values, values, np.ones(len(values))
    known = np.where(finite, values, np.nan)
    return known, known, np.where(finite, values, 0), finite.astype(float)


def _merge(finer: Floats | tuple[Floats, ...], into: Floats) -> None:
    starts = np.arange(0, len(finer[0]), FAN)
    with np.errstate(over="ignore", invalid="ignore"):
        for row, combine in zip((LOW, HIGH, TOTAL, COUNT), (np.fmin, np.fmax, np.add, np.add), strict=True):
            combine.reduceat(finer[row], starts, out=into[row, : len(starts)])
