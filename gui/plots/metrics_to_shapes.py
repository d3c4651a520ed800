"""Turn the metrics of one run into the shapes on its charts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from PySide6.QtGui import QColor

from ...core.util.formatting import format_value
from ..curves.downsampling import Floats, envelope, trailing_mean
from ..curves.series import Series, View
from ..theme import Colors, faded, translucent
from .paint_primitives import DIAMOND, HAIRLINE, Band, Curve, Dots, Shape

AllSeries = Mapping[str, Series]

_MAX_MARKERS = 60


class Layer(ABC):
    """Draw one metric on a chart, and describe its points.

    Callers pass only runs that have the metric.
    """

    def __init__(self, metric: str, name: str) -> None:
        self.metric = metric
        self.name = name

    @abstractmethod
    def shapes(self, run: AllSeries, view: View, colors: Colors) -> list[Shape]: ...

    def describe(self, run: AllSeries, view: View, index: int) -> str:
        """Return the read-out text for the point at `index`."""
        return f"{self.name}: {format_value(run[self.metric].values[index])}"


class Line(Layer):
    """Draw a metric as a line or, when it is smoothed, as its running mean over a faint line of the raw points."""

    def __init__(self, metric: str, name: str, *, smoothed: bool, width: float) -> None:
        super().__init__(metric, name)
        self._smoothed = smoothed
        self._width = width

    def shapes(self, run: AllSeries, view: View, colors: Colors) -> list[Shape]:
        series = run[self.metric]
        color = QColor(colors.accent)
        raw = view.scaled(series.outline(view))
        if self._smoothed and view.smoothing:
            faint = Curve(*raw, faded(colors.accent, colors.surface, 0.25), is_jagged=True, is_faint=True)
            return [faint, Curve(*view.scaled(series.running_mean(view)), color, self._width)]
        is_jagged = self._smoothed and len(raw[0]) > view.pixels
        return [Curve(*raw, color, HAIRLINE if is_jagged else self._width, is_jagged=is_jagged)]

    def describe(self, run: AllSeries, view: View, index: int) -> str:
        text = super().describe(run, view, index)
        series = run[self.metric]
        if not (self._smoothed and view.smoothing):
            return text
        mean = trailing_mean(series.steps, series.values, slice(index, index + 1), view.smoothing, 1000)[1][-1]
        return f"{text}\nRunning mean: {format_value(mean)}"


class Extreme(Layer):
    """Draw a faint line of the lowest or the highest values, in which a single rare step still shows."""

    def shapes(self, run: AllSeries, view: View, colors: Colors) -> list[Shape]:
        line = view.scaled(run[self.metric].outline(view))
        return [Curve(*line, faded(colors.accent, colors.surface, 0.35), is_jagged=True, is_faint=True)]


class Evaluations(Layer):
    """Draw the mean of each evaluation, in a band of one standard deviation where that is known."""

    def __init__(self, metric: str, spread: str | None) -> None:
        super().__init__(metric, "Evaluation")
        self._spread = spread

    def shapes(self, run: AllSeries, view: View, colors: Colors) -> list[Shape]:
        series = run[self.metric]
        color = QColor(colors.evaluation)
        part = series.visible(view)
        x = series.x(view)[part]
        means = series.values[part]
        spreads = self._spreads(run)[part]
        line = envelope(x, view.y(means), view.pixels)
        shapes: list[Shape] = [Curve(*line, color, 1, is_jagged=len(x) > view.pixels)]
        shapes += [Dots(*line, color, 7 if self._spread else 4)] if len(x) <= _MAX_MARKERS else []
        if self._spread:
            low = view.y(means - spreads)
            high = view.y(means + spreads)
            sampled = slice(None, None, len(x) // view.pixels + 1)
            low = np.where(np.isnan(low), view.y(means), low)  # below zero on a log scale
            shapes.append(Band(x[sampled], low[sampled], high[sampled], translucent(colors.evaluation, 0.16)))
        return shapes

    def describe(self, run: AllSeries, view: View, index: int) -> str:
        spread = self._spreads(run)[index]
        return super().describe(run, view, index) + (f" ± {format_value(spread)}" if np.isfinite(spread) else "")

    def _spreads(self, run: AllSeries) -> Floats:
        """Return one standard deviation for each mean, or NaN where it is missing.

        A crash may have cut one of the two series short.
        """
        spreads = np.full(len(run[self.metric]), np.nan)
        if self._spread and self._spread in run:
            known = run[self._spread].values[: len(spreads)]
            spreads[: len(known)] = known
        return spreads


class UserEpisodes(Layer):
    """Draw a diamond for each episode in which the user took over."""

    def __init__(self, metric: str, size: int) -> None:
        super().__init__(metric, "With you driving")
        self._size = size

    def shapes(self, run: AllSeries, view: View, colors: Colors) -> list[Shape]:
        return [Dots(*view.scaled(run[self.metric].outline(view)), QColor(colors.user), self._size, DIAMOND)]
