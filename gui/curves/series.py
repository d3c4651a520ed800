"""Store the points of a run's metrics, ready to be drawn at any zoom."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.runs.metrics import Points
from ...core.runs.read_whole_run import RunRecord
from .downsampling import (
    TOTAL,
    GrowableArray,
    MinMaxPyramid,
    block_envelope,
    narrow_blocks,
    summaries,
    trailing_mean,
    visible_part,
    window_means,
)
from .downsampling import Floats as Floats

XY = tuple[Floats, Floats]

_MEAN_SAMPLES = 1000
_SAMPLES_IN_A_SMOOTH_WINDOW = 4
_MOST_POINTS_FOR_A_CLOSE_MEAN = 20_000

_LARGEST_DRAWABLE = 1e100


@dataclass(frozen=True)
class View:
    """A view says how to draw a series: the x range and its unit, the smoothing, the y scale and the width."""

    x_range: tuple[float, float]
    by_time: bool
    smoothing: float
    """The length of the running mean, in steps; 0 for none."""
    log: bool = False
    pixels: int = 1

    @property
    def axis_scales(self) -> tuple[str, str]:
        """Return the scales of the x axis and the y axis, as `plots/axes.py` names them."""
        return "time" if self.by_time else "linear", "log" if self.log else "linear"

    def scaled(self, line: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """Return the line with its y values converted to the view's scale."""
        return line[0], self.y(line[1])

    def y(self, values: Floats) -> Floats:
        """Convert values to the view's scale; any that cannot be drawn becomes NaN, which leaves a gap."""
        if self.log:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.log10(values)
        return np.where(np.abs(values) < _LARGEST_DRAWABLE, values, np.nan)


class Series:
    """Store one metric's steps, times and values, and downsample them for a view."""

    def __init__(self, start_time: float) -> None:
        self._start_time = start_time
        self._columns = GrowableArray(3)
        self._pyramid = MinMaxPyramid()
        self.steps, self.seconds, self.values = self._columns.filled
        """`seconds` count from the run's start. They never decrease, even if the clock was set back."""
        self._mean: tuple[float, np.ndarray, Floats] | None = None

    def __len__(self) -> int:
        return len(self.steps)

    def append(self, points: Points) -> None:
        size = len(self)
        latest = self.seconds[-1] if len(self) else 0.0
        self.steps, self.seconds, self.values = self._columns.resize(size + len(points))
        self.steps[size:] = points["step"]
        self.values[size:] = points["value"]
        seconds = np.subtract(points["wall_time"], self._start_time, out=self.seconds[size:])
        seconds[:1] = np.fmax(seconds[:1], latest)
        if not (seconds[1:] >= seconds[:-1]).all():
            np.fmax.accumulate(seconds, out=seconds)
        if len(points) > _MEAN_SAMPLES:  # a run is being loaded, so do the work here, off the GUI thread
            self._pyramid.catch_up(self.values)

    def x(self, view: View) -> Floats:
        return self.seconds if view.by_time else self.steps

    def visible(self, view: View) -> slice:
        """Return the slice of the points in view, with one more beyond each edge."""
        return visible_part(self.x(view), *view.x_range)

    def outline(self, view: View) -> XY:
        """Return the min-max envelope of the points in view, which keeps every spike.

        It has no more points than the screen can show. Its values are not yet converted to the view's scale.
        """
        part = self.visible(view)
        if part.stop >= self._pyramid.known:
            self._pyramid.catch_up(self.values)
        return block_envelope(self.x(view)[: self._pyramid.known], self.values, self._pyramid, part, view.pixels)

    def running_mean(self, view: View) -> XY:
        """Return the trailing mean over `view.smoothing` steps, for the part in view.

        It normally comes from a cached mean of the whole series. A close zoom computes it from the points in view.
        """
        x = self.x(view)
        samples = view.pixels // 2 + 1
        indices, means = self._whole_mean(view.smoothing)
        part = self.visible(view)
        shown = visible_part(indices, part.start, part.stop - 1) if len(indices) < len(self) else part
        count = shown.stop - shown.start
        if count < min(samples // 4, part.stop - part.start):
            lead_in = int(self.steps.searchsorted(self.steps[part.start] - view.smoothing))
            is_coarse = view.smoothing * _MEAN_SAMPLES < _SAMPLES_IN_A_SMOOTH_WINDOW * (self.steps[-1] - self.steps[0])
            if (is_coarse or part.stop > indices[-1] + 1) and part.stop - lead_in <= _MOST_POINTS_FOR_A_CLOSE_MEAN:
                indices, means = trailing_mean(self.steps, self.values, part, view.smoothing, samples)
                return x[indices], means
        indices = indices[shown]
        means = means[shown]
        if count > 2 * samples and not np.isnan(means.sum()):
            sampled = np.append(np.arange(0, count - 1, count // samples), count - 1)
            indices = indices[sampled]
            means = means[sampled]
        return x[indices], means

    def _whole_mean(self, window: float) -> tuple[np.ndarray, Floats]:
        """Return the indices and values of the whole series' trailing mean, at about 1,000 evenly spread steps.

        The result is cached until the window changes, or until new points extend the series by one sampling interval.
        """
        steps = self.steps
        is_short = len(self) <= _MEAN_SAMPLES
        width = 0 if is_short else (steps[-1] - steps[0]) / _MEAN_SAMPLES
        if self._mean and self._mean[0] == window:
            last = self._mean[1][-1]
            if last + 1 == len(self) or steps[-1] - steps[last] < width:
                return self._mean[1:]
        if is_short:
            ends = np.arange(len(self))
            (sums, counts) = summaries(self.values)[TOTAL:]
        else:
            self._pyramid.catch_up(self.values)
            first, _, level = narrow_blocks(steps, self.values, self._pyramid, slice(0, len(self)), _MEAN_SAMPLES)
            starts = np.flatnonzero(np.diff(steps[first] // (width or 1), prepend=-np.inf))
            ends = np.append(first[starts[1:]], len(self)) - 1
            sums, counts = np.add.reduceat(level[TOTAL:], starts, axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            means = window_means(self.steps[ends], sums, counts, window)
        if ends[0]:  # the line starts where the points do
            ends = np.append(0, ends)
            means = np.append(self.values[0], means)
        self._mean = window, ends, means
        return ends, means


class Curves(dict[str, Series]):
    """Map each metric of a run to its series.

    Long series are slow to build, so this is done off the GUI thread.
    """

    def __init__(self, started: float, metrics: Mapping[str, Points]) -> None:
        super().__init__()
        # A branch inherits points from before its own start.
        self.start_time = min([started, *(float(each["wall_time"][0]) for each in metrics.values())])
        self.add(metrics)

    def add(self, points: Mapping[str, Points]) -> None:
        for name, new in points.items():
            if name not in self:
                self[name] = Series(self.start_time)
            self[name].append(new)

    def last(self, *, by_time: bool) -> float:
        """Return the latest step of any metric, or with `by_time` the latest time in seconds."""
        return max((float((each.seconds if by_time else each.steps)[-1]) for each in self.values()), default=0.0)


def curves_of(record: RunRecord) -> Curves:
    return Curves(record.status.started, record.metrics)
