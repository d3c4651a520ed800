"""A chart of one run: the layers of its topic, and on the reward's, its marks and checkpoints."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QGuiApplication

from ...core.runs import marks
from ...core.runs.checkpoints import CheckpointInfo
from ...core.util.formatting import format_duration, format_value
from ..curves.downsampling import Floats
from ..curves.metric_info import REWARD, MetricInfo
from ..curves.series import View
from ..models.run_model import RunModel
from ..theme import Colors
from .chart import Chart
from .layers import Evaluations, Extreme, Layer, Line, UserEpisodes
from .shapes import PIN, Curve, Dots, Shape

_SNAP_PIXELS = 8
_PIN_PIXELS = 11
_MARK_VERBS = {marks.CHANGE: "Changed", marks.RESUME: "Resumed", marks.CHECKPOINT: "Checkpoint"}


class RunChart(Chart[RunModel]):
    checkpoint_clicked = Signal(CheckpointInfo)
    """Once the click has proved not to be half of a double click."""

    def __init__(self, topic: MetricInfo, colors: Colors, *, boldness: float = 1) -> None:
        super().__init__(topic, colors)
        self._large = topic is REWARD
        self._layers = _layers_of(topic, boldness, large=self._large)
        self._has_pins = boldness == 1
        self._clicked: CheckpointInfo | None = None
        self._single_click = QTimer(self, singleShot=True)
        self._single_click.timeout.connect(self._confirm_click)
        self.canvas.clicked.connect(self._click)
        self.canvas.reset_wanted.connect(self._single_click.stop)
        self.set_colors(colors)

    def _show_legend(self) -> None:
        """As many of its keys as there is room for."""
        colors = self._colors
        (title, legend) = self.heading
        metrics = self._summary.fontMetrics()
        keys = [
            (colors.accent, "━", "training"),
            (colors.evaluation, "●", "evaluation"),
            (colors.user, "◆", "you"),
            (colors.checkpoint, "▲", "checkpoint"),
            (colors.muted, "│", "change"),
        ]
        room = self.width() - title.minimumWidth() - 2 * self.log_button.sizeHint().width() - 24
        while keys and metrics.horizontalAdvance("  ".join(f"{sign} {name}" for _, sign, name in keys)) > room:
            keys.pop()
        legend.setTextFormat(Qt.TextFormat.RichText)
        legend.setText("&nbsp; ".join(f'<font color="{color}">{sign}</font> {name}' for color, sign, name in keys))

    def _content(self, run: RunModel) -> object:
        sizes = [len(run.series.get(metric, ())) for metric in self.topic.metrics]
        return id(run.series), sizes, self._large and (len(run.marks), id(run.checkpoints), run.status.state)

    def _plot(self, run: RunModel, view: View) -> list[Shape]:
        layers = (layer for layer in self._layers if layer.metric in run.series)
        return [shape for layer in layers for shape in layer.shapes(run.series, view, self._colors)]

    def _why_no_points(self, run: RunModel) -> str:
        return "No episode ended" if run.status.state.is_over else "Waiting for the first episode to end"

    def _annotate(self, run: RunModel, view: View) -> list[Shape]:
        if not self._large:
            newest = run.series.get(self.topic.metric)
            self._summary.setText(format_value(newest.values[-1]) if newest else "")
            return []
        self._show_legend()
        colors = self._colors
        y_range = np.array(self.canvas.box.viewRange()[1])
        style = Qt.PenStyle
        looks = {
            marks.TAKEOVER: (colors.user, style.SolidLine),
            marks.CHECKPOINT: (colors.checkpoint, style.DashLine),
            marks.CHANGE: (colors.muted, style.SolidLine),
            marks.RESUME: (colors.muted, style.DotLine),
        }
        shapes: list[Shape] = [
            Curve(
                np.full(2, _mark_x(mark, run, view), float),
                y_range,
                QColor(looks[mark.kind][0]),
                1,
                looks[mark.kind][1],
            )
            for mark in run.marks
            if mark.kind in looks
        ]
        pins = self._checkpoints_x(run, view) if self._has_pins else np.empty(0)
        return [*shapes, Dots(pins, np.full(len(pins), y_range[0]), QColor(colors.checkpoint), _PIN_PIXELS, PIN)]

    def _checkpoints_x(self, run: RunModel, view: View) -> Floats:
        steps = np.array([each.step for each in run.checkpoints], float)
        clock = max(run.series.values(), key=len, default=None)
        return np.interp(steps, clock.steps, clock.seconds) if view.by_time and clock else steps

    def _checkpoint_at(self, point: QPointF | None) -> CheckpointInfo | None:
        """Its pin on the x axis, or anywhere on the curve above it."""
        run = self._subject
        view = self.view
        if not (self._large and point and run and view and self._has_pins):
            return None
        distances = abs(self._checkpoints_x(run, view) - point.x()) / self.canvas.box.viewPixelSize()[0]
        return run.checkpoints[distances.argmin()] if distances.min(initial=np.inf) < _SNAP_PIXELS else None

    def _click(self, position: QPoint) -> None:
        self._clicked = self._checkpoint_at(self._point_at(position))
        self._single_click.start(QGuiApplication.styleHints().mouseDoubleClickInterval())

    def _confirm_click(self) -> None:
        if self._subject and self._clicked in self._subject.checkpoints:
            self.checkpoint_clicked.emit(self._clicked)

    def _describe(self, point: QPointF | None) -> tuple[float, list[str]] | None:
        run = self._subject
        view = self.view
        checkpoint = self._checkpoint_at(point)
        self.canvas.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if checkpoint else Qt.CursorShape.ArrowCursor
        )
        if not (point and run and view and (found := self._nearest(run, view, point))):
            return None
        layer, index = found
        series = run.series[layer.metric]
        when = f"Step {series.steps[index]:,.0f} · {format_duration(series.seconds[index])}"
        lines = [when, layer.describe(run.series, view, index), *self._marks_near(run, view, point.x())]
        lines += [f"Click to watch the checkpoint at {checkpoint.step:,}"] if checkpoint else []
        return series.x(view)[index], lines

    def _marks_near(self, run: RunModel, view: View, x: float) -> list[str]:
        reach = _SNAP_PIXELS * self.canvas.box.viewPixelSize()[0]
        near = (each for each in run.marks if self._large and abs(_mark_x(each, run, view) - x) < reach)
        told = (each for each in near if each.kind in _MARK_VERBS)
        return [f"{_MARK_VERBS[each.kind]} at {each.step:,}{each.text and ': '}{each.text}" for each in told]

    def _nearest(self, run: RunModel, view: View, point: QPointF) -> tuple[Layer, int] | None:
        """The closest in x; but a marker right under the mouse beats the dense curve behind it."""
        pixel_width, pixel_height = self.canvas.box.viewPixelSize()
        candidates = []
        for layer in self._layers:
            if series := run.series.get(layer.metric):
                x = series.x(view)
                after = min(int(np.searchsorted(x, point.x())), len(x) - 1)
                index = min(max(after - 1, 0), after, key=lambda each: abs(x[each] - point.x()))
                across = abs(x[index] - point.x()) / pixel_width
                up = abs(view.y(series.values[index : index + 1])[0] - point.y()) / pixel_height
                is_marker = not isinstance(layer, Line)
                hit = is_marker and across < _SNAP_PIXELS and up < _SNAP_PIXELS
                candidates.append(((not hit, is_marker, across), layer, index))
        return min(candidates, key=lambda each: each[0])[1:] if candidates else None


def _layers_of(topic: MetricInfo, boldness: float, *, large: bool) -> list[Layer]:
    name = "Episode" if topic.takeover else "Training" if topic.evaluation else "Value"
    layers: list[Layer] = [Line(topic.metric, name, smoothed=topic.noisy, width=boldness * (2.2 if large else 1.5))]
    layers += [Extreme(metric, name) for metric, name in zip(topic.extremes, ("Lowest", "Highest"), strict=False)]
    if topic.evaluation:
        layers.insert(0, Evaluations(topic.evaluation, topic.spread))
    if topic.takeover:
        layers.append(UserEpisodes(topic.takeover, size=round(boldness**0.7 * (13 if large else 9))))
    return layers


def _mark_x(mark: marks.Mark, run: RunModel, view: View) -> float:
    return mark.wall_time - run.series.start_time if view.by_time else mark.step
