"""Show how often the agent has lately taken each action."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ...core.runs.diagnosis import ActionUse
from ..theme import Theme

_LINES_EACH = 4.5
_CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip


class ActionUseBars(QWidget):
    """Paint a histogram for each component of the action, one below the other."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.uses: list[ActionUse] = []
        self.setAccessibleName("The use of each action")

    def show_actions(self, uses: list[ActionUse]) -> None:
        self.uses = uses
        self.setMinimumHeight(round(len(uses) * _LINES_EACH * self.fontMetrics().height()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        height = self.height() / max(len(self.uses), 1)
        with QPainter(self) as painter:
            for index, use in enumerate(self.uses):
                self._paint_histogram(painter, use, QRectF(0, index * height, self.width(), height))

    def _paint_histogram(self, painter: QPainter, use: ActionUse, area: QRectF) -> None:
        colors = self._theme.colors
        metrics = self.fontMetrics()
        line = metrics.height()
        painter.setPen(QColor(colors.muted))
        if len(self.uses) > 1:
            painter.drawText(area, Qt.AlignmentFlag.AlignLeft, use.name.capitalize())
            area = area.adjusted(0, line, 0, 0)
        width = area.width() / max(len(use.shares), 1)
        has_room = width >= metrics.horizontalAdvance("100%")
        bars = area.adjusted(0, line * has_room, 0, -line - 4)
        tallest = max(use.shares, default=0) or 1
        for index, share in enumerate(use.shares):
            height = max(bars.height() * share / tallest, 1)
            bar = QRectF(index * width + 1, bars.bottom() - height, width - 2, height)
            painter.fillRect(bar, QColor(colors.accent if share else colors.border))
            if has_room:
                painter.drawText(QRectF(bar.left(), bar.top() - line, bar.width(), line), _CENTRED, f"{share:.0%}")
        below = QRectF(0, bars.bottom(), area.width(), line)
        if all(text and metrics.horizontalAdvance(text) < width for text in use.labels):
            for index, text in enumerate(use.labels):
                painter.drawText(QRectF(index * width, below.top(), width, line), _CENTRED, text)
        else:
            painter.drawText(below, Qt.AlignmentFlag.AlignLeft, use.labels[0])
            painter.drawText(below, Qt.AlignmentFlag.AlignRight, use.labels[-1])
