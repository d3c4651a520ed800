"""Draw a figure for a paper, as PDF, SVG or PNG."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QBuffer, QLineF, QMarginsF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPageSize, QPainter, QPdfWriter, QPen, QTransform
from PySide6.QtSvg import QSvgGenerator

from ...core.util.ticks import round_range
from ..curves.series import View
from ..theme import LIGHT
from .axes import tick_labels, tick_values
from .mean_and_band_curves import GroupCurve
from .paint_primitives import PaintContext, back_to_front, y_extent

_UNITS_PER_POINT = 10
"""Qt rounds a font to whole units, so the figure is laid out in tenths of a point."""
_UNITS_PER_INCH = 72 * _UNITS_PER_POINT
_PNG_DOTS_PER_INCH = 300
_THIN = 5
_BOLD = 12
_TICK = 25
_ALIGN = Qt.AlignmentFlag


@dataclass(frozen=True)
class Figure:
    """Draw curves on white at their printed size, with labelled axes and a legend.

    `inches` is the plot's width and height; the legend adds to the height. `points` is the font size.
    """

    curves: Sequence[GroupCurve]
    view: View
    y_title: str
    inches: tuple[float, float]
    points: float
    shows_faint_lines: bool

    def as_file(self, suffix: str) -> bytes:
        """Return the bytes of a PDF for `.pdf`, of an SVG for `.svg`, and of a PNG for any other suffix."""
        file = QBuffer()
        size = self._size()
        file.open(QBuffer.OpenModeFlag.WriteOnly)
        if suffix == ".pdf":
            document = QPdfWriter(file)
            document.setResolution(_UNITS_PER_INCH)
            exactly = QPageSize.SizeMatchPolicy.ExactMatch
            document.setPageSize(QPageSize(size / _UNITS_PER_POINT, QPageSize.Unit.Point, "", exactly))
            document.setPageMargins(QMarginsF())
            with QPainter(document) as painter:
                self._paint(painter)
        elif suffix == ".svg":
            drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # the Tiny profile cannot clip
            drawing.setOutputDevice(file)
            drawing.setResolution(_UNITS_PER_INCH)
            drawing.setSize(size.toSize())
            drawing.setViewBox(QRectF(0, 0, size.width(), size.height()))
            drawing.setTitle(self.y_title)
            with QPainter(drawing) as painter:
                self._paint(painter)
        else:
            self.as_image(_PNG_DOTS_PER_INCH).save(file, "PNG")  # type: ignore[call-overload]
        return bytes(file.data().data())

    def as_image(self, dots_per_inch: float) -> QImage:
        scale = dots_per_inch / _UNITS_PER_INCH
        image = QImage((self._size() * scale).toSize(), QImage.Format.Format_RGB32)
        image.fill(Qt.GlobalColor.white)
        with QPainter(image) as painter:
            painter.scale(scale, scale)
            self._paint(painter)
        image.setDotsPerMeterX(round(dots_per_inch / 0.0254))
        image.setDotsPerMeterY(image.dotsPerMeterX())
        return image

    def _font(self) -> QFont:
        font = QFont()
        font.setPixelSize(round(self.points * _UNITS_PER_POINT))
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        return font

    def _size(self) -> QSizeF:
        bottom = max((rect.bottom() for rect, _ in self._legend()), default=self.inches[1] * _UNITS_PER_INCH)
        return QSizeF(self.inches[0] * _UNITS_PER_INCH, bottom + _TICK)

    def _legend(self) -> list[tuple[QRectF, str]]:
        """Return each legend entry's rectangle and text, in as many columns as fit."""
        metrics = QFontMetricsF(self._font())
        width = self.inches[0] * _UNITS_PER_INCH
        line = metrics.height()
        names = [each.run_group.name + (f" (n = {each.count})" if each.count > 1 else "") for each in self.curves]
        names = [metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, width - 3.5 * line) for name in names]
        cell = max(map(metrics.horizontalAdvance, names), default=0) + 3 * line
        columns = max(min(int(width // cell), len(names)), 1)
        left = (width - columns * cell + line) / 2
        top = self.inches[1] * _UNITS_PER_INCH
        return [
            (QRectF(left + index % columns * cell, top + index // columns * line * 1.1, cell, line), name)
            for index, name in enumerate(names)
        ]

    def _paint(self, painter: QPainter) -> None:
        curves = [each if self.shows_faint_lines else replace(each, faint=()) for each in self.curves]
        shapes = back_to_front(shape for each in curves for shape in each.shapes(LIGHT, _BOLD))
        extent = y_extent(shapes, self.view.x_range)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self._font())
        area, to_page = self._paint_axes(painter, round_range(*(extent or (0.0, 1.0))))
        line = QFontMetricsF(self._font()).height()
        for (rect, name), curve in zip(self._legend(), curves, strict=True):
            painter.setPen(
                QPen(QColor(curve.run_group.curve_style.color(LIGHT)), _BOLD, curve.run_group.curve_style.style)
            )
            painter.drawLine(QLineF(rect.left(), rect.center().y(), rect.left() + 1.6 * line, rect.center().y()))
            _draw_text(painter, rect.adjusted(2 * line, 0, 0, 0), _ALIGN.AlignLeft, name)
        painter.setClipRect(area)
        for shape in shapes:
            shape.paint(PaintContext(painter, to_page, _THIN, is_screen=False))

    def _paint_axes(self, painter: QPainter, y_range: tuple[float, float]) -> tuple[QRectF, QTransform]:
        """Paint the axes, and return the plot area and the transform from data units to the page."""
        (left, right) = self.view.x_range
        (low, high) = y_range
        view = self.view
        metrics = QFontMetricsF(self._font())
        (width, height) = (each * _UNITS_PER_INCH for each in self.inches)
        line = metrics.height()
        x_scale, y_scale = view.axis_scales
        x_ticks = tick_values(x_scale, left, right, min(width / line / 3.5, 10))
        y_ticks = tick_values(y_scale, low, high, min(height / line / 2, 8))
        y_labels = [each.replace("-", "−") for each in tick_labels(y_scale, y_ticks, high - low)]
        margin = 1.4 * line + max(map(metrics.horizontalAdvance, y_labels), default=0) + 2 * _TICK
        area = QRectF(margin, line / 2, width - margin - 1.2 * line, height - 3.3 * line)
        x_factor = area.width() / (right - left)
        y_factor = -area.height() / (high - low)
        to_page = QTransform(x_factor, 0, 0, y_factor, area.left() - left * x_factor, area.bottom() - low * y_factor)
        for tick, text in zip(y_ticks, y_labels, strict=True):
            y = area.bottom() + (tick - low) * y_factor
            painter.setPen(QPen(QColor(LIGHT.border), _THIN))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            _draw_text(painter, QRectF(0, y - line / 2, margin - 1.5 * _TICK, line), _ALIGN.AlignRight, text)
            painter.drawLine(QLineF(area.left() - _TICK, y, area.left(), y))
        for tick, text in zip(x_ticks, tick_labels(x_scale, x_ticks, right - left), strict=True):
            x = area.left() + (tick - left) * x_factor
            _draw_text(painter, QRectF(x - width, area.bottom() + _TICK, 2 * width, line), _ALIGN.AlignHCenter, text)
            painter.drawLine(QLineF(x, area.bottom(), x, area.bottom() + _TICK))
        x_title = "Time" if view.by_time else "Environment steps"
        _draw_text(
            painter, QRectF(margin, area.bottom() + 1.4 * line, area.width(), line), _ALIGN.AlignHCenter, x_title
        )
        painter.drawPolyline([area.topLeft(), area.bottomLeft(), area.bottomRight()])
        painter.save()
        painter.rotate(-90)
        _draw_text(painter, QRectF(-area.bottom(), line / 10, area.height(), line), _ALIGN.AlignHCenter, self.y_title)
        painter.restore()
        return area, to_page


def _draw_text(painter: QPainter, rect: QRectF, alignment: Qt.AlignmentFlag, text: str) -> None:
    """Draw text in black, and leave that pen set, since the axes are drawn with it."""
    painter.setPen(QPen(QColor("black"), _THIN))
    painter.drawText(rect, alignment | _ALIGN.AlignVCenter | Qt.TextFlag.TextDontClip, text)
