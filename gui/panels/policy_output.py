"""What the policy makes of the moment: a bar for each action's probability or value, or for each part of its action."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...core.config.algorithms import Algorithm
from ...core.envs.keymaps.keymap import KeyMap
from ...core.util.formatting import format_value
from ..theme import Theme, faded

_CHARACTERS = 18
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class PolicyOutputBars(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.title = ""
        self.rows: list[tuple[str, str, float, float]] = []
        """A name, a number in words, and where the bar starts and ends between 0 and 1."""
        self._best: int | None = None
        self.setAccessibleName("What the policy would do")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
        self.hide()

    def show_policy_output(self, opinion: tuple[float, ...], keymap: KeyMap | None, algorithm: Algorithm) -> None:
        self.setVisible(bool(opinion and keymap))
        if not (opinion and keymap):
            return
        self.setFixedWidth(self.fontMetrics().averageCharWidth() * _CHARACTERS)
        self._best = opinion.index(max(opinion)) if keymap.is_discrete else None
        if not keymap.is_discrete:
            self.title = "Its action"
            bars = []
            for value, (low, high) in zip(opinion, keymap.bounds, strict=False):
                zero, end = ((each - low) / (high - low or 1) for each in (min(max(0, low), high), value))
                bars.append((format_value(round(value, 2)), min(zero, end), max(zero, end)))
        elif algorithm.on_policy:
            self.title = "Probabilities"
            bars = [(f"{value:.0%}", 0.0, value) for value in opinion]
        else:
            # Values differ little beside their size, so the bars span only the differences.
            low = min(opinion)
            span = max(opinion) - min(opinion) or 1
            self.title = "Values"
            bars = [(format_value(round(value, 2)), 0.0, 0.15 + 0.85 * (value - low) / span) for value in opinion]
        self.rows = [(keymap.name_of(index), *bar) for index, bar in enumerate(bars)]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = self._theme.colors
        metrics = self.fontMetrics()
        line = metrics.height()
        has_title = self.height() >= line * (len(self.rows) + 1)
        pitch = min((self.height() - line * has_title) / max(len(self.rows), 1), line * 1.6)
        top = (self.height() - pitch * len(self.rows) + line * has_title) / 2
        with QPainter(self) as painter:
            painter.setPen(QColor(colors.muted))
            painter.drawText(QRectF(0, top - line - 2, self.width(), line), _LEFT, self.title if has_title else "")
            painter.setPen(QColor(colors.text))
            for index, (name, number, start, end) in enumerate(self.rows):
                track = QRectF(0, top + index * pitch + 1, self.width(), pitch - 2)
                painter.fillRect(track, QColor(colors.raised))
                bar = track.adjusted(start * track.width(), 0, (end - 1) * track.width(), 0)
                painter.fillRect(
                    bar, faded(colors.accent, colors.surface, 0.5 if self._best in (None, index) else 0.25)
                )
                if pitch >= 0.8 * line:
                    words = track.adjusted(4, -4, -4, 4)
                    room = int(words.width()) - metrics.horizontalAdvance(number) - 4
                    painter.drawText(words, _LEFT, metrics.elidedText(name, Qt.TextElideMode.ElideRight, room))
                    painter.drawText(words, _RIGHT, number)
