"""What charts and figures are made of. Each shape has its points in the data's units, and its sizes in the device's.

pyqtgraph's own items take a quarter of a millisecond each to be fed and as long to be painted, even when empty.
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
_FURTHEST = 1e4
_WIDEST_OF_HAIRLINES = 3.0
_SMOOTH = QPainter.RenderHint.Antialiasing
DIAMOND = ((0, -0.5), (0.4, 0), (0, 0.5), (-0.4, 0))
PIN = ((0, -1), (0.5, 0), (-0.5, 0))


@dataclass(frozen=True)
class PaintContext:
    """`painter` is in the device's units. On a screen, `hairline` is one pixel, and lines are drawn the quick way."""

    painter: QPainter
    to_device: QTransform
    hairline: float
    is_screen: bool

    def polygon(self, x: Floats, y: Floats) -> QPolygonF:
        polygon: QPolygonF = create_qpolygonf(len(x))
        if len(x):
            points = ndarray_from_qpolygonf(polygon)
            move = self.to_device
            points[:, 0] = x * move.m11() + move.dx()
            points[:, 1] = (y * move.m22() + move.dy()).clip(-_FURTHEST, _FURTHEST)
        return polygon


@dataclass(eq=False)
class Curve:
    x: Floats
    y: Floats
    color: QColor
    width: float = HAIRLINE
    style: Qt.PenStyle = Qt.PenStyle.SolidLine
    is_jagged: bool = False
    """It zigzags in every pixel, where antialiasing would take many times as long."""
    is_faint: bool = False

    def paint(self, sheet: PaintContext) -> None:
        if not len(self.x):
            return
        painter = sheet.painter
        polygon = sheet.polygon(self.x, self.y)
        width = max(self.width, sheet.hairline)
        pixels = width / sheet.hairline
        has_gaps = math.isnan(self.y.sum())
        # Qt strokes a wide line ten times as slowly as one of a pixel, so a few of those are laid side by side.
        is_quick = sheet.is_screen and pixels <= _WIDEST_OF_HAIRLINES
        dashes = Qt.PenStyle.SolidLine if self.is_jagged else self.style
        pen = QPen(self.color, 0 if is_quick else width, dashes, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.BevelJoin)
        painter.setPen(pen)
        painter.setRenderHint(_SMOOTH, not (self.is_jagged and sheet.is_screen))
        path = arrayToQPath(*ndarray_from_qpolygonf(polygon).T, connect="finite") if has_gaps else None
        draw = partial(painter.drawPolyline, polygon) if path is None else partial(painter.strokePath, path, pen)
        if is_quick and pixels > 1:
            for offset in _offsets(pixels, sheet.hairline):
                painter.translate(offset)
                draw()
                painter.translate(-offset)
        else:
            draw()
        if has_gaps or len(self.x) == 1:
            alone = isolated(self.y)
            Dots(self.x[alone], self.y[alone], self.color, 2.4 * max(width, 2 * sheet.hairline)).paint(sheet)


@dataclass(eq=False)
class Band:
    x: Floats
    low: Floats
    high: Floats
    color: QColor

    def paint(self, sheet: PaintContext) -> None:
        known = np.isfinite(self.low + self.high)
        x = np.append(self.x[known], self.x[known][::-1])
        y = np.append(self.low[known], self.high[known][::-1])
        sheet.painter.setRenderHint(_SMOOTH, not sheet.is_screen)
        sheet.painter.setPen(Qt.PenStyle.NoPen)
        sheet.painter.setBrush(self.color)
        sheet.painter.drawPolygon(sheet.polygon(x, y))


@dataclass(eq=False)
class Dots:
    x: Floats
    y: Floats
    color: QColor
    size: float
    corners: tuple[tuple[float, float], ...] = ()
    """Of the symbol, if it is not round."""

    def paint(self, sheet: PaintContext) -> None:
        painter = sheet.painter
        known = np.isfinite(self.y)
        if not known.any():
            return
        painter.setRenderHint(_SMOOTH)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self.color)
        symbol = QPolygonF([QPointF(x, y) * self.size for x, y in self.corners])
        for point in sheet.polygon(self.x[known], self.y[known]).toList():
            if self.corners:
                painter.drawPolygon(symbol.translated(point))
            else:
                painter.drawEllipse(point, self.size / 2, self.size / 2)


Shape = Curve | Band | Dots


@cache
def _offsets(pixels: float, hairline: float) -> tuple[QPointF, ...]:
    count = round(pixels + 1.4)
    radius = (pixels - 1) / 2 * hairline
    angles = (2 * math.pi * (each + 0.5) / count for each in range(count))
    return tuple(QPointF(math.sin(angle), math.cos(angle)) * radius for angle in angles)


def back_to_front(shapes: Iterable[Shape]) -> list[Shape]:
    """Faint lines, then bands, then the rest as they come."""
    return sorted(shapes, key=lambda each: 1 if isinstance(each, Band) else 2 - 2 * getattr(each, "is_faint", False))


def y_extent(shapes: Iterable[Shape], x_range: tuple[float, float]) -> tuple[float, float] | None:
    """Of the points in view; failing that, of the two that the line through the view joins."""
    lines = [(e.x, y) for e in shapes for y in ((e.low, e.high) if isinstance(e, Band) else (e.y,))]
    if not lines:
        return None
    x, y = (np.concatenate(parts) for parts in zip(*lines, strict=True))
    finite = np.isfinite(y)
    margin = (x_range[1] - x_range[0]) / 100  # a column at the edge may start just outside
    in_view = finite & (x >= x_range[0] - margin) & (x <= x_range[1] + margin)
    chosen = y[in_view if in_view.sum() > 1 else finite]
    return (float(chosen.min()), float(chosen.max())) if len(chosen) else None
