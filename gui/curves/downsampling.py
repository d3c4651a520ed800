"""Downsample and smooth curves, so that drawing one costs the same however long it is.

A min-max pyramid summarises each curve in blocks of 16, 256, 4,096… points.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FAN = 16
LOW, HIGH, TOTAL, COUNT = range(4)
"""The rows of a level, which summarise only the finite values."""
_BLOCKS_PER_CHUNK = 4096
"""Few enough to stay in the processor's cache."""


_WIDEST_SAFE_RANGE = 1e7


class GrowableArray:
    """Hold a 2-D array that gains columns without being copied each time.

    It reserves twice the size that it needs, which is cheap because untouched memory costs nothing.
    """

    def __init__(self, rows: int) -> None:
        self._buffer = self.filled = np.empty((rows, 0))

    def resize(self, size: int) -> Floats:
        """Set the number of columns and return a view of them; new columns are uninitialised."""
        if size > self._buffer.shape[1]:
            self._buffer = np.empty((len(self._buffer), 2 * size))
            self._buffer[:, : self.filled.shape[1]] = self.filled
        self.filled = self._buffer[:, :size]
        return self.filled


class MinMaxPyramid:
    """Keep the minimum, maximum, sum and count of each block of a curve's values, at several block sizes."""

    def __init__(self) -> None:
        self._levels: list[GrowableArray] = []
        self.known = 0
        """The number of values summarised so far."""

    def level(self, number: int) -> Floats:
        """Return a level's summaries, with a column for each block.

        Level 1 has blocks of `FAN` points, and each higher level merges `FAN` blocks of the one below.
        """
        return self._levels[number - 1].filled

    def coarsest_for(self, points: int, blocks: int) -> int:
        """Return the highest level that has at least `blocks` blocks in `points` points, or 0 for the raw points."""
        return sum(points >= blocks * FAN ** (number + 1) for number in range(len(self._levels)))

    def catch_up(self, values: Floats) -> None:
        """Extend the levels to cover the values that were appended since the last call."""
        first = self.known
        count = len(values)
        number = 0
        while count >= 16 * FAN and self.known != len(values):
            if number == len(self._levels):
                self._levels.append(GrowableArray(4))
                first = 0
            first = first // FAN
            count = -(-count // FAN)
            level = self._levels[number].resize(count)
            for start in range(first, count, _BLOCKS_PER_CHUNK):
                part = slice(start * FAN, (start + _BLOCKS_PER_CHUNK) * FAN)
                _merge(self.level(number)[:, part] if number else summaries(values[part]), level[:, start:])
            number += 1
        self.known = len(values)


def summaries(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the minimum, maximum, sum and count rows with each point as a block of its own."""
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


def visible_part(x: Floats, low: float, high: float) -> slice:
    """Return the slice of `x` from `low` to `high`, with one point beyond each edge.

    The extra points let the line run out of the view instead of stopping short.
    """
    return slice(max(int(x.searchsorted(low)) - 1, 0), min(int(x.searchsorted(high, "right")) + 1, len(x)))


def envelope(x: Floats, y: Floats, columns: int) -> tuple[Floats, Floats]:
    """Return the lowest and highest value in each column of pixels, so that every spike and every NaN still shows."""
    if len(x) <= 2 * columns:
        return x, y
    has_gap = ~np.isfinite(y)
    y = np.where(has_gap, np.nan, y) if has_gap.any() else y
    return _columns(x, y, y, has_gap, x[-1], columns)


def block_envelope(x: Floats, y: Floats, blocks: MinMaxPyramid, part: slice, columns: int) -> tuple[Floats, Floats]:
    """Return the min-max envelope of `part`, as `envelope` does, but read from the pyramid's blocks."""
    if not blocks.coarsest_for(part.stop - part.start, columns):
        return envelope(x[part], y[part], columns)
    first, sizes, level = narrow_blocks(x, y, blocks, part, columns)
    return _columns(x[first], level[LOW], level[HIGH], level[COUNT] < sizes, x[part.stop - 1], columns)


def narrow_blocks(
    x: Floats, y: Floats, blocks: MinMaxPyramid, part: slice, columns: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Return blocks that cover `part`, none wider than a column of pixels.

    The result is each block's first index, its size and its summaries.
    """
    top = blocks.coarsest_for(part.stop - part.start, columns)
    width = (x[part.stop - 2] - x[part.start + 1]) / columns
    chosen = np.arange(part.start // FAN**top, (part.stop - 1) // FAN**top + 1)
    pieces = []
    for number in range(top, -1, -1):
        size = FAN**number
        first = chosen * size
        end = np.minimum(first + size, len(x))
        is_wide = x[end - 1] - x[first] > width
        level = blocks.level(number).take(chosen, axis=1) if number else np.array(summaries(y[chosen]))
        if not is_wide.any():
            pieces.append((first, end - first, level))
            break
        pieces.append((first[~is_wide], (end - first)[~is_wide], level[:, ~is_wide]))
        chosen = (chosen[is_wide, None] * FAN + np.arange(FAN)).ravel()
        chosen = chosen[(chosen * size // FAN < part.stop) & ((chosen + 1) * size // FAN > part.start)]
    if len(pieces) == 1:
        return pieces[0]
    first, sizes, level = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
    order = first.argsort(kind="stable")
    return first[order], sizes[order], level[:, order]


def _columns(
    x: Floats, low: Floats, high: Floats, has_gap: NDArray[np.bool_], last_x: float, columns: int
) -> tuple[Floats, Floats]:
    """Return a line through the lowest and highest value of each column, with a NaN after a column that has a gap.

    The first and the last point may lie far outside the view, so the columns are laid out between the others.
    """
    first = float(x[1])
    span = float(x[-2] - x[1])
    edges = x.searchsorted(np.arange(-1, columns + 2) * (span / columns) + first)
    edges[0] = 0
    edges[-2:] = (len(x) - 1, len(x))
    if x[-1] - x[0] <= 1.01 * span:
        edges[1] = 0
        edges[-2] = len(x)
    starts = edges[:-1][edges[:-1] < edges[1:]]
    line = np.empty((2, len(starts), 3))
    line[0, :, 0] = x[starts]
    line[0, :-1, 1] = x[starts[1:] - 1]
    line[0, -1, 1] = last_x
    line[1, :, 0] = np.fmin.reduceat(low, starts)
    line[1, :, 1] = np.fmax.reduceat(high, starts)
    if not has_gap.any():
        return line[0, :, :2].ravel(), line[1, :, :2].ravel()
    line[0, :, 2] = line[0, :, 1]
    line[1, :, 2] = np.nan
    keep = np.column_stack([np.ones((len(starts), 2), bool), np.logical_or.reduceat(has_gap, starts)])
    return line[0][keep], line[1][keep]


def trailing_mean(
    steps: Floats, y: Floats, part: slice, window: float, samples: int
) -> tuple[NDArray[np.intp], Floats]:
    """Return about `samples` indices within `part`, and at each the mean of the last `window` steps.

    Non-finite values are left out. The mean is exact where there are no more points than samples.
    """
    lead_in = int(np.searchsorted(steps, steps[part.start] - window, "right"))
    edges = [
        np.linspace(low, high, samples, endpoint=False)
        for low, high in ((lead_in, part.start), (part.start, part.stop))
    ]
    starts = np.unique(np.concatenate(edges).astype(np.intp))
    ends = np.append(starts[1:], part.stop) - 1
    sums, counts = (np.add.reduceat(each, starts - lead_in) for each in summaries(y[lead_in : part.stop])[2:])
    shown = ends >= part.start
    return ends[shown], window_means(steps[ends], sums, counts, window)[shown]


def window_means(steps: Floats, sums: Floats, counts: Floats, window: float) -> Floats:
    """Return the mean over the last `window` steps at each of `steps`, from the blocks' sums and counts.

    A cumulative sum is fast, but one huge loss would wipe out its precision for the rest of the run. Where the
    magnitudes differ that much, each window is summed separately.
    """
    oldest = np.searchsorted(steps, steps - window, "right")
    sizes = np.abs(sums)
    cumulative = np.append(0, counts.cumsum())
    count = cumulative[1:] - cumulative[oldest]
    if sizes.max() <= _WIDEST_SAFE_RANGE * sizes.min(where=sizes > 0, initial=np.inf):
        cumulative = np.append(0, sums.cumsum())
        total = cumulative[1:] - cumulative[oldest]
    else:
        windows = np.column_stack([oldest, np.arange(len(steps)) + 1]).ravel()
        total = np.add.reduceat(np.append(sums, 0), windows)[::2]
    return np.where(counts > 0, total / np.maximum(count, 1), np.nan)


def isolated(y: Floats) -> NDArray[np.bool_]:
    """Return a mask of the finite points that have no finite neighbour to draw a line to."""
    finite = np.pad(np.isfinite(y), 1)
    return np.asarray(finite[1:-1] & ~finite[:-2] & ~finite[2:])
