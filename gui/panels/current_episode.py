"""Show the current episode and the distribution of recent actions."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ...core.runs.status import Status
from ...core.util.formatting import counted, format_value
from ..theme import Theme
from ..widgets import ElidedLabel, label, row, tooltip

_BAR_WIDTH = 9
_MAX_WIDTH = 80
_GAP = 5


class ActionBars(QWidget):
    """Paint a small histogram for each of the action's first components."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.spread: tuple[tuple[float, ...], ...] = ()
        self.setAccessibleName("The spread of recent actions")
        self.setFixedHeight(self.fontMetrics().height() + 2)

    def show_spread(self, spread: tuple[tuple[float, ...], ...]) -> None:
        if spread != self.spread:
            self.spread = spread
            self.setFixedWidth(min(sum(len(each) * _BAR_WIDTH + _GAP for each in spread), _MAX_WIDTH))
            shares = (" ".join(f"{share:.0%}" for share in each) for each in spread)
            self.setToolTip(tooltip("Recent actions, from the lowest to the highest.", *shares))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        width = (self.width() - _GAP * len(self.spread)) / max(sum(map(len, self.spread)), 1)
        left = 0.0
        colors = self._theme.colors
        with QPainter(self) as painter:
            for shares in self.spread:
                painter.fillRect(QRectF(left, 0, width * len(shares), self.height()), QColor(colors.raised))
                for share in shares:
                    height = self.height() * share / (max(shares) or 1)
                    bar = QRectF(left, self.height() - height, width - (width > 4), height)
                    painter.fillRect(bar, QColor(colors.accent))
                    left += width
                left += _GAP


class EpisodeLine(QWidget):
    """Show the length and return of the current episode, beside the histograms of recent actions.

    With `is_plain`, it avoids the terms of RL, and has no histograms.
    """

    def __init__(self, theme: Theme, *, is_plain: bool = False) -> None:
        super().__init__()
        self.summary = ElidedLabel(role="muted")
        self._caption = label("Recent actions", "muted")
        self.bars = ActionBars(theme)
        self._is_plain = is_plain
        self.setLayout(row(self.summary, self._caption, self.bars, spacing=6, grow=self.summary))

    def show_episode(self, length: int, score: float | None) -> None:
        title, total = ("This try", "score") if self._is_plain else ("Episode", "return")
        self.summary.setText(f"{title}: {counted(length, 'step')}, {total} {format_value(score)}")

    def show_status(self, status: Status, *, shows_training: bool) -> None:
        """Show the recent actions and, if the view shows the training environment (`shows_training`), its episode."""
        is_training = bool(status.steps) and status.episode_return is not None and not status.state.is_over
        self.setVisible(is_training or not shows_training)
        if shows_training:
            self.show_episode(status.episode_length, status.episode_return)
        self.bars.show_spread(status.action_spread)
        for part in (self._caption, self.bars):
            part.setVisible(not self._is_plain and bool(status.action_spread))
