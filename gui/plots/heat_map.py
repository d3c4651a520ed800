"""Draw a grid of values or of choices in colour, with a path on top."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QWidget

from ...core.util.formatting import format_value
from ..curves.downsampling import Floats
from ..theme import Theme
from .paint_primitives import Curve, Dots, PaintContext

Ranges = Sequence[tuple[float, float]]

_MOST_PATH_POINTS = 1000
_SCALE_PIXELS = 64
_ALIGN = Qt.AlignmentFlag


class HeatMap(QWidget):
    """Paint a grid whose first row is at the bottom, its colour key, a path, and a dot at one point of the path."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.grid: Floats | None = None
        self.placeholder = ""
        self._image = QImage()
        self._ranges: Ranges = ()
        self._choices: dict[str, QColor] = {}
        self._path = np.empty((2, 0))
        self._position = 0
        self.setMinimumSize(60, 40)

    def show_placeholder(self, text: str) -> None:
        self.grid = None
        self.placeholder = text
        self.update()

    def show_grid(self, grid: Floats, ranges: Ranges, names: Sequence[str] | None = None) -> None:
        """Show numbers on a colour scale or, with `names`, a colour for each choice that occurs."""
        self.grid = grid = np.nan_to_num(grid.astype(float), posinf=0, neginf=0)
        self._ranges = ranges
        self._choices = {}
        if names is None:
            self._image = _image_of(_on_scale((grid - grid.min()) / (np.ptp(grid) or 1)))
        else:
            palette = list(map(QColor, self._theme.colors.curves))
            choices = grid.astype(int)
            self._image = _image_of(np.array([each.getRgb() for each in palette])[choices % len(palette)])
            for choice in np.unique(choices).tolist():
                self._choices[names[choice] if choice < len(names) else str(choice)] = palette[choice % len(palette)]
        self.update()

    def show_path(self, x: Floats, y: Floats, position: int) -> None:
        self._path = np.array([x, y], float)
        self._position = position
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QColor(self._theme.colors.muted))
            if self.grid is None:
                painter.drawText(self.rect(), _ALIGN.AlignCenter | Qt.TextFlag.TextWordWrap, self.placeholder)
                return
            font = self.font()
            font.setPointSizeF(font.pointSizeF() * 0.85)
            painter.setFont(font)
            line = painter.fontMetrics().height()
            (left, right), (bottom, top) = self._ranges
            margin = max(map(painter.fontMetrics().horizontalAdvance, ("-0.000", _short(top), _short(bottom)))) + 4
            key_height = self._paint_key(painter, self.grid)
            area = QRectF(self.rect()).adjusted(margin, 0, 0, -line - key_height)
            beside = QRectF(0, area.top(), margin - 4, area.height())
            below = QRectF(area.left(), area.bottom(), area.width(), line)
            painter.drawText(beside, _ALIGN.AlignRight | _ALIGN.AlignTop, _short(top))
            painter.drawText(beside, _ALIGN.AlignRight | _ALIGN.AlignBottom, _short(bottom))
            painter.drawText(below, _ALIGN.AlignLeft, _short(left))
            painter.drawText(below, _ALIGN.AlignRight, _short(right))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, not self._choices)
            painter.drawImage(area, self._image)
            painter.setClipRect(area)
            across = area.width() / (right - left)
            up = area.height() / (top - bottom)
            to_device = QTransform(across, 0, 0, -up, area.left() - left * across, area.bottom() + bottom * up)
            self._paint_path(PaintContext(painter, to_device, 1 / self.devicePixelRatioF(), is_screen=True))

    def _paint_path(self, context: PaintContext) -> None:
        """Paint white on black, which shows on every colour of the grid."""
        path = self._path[:, np.isfinite(self._path).all(0)]
        x, y = path[:, :: path.shape[1] // _MOST_PATH_POINTS + 1]
        here_x, here_y = self._path[:, self._position : self._position + 1]
        for color, width in (("black", 3), ("white", 1.2)):
            Curve(x, y, QColor(color), width).paint(context)
        for color, size in (("black", 11), ("white", 8)):
            Dots(here_x, here_y, QColor(color), size).paint(context)

    def _paint_key(self, painter: QPainter, grid: Floats) -> float:
        """Paint what the colours mean along the bottom, and return the height that this takes."""
        metrics = painter.fontMetrics()
        line = metrics.height()
        row = QRectF(0, self.height() - line, self.width(), line)
        if not self._choices:
            low, high = format_value(float(grid.min())), format_value(float(grid.max()))
            painter.drawText(row, _ALIGN.AlignLeft, low)
            painter.drawText(row, _ALIGN.AlignRight, high)
            margin = max(map(metrics.horizontalAdvance, ("-0.0000", low, high))) + 6
            scale = _image_of(_on_scale(np.linspace(0, 1, _SCALE_PIXELS)[None]))
            painter.drawImage(row.adjusted(margin, 3, -margin, -3), scale)
            return line
        x = 0.0
        for name, color in self._choices.items():
            width = metrics.horizontalAdvance(name) + line + 8
            if x and x + width > self.width():
                x = 0
                row.translate(0, -line)
            painter.fillRect(QRectF(x, row.top() + 3, line - 6, line - 6), color)
            painter.drawText(row.adjusted(x + line - 2, 0, 0, 0), _ALIGN.AlignLeft, name)
            x += width
        return self.height() - row.top()


def _short(value: float) -> str:
    return format_value(float(f"{value:.2g}") if abs(value) < 1 else value)


def _on_scale(shares: Floats) -> Floats:
    colors: Floats = pg.colormap.get("viridis").map(shares, "byte")
    return colors


def _image_of(colors: Floats) -> QImage:
    """Return an image of rows of RGBA values, with the first row at the bottom."""
    pixels = np.ascontiguousarray(colors[::-1], np.uint8)
    height, width, _ = pixels.shape
    return QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_RGBA8888).copy()
