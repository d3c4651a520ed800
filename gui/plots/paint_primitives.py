"""Define the shapes that charts and figures are made of, and paint them directly with `QPainter`.

A shape's points are in data units, and its sizes in device units. pyqtgraph's own items are not used because each takes
a quarter of a millisecond to update and as long again to paint, even when empty.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from pyqtgraph.functions import arrayToQPath, create_qpolygonf, ndarray_from_qpolygonf
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF, QTransform

from ..curves.downsampling import Floats, isolated

HAIRLINE = 0.0
_MAX_COORDINATE = 1e4
_MAX_FAST_LINE_PIXELS = 3.0
_ANTIALIASING = QPainter.RenderHint.Antialiasing
DIAMOND = ((0, -0.5), (0.4, 0), (0, 0.5), (-0.4, 0))
PIN = ((0, -1), (0.5, 0), (-0.5, 0))


@dataclass(frozen=True)
class PaintContext:
    """A paint context holds a painter that works in device units, and the transform from data units to those.

    On a screen, `hairline` is one pixel, and lines are drawn by faster, less exact methods.
    """

    painter: QPainter
    to_device: QTransform
    hairline: float
    is_screen: bool

    def polygon(self, x: Floats, y: Floats) -> QPolygonF:
        """Convert points from data units to a polygon in device units."""
        polygon: QPolygonF = create_qpolygonf(len(x))
        if len(x):
            points = ndarray_from_qpolygonf(polygon)
            transform = self.to_device
            points[:, 0] = x * transform.m11() + transform.dx()
            points[:, 1] = (y * transform.m22() + transform.dy()).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
        return polygon


@dataclass(eq=False)
class Curve:
    """A curve is a line through its points, with a gap at each NaN and a dot at each isolated point."""

    x: Floats
    y: Floats
    color: QColor
    width: float = HAIRLINE
    style: Qt.PenStyle = Qt.PenStyle.SolidLine
    is_jagged: bool = False
    """True if it zigzags within each pixel, which makes antialiasing many times slower."""
    is_faint: bool = False

    def paint(self, context: PaintContext) -> None:
        if not len(self.x):
            return
        painter = context.painter
        polygon = context.polygon(self.x, self.y)
        width = max(self.width, context.hairline)
        pixels = width / context.hairline
        has_gaps = math.isnan(self.y.sum())
        # Qt draws a wide line ten times as slowly as a one-pixel line, so a few of those are drawn side by side.
        is_fast = context.is_screen and pixels <= _MAX_FAST_LINE_PIXELS
        dashes = Qt.PenStyle.SolidLine if self.is_jagged else self.style
        pen = QPen(self.color, 0 if is_fast else width, dashes, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.BevelJoin)
        painter.setPen(pen)
        painter.setRenderHint(_ANTIALIASING, not (self.is_jagged and context.is_screen))
        path = arrayToQPath(*ndarray_from_qpolygonf(polygon).T, connect="finite") if has_gaps else None
        draw = partial(painter.drawPolyline, polygon) if path is None else partial(painter.strokePath, path, pen)
        if is_fast and pixels > 1:
            for offset in _offsets(pixels, context.hairline):
                painter.translate(offset)
                draw()
                painter.translate(-offset)
        else:
            draw()
        if has_gaps or len(self.x) == 1:
            alone = isolated(self.y)
            Dots(self.x[alone], self.y[alone], self.color, 2.4 * max(width, 2 * context.hairline)).paint(context)


@dataclass(eq=False)
class Band:
    """A band is the filled area between a lower and an upper line."""

    x: Floats
    low: Floats
    high: Floats
    color: QColor

    def paint(self, context: PaintContext) -> None:
        known = np.isfinite(self.low + self.high)
        x = np.append(self.x[known], self.x[known][::-1])
        y = np.append(self.low[known], self.high[known][::-1])
        context.painter.setRenderHint(_ANTIALIASING, not context.is_screen)
        context.painter.setPen(Qt.PenStyle.NoPen)
        context.painter.setBrush(self.color)
        context.painter.drawPolygon(context.polygon(x, y))


@dataclass(eq=False)
class Dots:
    """Dots mark each finite point with a circle or another symbol."""

    x: Floats
    y: Floats
    color: QColor
    size: float
    corners: tuple[tuple[float, float], ...] = ()
    """The symbol's corners; empty for a circle."""

    def paint(self, context: PaintContext) -> None:
        painter = context.painter
        known = np.isfinite(self.y)
        if not known.any():
            return
        painter.setRenderHint(_ANTIALIASING)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self.color)
        symbol = QPolygonF([QPointF(x, y) * self.size for x, y in self.corners])
        for point in context.polygon(self.x[known], self.y[known]).toList():
            if self.corners:
                painter.drawPolygon(symbol.translated(point))
            else:
                painter.drawEllipse(point, self.size / 2, self.size / 2)


Shape = Curve | Band | Dots


@cache
def _offsets(pixels: float, hairline: float) -> tuple[QPointF, ...]:
    """Return the offsets at which several hairlines together look like one line that is `pixels` wide."""
    count = round(pixels + 1.4)
    radius = (pixels - 1) / 2 * hairline
    angles = (2 * math.pi * (each + 0.5) / count for each in range(count))
    return tuple(QPointF(math.sin(angle), math.cos(angle)) * radius for angle in angles)


def back_to_front(shapes: Iterable[Shape]) -> list[Shape]:
    """Sort shapes for painting: faint lines, then bands, then the rest in their given order."""
    return sorted(shapes, key=lambda each: 1 if isinstance(each, Band) else 2 - 2 * getattr(each, "is_faint", False))


def y_extent(shapes: Iterable[Shape], x_range: tuple[float, float]) -> tuple[float, float] | None:
    """Return the lowest and highest finite y in view, or None if the shapes have no finite point.

    With fewer than two points in view, the points outside it count too, since the line through the view joins them.
    """
    lines = [(e.x, y) for e in shapes for y in ((e.low, e.high) if isinstance(e, Band) else (e.y,))]
    if not lines:
        return None
    x, y = (np.concatenate(parts) for parts in zip(*lines, strict=True))
    finite = np.isfinite(y)
    margin = (x_range[1] - x_range[0]) / 100  # a column at the edge may start just outside
    in_view = finite & (x >= x_range[0] - margin) & (x <= x_range[1] + margin)
    chosen = y[in_view if in_view.sum() > 1 else finite]
    return (float(chosen.min()), float(chosen.max())) if len(chosen) else None
