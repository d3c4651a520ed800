"""Draw curves over the steps of an episode, with a cursor that the mouse moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from ...core.util.ticks import round_range, round_ticks, short_number
from ..curves.downsampling import Floats
from ..theme import Theme
from .paint_primitives import Curve, PaintContext, y_extent

_AXIS_CHARACTERS = 7
_LEGEND_CHARACTERS = 44
_LARGEST_VALUE = 1e100
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Line:
    """A line has a value for each step, from 0 on."""

    values: Floats
    color: str
    style: Qt.PenStyle = Qt.PenStyle.SolidLine


@dataclass(frozen=True)
class LegendEntry:
    """A legend entry names a colour, and gives a figure for each episode."""

    color: str
    name: str
    figures: tuple[str, ...]


class TimelineChart(QWidget):
    """Paint lines, a legend and a cursor. The lines are painted once into a pixmap, so that scrubbing stays fast."""

    scrubbed = Signal(int)

    def __init__(self, theme: Theme, name: str, *, has_step_labels: bool) -> None:
        super().__init__()
        self._theme = theme
        self._has_step_labels = has_step_labels
        self.title = name
        self.lines: Sequence[Line] = ()
        self.legend: Sequence[LegendEntry] = ()
        self._legend_title = ""
        self._length = 1
        self._position = 0
        self._pixmap = QPixmap()
        self._painted: object = None
        self.setAccessibleName(name)
        self.setMinimumHeight(40)
        self.setCursor(Qt.CursorShape.SizeHorCursor)

    def show_lines(self, title: str, lines: Sequence[Line], length: int) -> None:
        self.title = title
        self.lines = lines
        self._length = max(length, 1)
        self._painted = None
        self.update()

    def show_position(self, position: int, legend_title: str, legend: Sequence[LegendEntry]) -> None:
        self._position = position
        self._legend_title = legend_title
        self.legend = legend
        self.update()

    @property
    def plot_area(self) -> QRectF:
        metrics = self.fontMetrics()
        character = metrics.averageCharWidth()
        right = min(_LEGEND_CHARACTERS * character, self.width() // 3)
        bottom = metrics.height() + 2 if self._has_step_labels else 4
        return QRectF(self.rect()).adjusted(_AXIS_CHARACTERS * character, metrics.height() + 4, -right, -bottom)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        area = self.plot_area
        self.scrubbed.emit(round((event.position().x() - area.left()) / max(area.width(), 1) * self._length))

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.plot_area
        if self._painted != (looks := (self.size(), self.devicePixelRatioF(), self._theme.colors)):
            self._painted = looks
            self._paint_pixmap(area)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            if self.lines:
                x = area.left() + area.width() * self._position / self._length
                painter.setPen(QPen(QColor(self._theme.colors.text), 1.5))
                painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
                self._paint_legend(
                    painter, QRectF(area.right() + 16, 0, self.width() - area.right() - 16, self.height())
                )

    def _paint_pixmap(self, area: QRectF) -> None:
        colors = self._theme.colors
        ratio = self.devicePixelRatioF()
        self._pixmap = QPixmap(self.size() * ratio)
        self._pixmap.setDevicePixelRatio(ratio)
        self._pixmap.fill(QColor(colors.surface))
        curves = [_curve(each, round(area.width())) for each in self.lines]
        extent = y_extent(curves, (0, self._length))
        line = self.fontMetrics().height()
        with QPainter(self._pixmap) as painter:
            bold = self.font()
            bold.setBold(True)
            painter.setFont(bold)
            painter.setPen(QColor(colors.text))
            title = painter.fontMetrics().elidedText(self.title, Qt.TextElideMode.ElideRight, int(area.right()))
            painter.drawText(QRectF(0, 0, area.right(), line), _LEFT, title)
            if not extent or area.isEmpty():
                return
            low, high = round_range(*extent)
            scale = area.height() / (high - low)
            to_device = QTransform(area.width() / self._length, 0, 0, -scale, area.left(), area.bottom() + low * scale)
            small = self.font()
            small.setPointSizeF(small.pointSizeF() * 0.85)
            painter.setFont(small)
            for tick in round_ticks(low, high, area.height() / 18):
                y = to_device.map(QPointF(0, tick)).y()
                painter.setPen(QColor(colors.raised if tick else colors.border))
                painter.drawLine(QLineF(area.left(), y, area.right(), y))
                painter.setPen(QColor(colors.muted))
                painter.drawText(QRectF(0, y - line / 2, area.left() - 6, line), _RIGHT, short_number(tick))
            painter.setPen(QColor(colors.muted))
            for tick in round_ticks(0, self._length, min(area.width() / 70, self._length)):
                label = QRectF(to_device.map(QPointF(tick, 0)).x() - 30, area.bottom() + 2, 60, line)
                if self._has_step_labels and tick == round(tick):
                    painter.drawText(label, Qt.AlignmentFlag.AlignCenter, short_number(tick))
            context = PaintContext(painter, to_device, 1 / ratio, is_screen=True)
            for curve in curves:
                curve.paint(context)

    def _paint_legend(self, painter: QPainter, area: QRectF) -> None:
        """Paint as many entries as fit, in a smaller font if that is needed."""
        colors = self._theme.colors
        font = self.font()
        full_pitch = self.fontMetrics().height()
        pitch = min(max(area.height() / (len(self.legend) + 1), 0.75 * full_pitch), full_pitch)
        font.setPointSizeF(font.pointSizeF() * min(1.1 * pitch / full_pitch, 1))
        painter.setFont(font)
        shown = self.legend[: max(int(area.height() / pitch + 0.01) - 1, 0)]
        more = f", +{len(self.legend) - len(shown)}" if len(shown) < len(self.legend) else ""
        painter.setPen(QColor(colors.muted))
        painter.drawText(QRectF(area.left(), 0, area.width(), pitch), _RIGHT, self._legend_title + more)
        figures = [figure for entry in shown for figure in entry.figures]
        width = max(map(painter.fontMetrics().horizontalAdvance, ["-0.00", *figures])) + 14
        for index, entry in enumerate(shown, 1):
            row = QRectF(area.left(), index * pitch, area.width(), pitch)
            painter.fillRect(QRectF(row.left(), row.center().y() - 2, 12, 4), QColor(entry.color))
            painter.setPen(QColor(colors.text))
            room = int(row.width()) - 18 - width * len(entry.figures)
            name = painter.fontMetrics().elidedText(entry.name, Qt.TextElideMode.ElideLeft, room)
            painter.drawText(row.adjusted(18, 0, 0, 0), _LEFT, name)
            for place, figure in enumerate(reversed(entry.figures)):
                painter.drawText(row.adjusted(0, 0, -place * width, 0), _RIGHT, figure)


def _curve(line: Line, pixels: int) -> Curve:
    """Return a line's curve. If it has several steps to a pixel, only their lowest and highest values are kept."""
    y = np.where(np.abs(line.values) < _LARGEST_VALUE, line.values, np.nan)
    x = np.arange(len(y), dtype=float)
    if is_dense := len(y) > 2 * pixels > 0:
        starts = np.arange(0, len(y), len(y) // pixels)
        x = np.repeat(x[starts], 2)
        y = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)]).ravel()
    return Curve(x, y, QColor(line.color), 1.8, line.style, is_jagged=is_dense and line.style is Qt.PenStyle.SolidLine)
