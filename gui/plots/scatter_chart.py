"""Draw a study's trials as dots, which the user can point at and click."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Signal
from PySide6.QtGui import QColor, QFontMetrics
from PySide6.QtWidgets import QSizePolicy, QToolTip

from ...core.studies.charts import Dot, Scatter
from ...core.util.formatting import format_value
from ..theme import Colors
from ..widgets import Card, ElidedLabel, column, tooltip
from .canvas import Canvas
from .paint_primitives import Curve, Dots, Shape

_DOT_SIZE = 7
_REACH_PIXELS = 10


class ScatterChart(Card):
    """Show a `Scatter`, with the trials that were ended early in grey and the selected one ringed."""

    trial_clicked = Signal(int)

    def __init__(self, lines_high: int) -> None:
        super().__init__()
        self.scatter = Scatter("", [], [], (0, 1))
        self.title = ElidedLabel(role="strong")
        self.canvas = Canvas()
        self.canvas.is_small = True
        self.canvas.box.setMouseEnabled(False, False)
        self.canvas.box.setXRange(0, 1, padding=0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)  # a canvas asks for its last size
        self.setFixedHeight(self.fontMetrics().lineSpacing() * lines_high)
        self.setLayout(column(column(self.title, margin=4), self.canvas, margin=4, spacing=0, grow=self.canvas))
        self.canvas.box.sigResized.connect(self._fit_ticks)
        self.canvas.hovered.connect(self._describe)
        self.canvas.clicked.connect(self._choose)

    def show_scatter(self, scatter: Scatter, colors: Colors, selected: int | None) -> None:
        def dots(chosen: Sequence[Dot], color: str, size: float = _DOT_SIZE) -> Dots:
            return Dots(np.array([e.x for e in chosen]), np.array([e.score for e in chosen]), QColor(color), size)

        self.scatter = scatter
        self.title.setText(scatter.title)
        self.setAccessibleName(scatter.title)
        self.canvas.set_colors(colors)
        self._fit_ticks()
        self.canvas.box.setYRange(*scatter.y_range, padding=0)
        x, y = np.array(scatter.line).reshape(-1, 2).T
        shapes: list[Shape] = [
            Curve(x, y, QColor(colors.evaluation), 2),
            dots([each for each in self.scatter.dots if each.trial.number == selected], colors.user, 2 * _DOT_SIZE),
            dots([each for each in self.scatter.dots if not each.is_finished], colors.disabled),
            dots([each for each in self.scatter.dots if each.is_finished], colors.accent),
        ]
        self.canvas.show_shapes(shapes)

    def place_of(self, dot: Dot) -> QPoint:
        """Return where a dot is on the canvas."""
        place: QPoint = self.canvas.mapFromScene(self.canvas.box.mapViewToScene(QPointF(dot.x, dot.score)))
        return place

    def _fit_ticks(self) -> None:
        digit = QFontMetrics(self.canvas.x_axis.style["tickFont"]).horizontalAdvance("0")
        self.canvas.x_axis.setTicks([self.scatter.ticks_for(self.canvas.box.width() / digit)])

    def _dot_at(self, point: QPoint) -> Dot | None:
        distances = [(self.place_of(each) - point).manhattanLength() for each in self.scatter.dots]
        return self.scatter.dots[int(np.argmin(distances))] if distances and min(distances) <= _REACH_PIXELS else None

    def _describe(self, point: QPoint) -> None:
        dot = self._dot_at(point)
        early = "" if not dot or dot.is_finished else ", ended early"
        text = tooltip(f"Trial {dot.trial.number}: {format_value(dot.score)}{early}") if dot else ""
        QToolTip.showText(self.canvas.mapToGlobal(point), text, self.canvas)

    def _choose(self, point: QPoint) -> None:
        if dot := self._dot_at(point):
            self.trial_clicked.emit(dot.trial.number)
