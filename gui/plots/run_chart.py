"""Draw one chart of one run."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QGuiApplication

from ...core.runs import plot_marks
from ...core.runs.checkpoints import CheckpointInfo
from ...core.util.formatting import format_duration, format_value
from ..curves.downsampling import Floats
from ..curves.metric_info import REWARD, MetricInfo
from ..curves.series import View
from ..models.run_model import RunModel
from ..theme import Colors
from .chart import Chart
from .metrics_to_shapes import Evaluations, Extreme, Layer, Line, UserEpisodes
from .paint_primitives import PIN, Curve, Dots, Shape

_SNAP_PIXELS = 8
_PIN_PIXELS = 11
_PIN_SPACING = 3
_MARK_VERBS = {plot_marks.CHANGE: "Changed", plot_marks.RESUME: "Resumed", plot_marks.CHECKPOINT: "Checkpoint"}


class RunChart(Chart[RunModel]):
    """Draw one chart's metrics for a run and, on the reward chart, the run's marks and checkpoints.

    `boldness` scales the lines and markers. With `is_plain`, it has no checkpoint pins, and avoids the terms of RL.
    """

    checkpoint_clicked = Signal(CheckpointInfo)
    """Emitted after the double-click interval, so that a double click does not trigger it."""

    def __init__(self, metric_info: MetricInfo, colors: Colors, *, boldness: float = 1, is_plain: bool = False) -> None:
        super().__init__(metric_info, colors)
        self._is_reward = metric_info is REWARD
        self._layers = _layers_of(metric_info, boldness, large=self._is_reward)
        self._is_plain = is_plain
        self._clicked: CheckpointInfo | None = None
        self._single_click = QTimer(self, singleShot=True)
        self._single_click.timeout.connect(self._confirm_click)
        self.canvas.clicked.connect(self._click)
        self.canvas.hover_ended.connect(lambda: self.canvas.viewport().setCursor(Qt.CursorShape.ArrowCursor))
        self.canvas.reset_wanted.connect(self._single_click.stop)

    def _legend_entries(self) -> list[tuple[str, str, str]]:
        colors = self._colors
        return [
            (colors.accent, "━", "training"),
            (colors.evaluation, "●", "evaluation"),
            (colors.user, "◆", "you"),
            (colors.checkpoint, "▲", "checkpoint"),
            (colors.muted, "│", "change"),
        ]

    def _cache_key(self, run: RunModel) -> object:
        sizes = [len(run.series.get(metric, ())) for metric in self.metric_info.metrics]
        return id(run.series), sizes, self._is_reward and (len(run.marks), id(run.checkpoints), run.status.state)

    def _plot(self, run: RunModel, view: View) -> list[Shape]:
        layers = (layer for layer in self._layers if layer.metric in run.series)
        return [shape for layer in layers for shape in layer.shapes(run.series, view, self._colors)]

    def _why_no_points(self, run: RunModel) -> str:
        word = "try" if self._is_plain else "episode"
        return f"No {word} ended" if run.status.state.is_over else f"Waiting for the first {word} to end"

    def _annotate(self, run: RunModel, view: View) -> list[Shape]:
        if not self._is_reward:
            newest = run.series.get(self.metric_info.metric)
            self._summary.setText(format_value(newest.values[-1]) if newest else "")
            return []
        self._show_legend(self._legend_entries())
        colors = self._colors
        y_range = np.array(self.canvas.box.viewRange()[1])
        style = Qt.PenStyle
        pens = {
            plot_marks.TAKEOVER: (colors.user, style.SolidLine),
            plot_marks.CHECKPOINT: (colors.checkpoint, style.DashLine),
            plot_marks.CHANGE: (colors.muted, style.SolidLine),
            plot_marks.RESUME: (colors.muted, style.DotLine),
        }
        shapes: list[Shape] = [
            Curve(
                np.full(2, _mark_x(mark, run, view), float),
                y_range,
                QColor(pens[mark.kind][0]),
                1,
                pens[mark.kind][1],
            )
            for mark in run.marks
            if mark.kind in pens
        ]
        pins = np.empty(0) if self._is_plain else self._checkpoints_x(run, view)
        pixel = (view.x_range[1] - view.x_range[0]) / view.pixels
        pins = pins[np.unique(pins // (_PIN_SPACING * pixel), return_index=True)[1]]  # a run may keep thousands
        pins = np.maximum(pins[pins >= view.x_range[0]], view.x_range[0] + 0.7 * _PIN_PIXELS * pixel)  # whole at step 0
        return [*shapes, Dots(pins, np.full(len(pins), y_range[0]), QColor(colors.checkpoint), _PIN_PIXELS, PIN)]

    def _checkpoints_x(self, run: RunModel, view: View) -> Floats:
        steps = np.array([each.step for each in run.checkpoints], float)
        longest = max(run.series.values(), key=len, default=None)
        return np.interp(steps, longest.steps, longest.seconds) if view.by_time and longest else steps

    def _checkpoint_at(self, point: QPointF) -> CheckpointInfo | None:
        """Return the checkpoint within a few pixels of the point in x, whether the point is on its pin or above it."""
        run = self._subject
        view = self.view
        if self._is_plain or not (self._is_reward and run and view):
            return None
        distances = abs(self._checkpoints_x(run, view) - point.x()) / self.canvas.box.viewPixelSize()[0]
        return run.checkpoints[distances.argmin()] if distances.min(initial=np.inf) < _SNAP_PIXELS else None

    def _click(self, position: QPoint) -> None:
        self._clicked = self._checkpoint_at(self._point_at(position))
        self._single_click.start(QGuiApplication.styleHints().mouseDoubleClickInterval())

    def _confirm_click(self) -> None:
        if self._subject and self._clicked in self._subject.checkpoints:
            self.checkpoint_clicked.emit(self._clicked)

    def _describe(self, point: QPointF) -> tuple[float, list[str]] | None:
        run = self._subject
        view = self.view
        checkpoint = self._checkpoint_at(point)
        self.canvas.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if checkpoint else Qt.CursorShape.ArrowCursor
        )
        if not (run and view and (found := self._nearest(run, view, point))):
            return None
        layer, index = found
        series = run.series[layer.metric]
        when = f"Step {series.steps[index]:,.0f} · {format_duration(series.seconds[index])}"
        lines = [when, layer.describe(run.series, view, index), *self._marks_near(run, view, point.x())]
        lines += [f"Click to watch the checkpoint at {checkpoint.step:,}"] if checkpoint else []
        return series.x(view)[index], lines

    def _marks_near(self, run: RunModel, view: View, x: float) -> list[str]:
        reach = _SNAP_PIXELS * self.canvas.box.viewPixelSize()[0]
        near = (each for each in run.marks if self._is_reward and abs(_mark_x(each, run, view) - x) < reach)
        described = (each for each in near if each.kind in _MARK_VERBS)
        return [f"{_MARK_VERBS[each.kind]} at {each.step:,}{each.text and ': '}{each.text}" for each in described]

    def _nearest(self, run: RunModel, view: View, point: QPointF) -> tuple[Layer, int] | None:
        """Return the layer and index of the data point to describe.

        A marker right under the mouse wins over the dense line behind it. Otherwise the line's closest point in x is
        taken, or another layer's if the run has no line.
        """
        pixel_width, pixel_height = self.canvas.box.viewPixelSize()
        candidates = []
        for layer in self._layers:
            if series := run.series.get(layer.metric):
                x = series.x(view)
                after = min(int(np.searchsorted(x, point.x())), len(x) - 1)
                index = min(max(after - 1, 0), after, key=lambda each: abs(x[each] - point.x()))
                dx = abs(x[index] - point.x()) / pixel_width
                dy = abs(view.y(series.values[index : index + 1])[0] - point.y()) / pixel_height
                is_marker = not isinstance(layer, Line)
                hit = is_marker and dx < _SNAP_PIXELS and dy < _SNAP_PIXELS
                candidates.append(((not hit, is_marker, dx), layer, index))
        return min(candidates, key=lambda each: each[0])[1:] if candidates else None


def _layers_of(metric_info: MetricInfo, boldness: float, *, large: bool) -> list[Layer]:
    name = "Episode" if metric_info.takeover else "Training" if metric_info.evaluation else "Value"
    layers: list[Layer] = [
        Line(metric_info.metric, name, smoothed=metric_info.noisy, width=boldness * (2.2 if large else 1.5))
    ]
    layers += [Extreme(metric, name) for metric, name in zip(metric_info.extremes, ("Lowest", "Highest"), strict=False)]
    if metric_info.evaluation:
        layers.insert(0, Evaluations(metric_info.evaluation, metric_info.spread))
    if metric_info.takeover:
        layers.append(UserEpisodes(metric_info.takeover, size=round(boldness**0.7 * (13 if large else 9))))
    return layers


def _mark_x(mark: plot_marks.Mark, run: RunModel, view: View) -> float:
    return mark.wall_time - run.series.start_time if view.by_time else mark.step
