"""Provide the pyqtgraph plot widget on which a chart's shapes are painted."""

from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QFontMetrics, QMouseEvent, QPainter, QWheelEvent

from ..theme import Colors
from .axes import Axis
from .paint_primitives import PaintContext, Shape

_Y_AXIS = 1
_DRAG_PIXELS = 4
_Y_LABEL_CHARACTERS = 7


class _ViewBox(pg.ViewBox):  # type: ignore[misc]
    """Pan and zoom only x when the mouse is over the plot, and only y when it is over the y axis."""

    moved = Signal(int)

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        super().wheelEvent(event, axis or 0)
        self.moved.emit(axis or 0)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        super().mouseDragEvent(event, axis or 0)
        self.moved.emit(axis or 0)


class _ShapesItem(pg.GraphicsObject):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.shapes: Sequence[Shape] = ()
        self.is_exported = False

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: Any) -> None:
        hairline = 1 if self.is_exported else 1 / painter.device().devicePixelRatioF()
        context = PaintContext(painter, painter.transform(), hairline, is_screen=not self.is_exported)
        painter.resetTransform()
        for shape in self.shapes:
            shape.paint(context)


class Canvas(pg.PlotWidget):  # type: ignore[misc]
    """Paint shapes and report mouse actions as signals, leaving the axis ranges to the owning chart."""

    x_moved = Signal(float, float)
    y_moved = Signal()
    reset_wanted = Signal()
    clicked = Signal(QPoint)
    hovered = Signal(QPoint)
    hover_ended = Signal()
    """The mouse has left, or is dragging."""

    def __init__(self) -> None:
        self.x_axis = Axis("bottom")
        self.y_axis = Axis("left")
        self.box = _ViewBox(enableMenu=False)
        self.is_small = False
        self._pressed_at: QPoint | None = None
        super().__init__(viewBox=self.box, axisItems={"bottom": self.x_axis, "left": self.y_axis}, enableMenu=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # a click must not steal keyboard focus during a takeover
        self.hideButtons()
        self.shapes_item = _ShapesItem()
        self.box.addItem(self.shapes_item, ignoreBounds=True)
        self.box.disableAutoRange()
        self.plotItem.layout.setContentsMargins(0, 6, 14, 0)
        self.set_text_size(self.font().pointSizeF() * 0.85)
        for axis in (self.x_axis, self.y_axis):
            axis.setZValue(-1000)
        self.y_axis.setGrid(255)
        self.box.moved.connect(self._report_move)

    def show_shapes(self, shapes: Sequence[Shape]) -> None:
        self.shapes_item.shapes = shapes
        self.shapes_item.update()

    def set_text_size(self, points: float) -> None:
        font = self.font()
        font.setPointSizeF(points)
        for axis in (self.x_axis, self.y_axis):
            axis.setTickFont(font)
        self.y_axis.setWidth(QFontMetrics(font).horizontalAdvance("0") * _Y_LABEL_CHARACTERS)

    def set_colors(self, colors: Colors) -> None:
        self.setBackground(colors.surface)
        for axis in (self.x_axis, self.y_axis):
            axis.setPen(colors.border)
            axis.setTickPen(colors.raised)
            axis.setTextPen(colors.muted)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.is_small and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()  # let the list of charts scroll
        else:
            super().wheelEvent(event)
            event.accept()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if event.buttons() == Qt.MouseButton.NoButton:
            self.hovered.emit(event.position().toPoint())
        else:
            self.hover_ended.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._pressed_at = event.position().toPoint() if event.button() == Qt.MouseButton.LeftButton else None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        start = self._pressed_at
        self._pressed_at = None
        if start and (event.position().toPoint() - start).manhattanLength() < _DRAG_PIXELS:
            self.clicked.emit(start)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hover_ended.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_wanted.emit()

    def _report_move(self, axis: int) -> None:
        if axis == _Y_AXIS:
            self.y_moved.emit()
        else:
            self.x_moved.emit(*self.box.viewRange()[0])
