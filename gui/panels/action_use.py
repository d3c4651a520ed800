"""Show how often the agent has lately taken each action."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ...core.runs.diagnosis import ActionUse
from ...core.util.formatting import capitalized
from ..theme import Theme, faded

_LINES_EACH = 4.5
_LINE_SPACING = 1.35
_CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip


class ActionUseBars(QWidget):
    """Paint a histogram for each component of the action, one below the other, or a bar for each named choice."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.uses: list[ActionUse] = []
        self.setAccessibleName("The use of each action")

    def show_actions(self, uses: list[ActionUse]) -> None:
        self.uses = uses
        lines = len(uses[0].labels) * _LINE_SPACING if self._has_names else len(uses) * _LINES_EACH
        self.setMinimumHeight(round(lines * self.fontMetrics().height()))
        self.update()

    @property
    def _has_names(self) -> bool:
        """Return whether there is one component, whose choices have words that would not fit below a histogram."""
        return len(self.uses) == 1 and all(any(map(str.isalpha, each)) for each in self.uses[0].labels)

    def paintEvent(self, event: QPaintEvent) -> None:
        height = self.height() / max(len(self.uses), 1)
        with QPainter(self) as painter:
            if self._has_names:
                self._paint_named_choices(painter, self.uses[0])
                return
            for index, use in enumerate(self.uses):
                self._paint_histogram(painter, use, QRectF(0, index * height, self.width(), height))

    def _paint_named_choices(self, painter: QPainter, use: ActionUse) -> None:
        colors = self._theme.colors
        metrics = self.fontMetrics()
        pitch = min(self.height() / max(len(use.labels), 1), 2 * metrics.height())
        name_width = self.width() - metrics.horizontalAdvance("100%") - 16
        painter.setPen(QColor(colors.text))
        for index, (name, share) in enumerate(zip(use.labels, use.shares, strict=False)):
            track = QRectF(0, index * pitch + 1, self.width(), pitch - 2)
            painter.fillRect(track, QColor(colors.raised))
            painter.fillRect(
                track.adjusted(0, 0, (share - 1) * track.width(), 0), faded(colors.accent, colors.surface, 0.5)
            )
            area = track.adjusted(5, 0, -5, 0)
            middle = Qt.AlignmentFlag.AlignVCenter
            painter.drawText(area, middle, metrics.elidedText(name, Qt.TextElideMode.ElideRight, name_width))
            painter.drawText(area, middle | Qt.AlignmentFlag.AlignRight, f"{share:.0%}")

    def _paint_histogram(self, painter: QPainter, use: ActionUse, area: QRectF) -> None:
        colors = self._theme.colors
        metrics = self.fontMetrics()
        line = metrics.height()
        painter.setPen(QColor(colors.muted))
        if len(self.uses) > 1:
            painter.drawText(area, Qt.AlignmentFlag.AlignLeft, capitalized(use.name))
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
