"""Several runs' curves of one metric: a line for a run, and for a group of seeds one line in its band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen, QTransform

from ...core.runs.seeds import Statistic, summarise
from ..theme import Colors, faded, translucent
from .bundles import Bundle
from .glossary import Topic
from .layers import Drawn
from .reduction import isolated
from .series import XY, Floats, Series
from .view import View

_BAND_POINTS = 200
_MOST_WITH_RAW_POINTS = 3


@dataclass(frozen=True, eq=False)
class Stroke:
    bundle: Bundle
    metric: str
    line: XY
    count: int = 1
    band: tuple[Floats, Floats] | None = None
    faint: tuple[XY, ...] = ()
    """Behind it: a run's own points, or a group's runs."""
    is_dense: bool = False

    @property
    def extent(self) -> Drawn:
        return [self.line, *self.faint, *((self.line[0], edge) for edge in self.band or ())]


def strokes_of(bundles: Sequence[Bundle], topic: Topic, view: View, statistic: Statistic) -> list[Stroke]:
    strokes = []
    for bundle in bundles:
        if not (found := bundle.series(topic)):
            continue
        metric, series = found[0][0], [each for _, each in found]
        is_smoothed = topic.noisy and metric == topic.metric and view.smoothing > 0
        if len(series) > 1:
            strokes.append(_of_a_group(bundle, metric, series, view, statistic, is_smoothed=is_smoothed))
        elif is_smoothed:
            raw = (view.scaled(series[0].outline(view)),) if len(bundles) <= _MOST_WITH_RAW_POINTS else ()
            strokes.append(Stroke(bundle, metric, view.scaled(series[0].running_mean(view)), faint=raw))
        else:
            line = view.scaled(series[0].outline(view))
            strokes.append(Stroke(bundle, metric, line, is_dense=topic.noisy and len(line[0]) > view.pixels / 2))
    return strokes


def _of_a_group(
    bundle: Bundle, metric: str, series: list[Series], view: View, statistic: Statistic, *, is_smoothed: bool
) -> Stroke:
    """Only where every run has a value: otherwise the curve would jump as runs come and go."""

    def line_of(each: Series) -> XY:
        part = each.visible(view)
        if is_smoothed:
            return each.running_mean(view)
        if part.stop - part.start <= 2 * view.pixels:
            return each.x(view)[part], each.values[part]
        steps = each.steps[part.stop - 1] - each.steps[part.start]
        return each.running_mean(replace(view, smoothing=max(steps / _BAND_POINTS, 1)))

    lines = list(map(line_of, series))
    first, last = max(x[0] for x, _ in lines), min(x[-1] for x, _ in lines)
    x = np.unique(np.concatenate([x[(x >= first) & (x <= last)] for x, _ in lines]))
    x = x if len(x) <= _BAND_POINTS else np.linspace(first, last, _BAND_POINTS)
    middle, low, high = summarise(np.array([np.interp(x, *line) for line in lines]), statistic)
    band = view.y(low), view.y(high)
    return Stroke(bundle, metric, (x, view.y(middle)), len(series), band, tuple(map(view.scaled, lines)))


def paint_strokes(
    painter: QPainter, strokes: Sequence[Stroke], to_device: QTransform, colors: Colors, thin: float, bold: float
) -> None:
    """`painter` is in the device's own units, in which the two widths are given."""

    def placed(x: Floats, y: Floats) -> XY:
        return x * to_device.m11() + to_device.dx(), np.clip(y * to_device.m22() + to_device.dy(), -1e4, 1e4)

    for stroke in strokes:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, stroke.band is not None)
        painter.setPen(QPen(faded(stroke.bundle.look.color(colors), colors.surface, 0.25), thin))
        for line in stroke.faint:
            painter.drawPath(_path(*placed(*line)))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for stroke in strokes:
        if stroke.band:
            (x, low), (_, high) = (placed(stroke.line[0], edge) for edge in stroke.band)
            known = np.isfinite(low + high)
            outline = _path(np.append(x[known], x[known][::-1]), np.append(low[known], high[known][::-1]))
            painter.fillPath(outline, translucent(stroke.bundle.look.color(colors), 0.2))
    for stroke in strokes:
        x, y = placed(*stroke.line)
        pen = stroke.bundle.look.pen(colors, thin if stroke.is_dense else bold)
        if stroke.is_dense:
            pen.setStyle(Qt.PenStyle.SolidLine)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, not stroke.is_dense)
        painter.strokePath(_path(x, y), pen)
        painter.setPen(QPen(pen.color(), 2.5 * max(bold, 2 * thin), c=Qt.PenCapStyle.RoundCap))
        for index in np.flatnonzero(isolated(y)):
            painter.drawPoint(QPointF(x[index], y[index]))


def _path(x: Floats, y: Floats) -> QPainterPath:
    path: QPainterPath = pg.arrayToQPath(x, y, connect="finite")
    return path
