"""Cuts a curve down to what a screen can show. pyqtgraph's own way assumes even spacing and drops the newest points."""

import numpy as np
from numpy.typing import NDArray

from .series import Floats


def visible_part(x: Floats, low: float, high: float) -> slice:
    """With one point beyond each edge, so that the line leaves the view and does not stop short."""
    return slice(max(int(np.searchsorted(x, low)) - 1, 0), min(int(np.searchsorted(x, high, "right")) + 1, len(x)))


def envelope(x: Floats, y: Floats, columns: int) -> tuple[Floats, Floats]:
    """The lowest and highest value in each column of pixels, so that every spike and every NaN still shows."""
    if len(x) <= 2 * columns:
        return x, y
    starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], columns, endpoint=False)))
    ends = np.append(starts[1:], len(x)) - 1
    has_gap = np.logical_or.reduceat(np.isnan(y), starts)
    xs = np.column_stack([x[starts], x[ends], x[ends]])
    ys = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts), np.full(len(starts), np.nan)])
    keep = np.column_stack([np.ones((len(starts), 2), bool), has_gap])
    return xs[keep], ys[keep]


def trailing_mean(
    steps: Floats, y: Floats, part: slice, window: float, samples: int
) -> tuple[NDArray[np.intp], Floats]:
    """The mean of the finite values in the last `window` steps, at about `samples` indices within `part`.

    Exact where there are no more points than samples. A running total would be quicker, but one huge loss
    would wipe out its precision for the rest of the run.
    """
    lead_in = int(np.searchsorted(steps, steps[part.start] - window, "right"))
    edges = [
        np.linspace(low, high, samples, endpoint=False)
        for low, high in ((lead_in, part.start), (part.start, part.stop))
    ]
    starts = np.unique(np.concatenate(edges).astype(np.intp))
    ends = np.append(starts[1:], part.stop) - 1
    values = y[lead_in : part.stop]
    finite = np.isfinite(values)
    sums = np.add.reduceat(np.where(finite, values, 0), starts - lead_in)
    counts = np.add.reduceat(finite, starts - lead_in, dtype=np.float64)
    oldest = np.searchsorted(steps[ends], steps[ends] - window, "right")
    windows = np.column_stack([oldest, np.arange(len(ends)) + 1]).ravel()
    total, count = (np.add.reduceat(np.append(each, 0), windows)[::2] for each in (sums, counts))
    means = np.where(counts > 0, total / np.maximum(count, 1), np.nan)
    shown = ends >= part.start
    return ends[shown], means[shown]


def isolated(y: Floats) -> NDArray[np.bool_]:
    """Points with no neighbour to draw a line to."""
    finite = np.pad(np.isfinite(y), 1)
    return np.asarray(finite[1:-1] & ~finite[:-2] & ~finite[2:])
