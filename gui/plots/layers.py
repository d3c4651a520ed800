"""The things that a chart draws. Each keeps its pyqtgraph items, and is only fed new arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg

from ...core.display import format_value
from ..theme import Colors, faded, translucent
from .reduction import envelope, isolated, trailing_mean
from .series import Floats, Series
from .view import View

AllSeries = Mapping[str, Series]
Drawn = list[tuple[Floats, Floats]]

_NOTHING = Series(0.0)
_MOST_MARKERS = 60


class Layer(ABC):
    items: tuple[pg.GraphicsObject, ...]

    def __init__(self, metric: str, name: str) -> None:
        self.metric = metric
        self.name = name

    @abstractmethod
    def set_colors(self, colors: Colors) -> None: ...

    @abstractmethod
    def draw(self, run: AllSeries, view: View) -> Drawn:
        """Returns the points that the y axis should make room for."""

    def describe(self, run: AllSeries, view: View, index: int) -> str:
        return f"{self.name}: {format_value(run[self.metric].values[index])}"

    def _visible(self, run: AllSeries, view: View) -> tuple[Series, slice]:
        series = run.get(self.metric, _NOTHING)
        return series, series.visible(view)


class Line(Layer):
    """Every point, faint, under the running mean."""

    def __init__(self, metric: str, name: str, *, smoothed: bool, width: float) -> None:
        super().__init__(metric, name)
        self._smoothed, self._width = smoothed, width
        self._faint = pg.PlotCurveItem(connect="finite")
        self._bold = pg.PlotCurveItem(connect="finite")
        self._dots = pg.ScatterPlotItem(size=5, pen=None)
        self._faint.setZValue(-1)
        self.items = self._faint, self._bold, self._dots

    def set_colors(self, colors: Colors) -> None:
        self._color = colors.accent
        self._faint.setPen(pg.mkPen(faded(colors.accent, colors.surface, 0.25)))
        self._dots.setBrush(colors.accent)

    def draw(self, run: AllSeries, view: View) -> Drawn:
        series = run.get(self.metric, _NOTHING)
        raw = bold = view.scaled(series.outline(view))
        smoothing = self._smoothed and view.smoothing > 0 and len(series) > 0
        if smoothing:
            bold = view.scaled(series.running_mean(view))
            self._faint.setData(*raw, connect="finite")
        self._faint.setVisible(smoothing)
        # A wide, antialiased pen is many times slower on a curve that zigzags in every pixel.
        dense = self._smoothed and not smoothing and len(bold[0]) > view.pixels
        self._bold.setData(
            *bold, connect="finite", antialias=not dense, pen=pg.mkPen(self._color, width=1 if dense else self._width)
        )
        alone = isolated(bold[1])
        self._dots.setData(bold[0][alone], bold[1][alone])
        return [raw, bold]

    def describe(self, run: AllSeries, view: View, index: int) -> str:
        text, series = super().describe(run, view, index), run[self.metric]
        if not (self._smoothed and view.smoothing):
            return text
        mean = trailing_mean(series.steps, series.values, slice(index, index + 1), view.smoothing, 1000)[1][-1]
        return f"{text}\nRunning mean: {format_value(mean)}"


class Extreme(Layer):
    """A faint line of the lowest or the highest values, in which one rare step still shows."""

    def __init__(self, metric: str, name: str) -> None:
        super().__init__(metric, name)
        self._line = pg.PlotCurveItem(connect="finite")
        self._line.setZValue(-1)
        self.items = (self._line,)

    def set_colors(self, colors: Colors) -> None:
        self._line.setPen(pg.mkPen(faded(colors.accent, colors.surface, 0.35)))

    def draw(self, run: AllSeries, view: View) -> Drawn:
        line = view.scaled(run.get(self.metric, _NOTHING).outline(view))
        self._line.setData(*line, connect="finite")
        return [line]


class Evaluations(Layer):
    """The mean of each evaluation, in a band of one standard deviation where that is known."""

    def __init__(self, metric: str, spread: str | None) -> None:
        super().__init__(metric, "Evaluation")
        self._spread = spread
        self._edges = pg.PlotCurveItem(), pg.PlotCurveItem()
        self._band = pg.FillBetweenItem(*self._edges)
        self._line = pg.PlotCurveItem()
        self._dots = pg.ScatterPlotItem(size=7 if spread else 4, pen=None)
        self.items = self._band, self._line, self._dots

    def set_colors(self, colors: Colors) -> None:
        self._band.setBrush(translucent(colors.evaluation, 0.16))
        self._line.setPen(pg.mkPen(colors.evaluation, width=1))
        self._dots.setBrush(colors.evaluation)

    def draw(self, run: AllSeries, view: View) -> Drawn:
        series, part = self._visible(run, view)
        x, means = series.x(view)[part], series.values[part]
        line = envelope(x, view.y(means), view.pixels)
        self._line.setData(*line, connect="finite", antialias=len(x) < view.pixels)
        marked = np.isfinite(line[1]) if len(x) <= _MOST_MARKERS else isolated(line[1])
        self._dots.setData(line[0][marked], line[1][marked])
        spreads = self._spreads(run)[part]
        low, high = view.y(means - spreads), view.y(means + spreads)
        low = np.where(np.isnan(low), view.y(means), low)  # below zero on a log scale
        known = np.flatnonzero(np.isfinite(low + high))[:: len(x) // view.pixels + 1]
        for edge, y in zip(self._edges, (low, high), strict=True):
            edge.setData(x[known], y[known])
        return [line, (x, low), (x, high)]

    def describe(self, run: AllSeries, view: View, index: int) -> str:
        spread = self._spreads(run)[index]
        return super().describe(run, view, index) + (f" ± {format_value(spread)}" if np.isfinite(spread) else "")

    def _spreads(self, run: AllSeries) -> Floats:
        """As long as the means, though a crash may have cut one of the two short."""
        spreads = np.full(len(run.get(self.metric, _NOTHING)), np.nan)
        known = run.get(self._spread or "", _NOTHING).values[: len(spreads)]
        spreads[: len(known)] = known
        return spreads


class PersonEpisodes(Layer):
    def __init__(self, metric: str, size: int) -> None:
        super().__init__(metric, "With you driving")
        self._dots = pg.ScatterPlotItem(size=size, symbol="d")
        self.items = (self._dots,)

    def set_colors(self, colors: Colors) -> None:
        self._dots.setBrush(colors.person)
        self._dots.setPen(colors.surface)

    def draw(self, run: AllSeries, view: View) -> Drawn:
        series, part = self._visible(run, view)
        x, y = series.x(view)[part], view.y(series.values[part])
        self._dots.setData(x[np.isfinite(y)], y[np.isfinite(y)])
        return [(x, y)]
