"""Charts with several runs on each."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter

from ...core.display import format_duration, format_value
from ..theme import Colors, translucent
from .board import ChartBoard
from .bundles import Overlay
from .chart import Chart
from .glossary import Topic, single_topics
from .layers import Drawn
from .strokes import Stroke, paint_strokes, strokes_of
from .view import View

_MOST_BOLD = 8
_LONGEST_NAME = 48


class _Strokes(pg.GraphicsObject):  # type: ignore[misc]
    """One item for all: pyqtgraph's own take a quarter of a millisecond each to be given new points."""

    def __init__(self, colors: Colors) -> None:
        super().__init__()
        self.colors, self.bold = colors, 1.0
        self.strokes: list[Stroke] = []
        self.chosen: Stroke | None = None

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: Any) -> None:
        to_device, thin = painter.transform(), 1 / painter.device().devicePixelRatioF()
        painter.resetTransform()
        paint_strokes(painter, self.strokes, to_device, self.colors, thin, self.bold or thin)
        if self.chosen and len(self.strokes) > 1:
            painter.fillRect(to_device.mapRect(self.boundingRect()), translucent(self.colors.surface, 0.6))
            paint_strokes(painter, [self.chosen], to_device, self.colors, thin, 2.4)


class OverlayChart(Chart[Overlay]):
    def __init__(self, topic: Topic, colors: Colors) -> None:
        super().__init__(topic)
        self._item = _Strokes(colors)
        self.canvas.box.addItem(self._item, ignoreBounds=True)
        self.set_colors(colors)

    @property
    def strokes(self) -> list[Stroke]:
        return self._item.strokes

    def set_colors(self, colors: Colors) -> None:
        super().set_colors(colors)
        self._item.colors = colors

    def highlight(self, name: str | None) -> None:
        chosen = next((each for each in self.strokes if each.bundle.name == name), None)
        if chosen is not self._item.chosen:
            self._item.chosen = chosen
            self._item.update()

    def _content(self, overlay: Overlay) -> object:
        return None  # an overlay is made anew whenever a run has changed

    def _plot(self, overlay: Overlay, view: View) -> Drawn:
        item, chosen = self._item, self._item.chosen
        item.strokes = strokes_of(overlay.bundles, self.topic, view, overlay.statistic)
        if self.canvas.is_small:  # a small chart has no room for a group's own runs
            item.strokes = [replace(each, faint=()) if each.band else each for each in item.strokes]
        # Qt draws a line of one pixel many times faster than a wider one.
        item.bold = 0 if len(item.strokes) > _MOST_BOLD else 1.5 if self.canvas.is_small else 2.2
        self.highlight(chosen.bundle.name if chosen else None)
        item.update()
        return [line for stroke in item.strokes for line in stroke.extent]

    def _why_no_points(self, overlay: Overlay) -> str:
        return "No points yet"

    def _annotate(self, overlay: Overlay, view: View) -> None:
        others = sorted({each.metric for each in self.strokes} - {self.topic.metric})
        is_mixed = len({each.metric for each in self.strokes}) > 1
        self._summary.setText(f"{'some from ' if is_mixed else ''}{', '.join(others)}" if others else "")

    def _describe(self, point: QPointF | None) -> tuple[float, list[str]] | None:
        view, (across, up), nearest = self.view, self.canvas.box.viewPixelSize(), []
        for stroke in self.strokes if point else ():
            x, y = stroke.line
            if point and np.isfinite(y).any():
                index = int(np.where(np.isfinite(y), abs(x - point.x()), np.inf).argmin())
                nearest.append((np.hypot((x[index] - point.x()) / across, (y[index] - point.y()) / up), index, stroke))
        _, index, found = min(nearest, key=lambda each: each[0], default=(0, 0, None))
        self.highlight(found.bundle.name if found else None)
        if not (found and view):
            return None
        x, name = found.line[0][index], found.bundle.name
        value, *ends = (
            format_value(10 ** y[index] if view.log else y[index]) for y in (found.line[1], *(found.band or ()))
        )
        lines = [name if len(name) <= _LONGEST_NAME else f"{name[:16]}…{name[16 - _LONGEST_NAME :]}"]
        lines += [f"{format_duration(x) if view.by_time else f'Step {x:,.0f}'}: {value}"]
        return x, lines + ([f"{ends[0]} to {ends[1]}, over {found.count} runs"] if ends else [])


class OverlayBoard(ChartBoard[Overlay]):
    def highlight(self, name: str | None) -> None:
        for chart in self.charts.values():
            assert isinstance(chart, OverlayChart)
            chart.highlight(name)

    def _new_chart(self, topic: Topic, colors: Colors) -> OverlayChart:
        return OverlayChart(topic, colors)

    def _metrics_of(self, overlay: Overlay) -> Collection[str]:
        return overlay.metrics

    def _topics(self, metrics: set[str]) -> list[Topic]:
        return single_topics(metrics)

    def _span(self, overlay: Overlay, *, by_time: bool) -> float:
        return overlay.spans[by_time]
