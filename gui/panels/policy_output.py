"""Show the policy's output for the current observation."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...core.config.algorithms import Algorithm
from ...core.envs.keymaps.keymap import KeyMap
from ...core.util.formatting import format_value
from ..theme import Theme, faded

_WIDTH_IN_CHARACTERS = 18
_MOST_LINES = 4
_LINE_SPACING = 1.35
_GAP = 6
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class PolicyOutputBars(QWidget):
    """Paint a bar for each discrete action's probability or Q-value, or for each component of the action."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.is_wide = False
        """Whether it lies below a frame, in as many columns as fit, rather than beside it."""
        self.title = ""
        self.fixed_title = ""
        """Replaces the title that names the kind of output, for those who do not know the terms."""
        self.rows: list[tuple[str, str, float, float]] = []
        """Each bar's name, its formatted value, and its start and end between 0 and 1."""
        self._best: int | None = None
        self.setAccessibleName("What the policy would do")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.hide()

    def show_policy_output(self, outputs: tuple[float, ...], keymap: KeyMap | None, algorithm: Algorithm) -> None:
        names = [keymap.name_of(index) for index in range(len(outputs))] if keymap else []
        bounds = keymap.bounds if keymap and not keymap.is_discrete else ()
        self.show_bars(outputs if keymap else (), names, bounds, is_on_policy=algorithm.on_policy)

    def show_bars(
        self,
        outputs: Sequence[float],
        names: Sequence[str],
        bounds: Sequence[tuple[float, float]],
        *,
        is_on_policy: bool,
    ) -> None:
        """Show an action's components within their `bounds` or, without those, the outputs for Discrete actions."""
        self.setVisible(bool(outputs))
        if not outputs:
            return
        self._best = None if bounds else outputs.index(max(outputs))
        if bounds:
            self.title = "Action"
            bars = []
            for value, (low, high) in zip(outputs, bounds, strict=False):
                zero, end = ((each - low) / (high - low or 1) for each in (min(max(0, low), high), value))
                bars.append((format_value(round(value, 2)), min(zero, end), max(zero, end)))
        elif is_on_policy:
            self.title = "Action probabilities"
            bars = [(f"{value:.0%}", 0.0, value) for value in outputs]
        else:
            # Q-values differ little compared with their size, so the bars span only the differences.
            low = min(outputs)
            span = max(outputs) - min(outputs) or 1
            self.title = "Action values"
            bars = [(format_value(round(value, 2)), 0.0, 0.15 + 0.85 * (value - low) / span) for value in outputs]
        self.rows = [(name, *bar) for name, bar in zip(names, bars, strict=False)]
        self._fit()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _grid(self) -> tuple[int, int]:
        """Return the number of lines and of columns."""
        count = max(len(self.rows), 1)
        if not self.is_wide:
            return count, 1
        advance = self.fontMetrics().horizontalAdvance
        cell = max((advance(name) for name, *_ in self.rows), default=0) + advance("  -100.0") + 2 * _GAP
        lines = min(math.ceil(count / max(self.width() // cell, 1)), _MOST_LINES)
        return lines, math.ceil(count / lines)

    def _fit(self) -> None:
        metrics = self.fontMetrics()
        unlimited = self.window().maximumSize()
        if self.is_wide:
            height = math.ceil(metrics.height() * (1 + _LINE_SPACING * self._grid()[0])) + 2
            self.setMinimumSize(0, height)
            self.setMaximumSize(unlimited.width(), height)
        else:
            width = metrics.averageCharWidth() * _WIDTH_IN_CHARACTERS
            self.setMinimumSize(width, 0)
            self.setMaximumSize(width, unlimited.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = self._theme.colors
        metrics = self.fontMetrics()
        line = metrics.height()
        lines, columns = self._grid()
        has_title = self.height() >= line * (lines + 1)
        pitch = min((self.height() - line * has_title) / lines, line * _LINE_SPACING)
        top = (self.height() - pitch * lines + line * has_title) / 2 + 1
        cell = (self.width() + _GAP) / columns
        with QPainter(self) as painter:
            painter.setPen(QColor(colors.muted))
            painter.drawText(
                QRectF(0, top - line - 2, self.width(), line), _LEFT, (self.fixed_title or self.title) * has_title
            )
            painter.setPen(QColor(colors.text))
            for index, (name, number, start, end) in enumerate(self.rows):
                track = QRectF(
                    index % columns * cell, top + index // columns * pitch + 1, max(cell - _GAP, 1), pitch - 2
                )
                painter.fillRect(track, QColor(colors.raised))
                bar = track.adjusted(start * track.width(), 0, (end - 1) * track.width(), 0)
                painter.fillRect(
                    bar, faded(colors.accent, colors.surface, 0.5 if self._best in (None, index) else 0.25)
                )
                if pitch >= 0.8 * line and track.width() > metrics.horizontalAdvance(number) + 8:
                    text_area = track.adjusted(4, -4, -4, 4)
                    name_width = int(text_area.width()) - metrics.horizontalAdvance(number) - 4
                    if name == f"Action {index}" and metrics.horizontalAdvance(name) > name_width:
                        name = f"#{index}"
                    painter.drawText(
                        text_area, _LEFT, metrics.elidedText(name, Qt.TextElideMode.ElideRight, name_width)
                    )
                    painter.drawText(text_area, _RIGHT, number)
