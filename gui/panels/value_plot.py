"""Plot the critic's estimates against the returns that followed."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ...core.util.formatting import format_value
from ..theme import Theme, faded
from ..widgets import tooltip

_LEFT = Qt.AlignmentFlag.AlignLeft
_RIGHT = Qt.AlignmentFlag.AlignRight


class ValuePlot(QWidget):
    """Paint a dot for each step, on two axes with the same range. A critic that is right puts them on the diagonal."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.points = np.empty((2, 0))
        self.is_normalized = False
        self.setAccessibleName("Predicted value against real return")
        self.setToolTip(
            tooltip(
                "Each dot is a recent step: the value that the critic predicted there, and the discounted return that "
                "followed. Dots above the line promised too much.",
                "After a time limit, the critic's last estimate stands for the rest. Both are normalised if the "
                "rewards are. The values of SAC and its like include a bonus for entropy.",
            )
        )

    @property
    def summary(self) -> str:
        """Return the share of the returns' variance that the values explain, in words."""
        values, returns = self.points
        if len(returns) < 2 or not returns.var():
            return ""
        return f"the critic explains {max(1 - (returns - values).var() / returns.var(), 0):.0%}"

    def show_points(self, values: list[float], returns: list[float]) -> None:
        self.points = np.array(list(zip(values, returns, strict=False))).reshape(-1, 2).T
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.points.size:
            return
        colors = self._theme.colors
        line = self.fontMetrics().height()
        low, high = float(self.points.min()), float(self.points.max())
        ends = format_value(low), format_value(high)
        margin = max(*map(self.fontMetrics().horizontalAdvance, ends), line) + 6
        area = QRectF(margin, line + 2, self.width() - margin - 2, self.height() - 2 * line - 6)
        inner = area.adjusted(4, 4, -4, -4)
        heights, widths = (self.points - low) / (high - low or 1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(area, QColor(colors.raised))
            painter.setPen(QPen(QColor(colors.muted), 1, Qt.PenStyle.DashLine))
            painter.drawLine(inner.bottomLeft(), inner.topRight())
            beside = QRectF(0, area.top(), margin - 4, area.height())
            below = QRectF(area.left(), area.bottom() + 2, area.width(), line)
            painter.drawText(beside, _RIGHT | Qt.AlignmentFlag.AlignBottom, ends[0])
            painter.drawText(beside, _RIGHT | Qt.AlignmentFlag.AlignTop, ends[1])
            painter.drawText(below, _RIGHT, ends[1])
            painter.drawText(below, _LEFT, ends[0])
            if below.width() > 2 * margin + self.fontMetrics().horizontalAdvance(title := "real return →"):
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter, title)
            units = ", normalised" if self.is_normalized else ""
            painter.drawText(QRectF(margin, 0, area.width(), line), _LEFT, f"↑ predicted value{units}")
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(faded(colors.accent, colors.raised, 0.8))
            for x, y in zip(widths.tolist(), heights.tolist(), strict=True):
                painter.drawEllipse(
                    QPointF(inner.left() + x * inner.width(), inner.bottom() - y * inner.height()), 2, 2
                )
