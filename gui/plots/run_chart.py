"""A chart of one run: the layers of its topic, and on the reward's, its marks and checkpoints."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, Qt, Signal

from ...core.display import format_duration, format_value
from ...core.runs import marks
from ...core.runs.checkpoints import CheckpointInfo
from ..run_model import RunModel
from ..theme import Colors
from .chart import Chart
from .glossary import REWARD, Topic
from .layers import Drawn, Evaluations, Extreme, Layer, Line, PersonEpisodes
from .series import Floats
from .view import View

_SNAP_PIXELS = 8
_PIN_PIXELS = 11
_MARK_VERBS = {marks.CHANGE: "Changed", marks.RESUME: "Resumed", marks.CHECKPOINT: "Checkpoint"}


class RunChart(Chart[RunModel]):
    checkpoint_clicked = Signal(CheckpointInfo)

    def __init__(self, topic: Topic, colors: Colors, *, boldness: float = 1) -> None:
        super().__init__(topic)
        self._large = topic is REWARD
        self._layers = _layers_of(topic, boldness, large=self._large)
        dashed = {
            marks.TAKEOVER: Qt.PenStyle.SolidLine,
            marks.CHECKPOINT: Qt.PenStyle.DashLine,
            marks.CHANGE: Qt.PenStyle.SolidLine,
            marks.RESUME: Qt.PenStyle.DotLine,
        }
        self._marks = {kind: (pg.PlotCurveItem(), style) for kind, style in dashed.items()}
        self._pins = pg.ScatterPlotItem(symbol="t1", size=_PIN_PIXELS, pen=None)
        self._pins.setVisible(boldness == 1)
        for item in (
            *(line for line, _ in self._marks.values() if self._large),
            *(item for each in self._layers for item in each.items),
            *([self._pins] if self._large else []),
        ):
            self.canvas.box.addItem(item, ignoreBounds=True)
        self.canvas.clicked.connect(self._click)
        self.set_colors(colors)

    def set_colors(self, colors: Colors) -> None:
        super().set_colors(colors)
        for layer in self._layers:
            layer.set_colors(colors)
        for (line, style), color in zip(
            self._marks.values(), (colors.person, colors.checkpoint, colors.muted, colors.muted), strict=True
        ):
            line.setPen(pg.mkPen(color, style=style))
        self._pins.setBrush(colors.checkpoint)
        if self._large:
            keys = (
                (colors.accent, "━", "training"),
                (colors.evaluation, "●", "evaluation"),
                (colors.person, "◆", "you"),
                (colors.checkpoint, "▲", "checkpoint"),
                (colors.muted, "│", "change"),
            )
            self._summary.setTextFormat(Qt.TextFormat.RichText)
            self._summary.setText("&nbsp; ".join(f'<font color="{c}">{sign}</font> {name}' for c, sign, name in keys))

    def _content(self, run: RunModel) -> object:
        sizes = [len(run.series.get(metric, ())) for metric in self.topic.metrics]
        return id(run.series), sizes, self._large and (len(run.marks), id(run.checkpoints), run.status.state)

    def _plot(self, run: RunModel, view: View) -> Drawn:
        return [each for layer in self._layers for each in layer.draw(run.series, view)]

    def _why_no_points(self, run: RunModel) -> str:
        return "No episode ended" if run.status.state.is_over else "Waiting for the first episode to end"

    def _annotate(self, run: RunModel, view: View) -> None:
        if self._large:
            self._draw_marks(run, view)
        else:
            newest = run.series.get(self.topic.metric)
            self._summary.setText(format_value(newest.values[-1]) if newest else "")

    def _draw_marks(self, run: RunModel, view: View) -> None:
        for kind, (line, _) in self._marks.items():
            chosen = [mark for mark in run.marks if mark.kind == kind]
            x = [_mark_x(mark, run, view) for mark in chosen]
            line.setData(np.repeat(x, 2), np.tile(self.canvas.box.viewRange()[1], len(x)), connect="pairs")
        pins, floor = self._checkpoints_x(run, view), self.canvas.box.viewRange()[1][0]
        self._pins.setData(pins, np.full(len(pins), floor + self.canvas.box.viewPixelSize()[1] * _PIN_PIXELS / 2))

    def _checkpoints_x(self, run: RunModel, view: View) -> Floats:
        steps, clock = (
            np.array([each.step for each in run.checkpoints], float),
            max(run.series.values(), key=len, default=None),
        )
        return np.interp(steps, clock.steps, clock.seconds) if view.by_time and clock else steps

    def _checkpoint_at(self, point: QPointF | None) -> CheckpointInfo | None:
        """Its pin on the x axis, or anywhere on the curve above it."""
        run, view = self._subject, self.view
        if not (self._large and point and run and view and self._pins.isVisible()):
            return None
        distances = abs(self._checkpoints_x(run, view) - point.x()) / self.canvas.box.viewPixelSize()[0]
        return run.checkpoints[distances.argmin()] if distances.min(initial=np.inf) < _SNAP_PIXELS else None

    def _click(self, position: QPoint) -> None:
        if checkpoint := self._checkpoint_at(self._point_at(position)):
            self.checkpoint_clicked.emit(checkpoint)

    def _describe(self, point: QPointF | None) -> tuple[float, list[str]] | None:
        run, view, checkpoint = self._subject, self.view, self._checkpoint_at(point)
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


def _layers_of(topic: Topic, boldness: float, *, large: bool) -> list[Layer]:
    name = "Episode" if topic.takeover else "Training" if topic.evaluation else "Value"
    layers: list[Layer] = [Line(topic.metric, name, smoothed=topic.noisy, width=boldness * (2.2 if large else 1.5))]
    layers += [Extreme(metric, name) for metric, name in zip(topic.extremes, ("Lowest", "Highest"), strict=False)]
    if topic.evaluation:
        layers.insert(0, Evaluations(topic.evaluation, topic.spread))
    if topic.takeover:
        layers.append(PersonEpisodes(topic.takeover, size=round(boldness**0.7 * (13 if large else 9))))
    return layers


def _mark_x(mark: marks.Mark, run: RunModel, view: View) -> float:
    return mark.wall_time - run.series.start_time if view.by_time else mark.step
