"""One chart: a title, the newest value, the layers of its topic, and a read-out under the mouse."""

from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, Qt, Signal
from PySide6.QtWidgets import QToolButton

from ...core.display import format_duration, format_value
from ...core.runs import marks
from ...core.runs.checkpoints import CheckpointInfo
from ..run_model import RunModel
from ..theme import Colors
from ..widgets import Card, ElidedLabel, column, label, row, tooltip
from .axes import round_range
from .canvas import Canvas
from .glossary import REWARD, Topic
from .layers import Drawn, Evaluations, Extreme, Layer, Line, PersonEpisodes
from .series import Floats
from .view import View

_SNAP_PIXELS = 8
_PIN_PIXELS = 11
_MARK_VERBS = {marks.CHANGE: "Changed", marks.RESUME: "Resumed", marks.CHECKPOINT: "Checkpoint"}


class Chart(Card):
    checkpoint_clicked = Signal(CheckpointInfo)

    def __init__(self, topic: Topic, colors: Colors, *, boldness: float = 1) -> None:
        super().__init__()
        self.topic = topic
        self._large = topic is REWARD
        self._run: RunModel | None = None
        self._view: View | None = None
        self._drawn: object = None
        self._y_by_hand = False
        self.canvas = Canvas(wheel_needs_ctrl=not self._large)
        self.canvas.setAccessibleName(f"{topic.title} chart")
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
        self._cursor = pg.InfiniteLine(angle=90)
        for item in (
            *(line for line, _ in self._marks.values()),
            *(i for each in self._layers for i in each.items),
            self._pins,
            self._cursor,
        ):
            self.canvas.box.addItem(item, ignoreBounds=True)

        title = ElidedLabel(topic.title, "strong")
        title.setToolTip(
            tooltip(", ".join(topic.metrics), topic.meaning, topic.healthy and f"Healthy: {topic.healthy}")
        )
        self._summary = label(role="muted")
        if self._large:  # where there is no room, the legend gives way
            title.setMinimumWidth(title.fontMetrics().horizontalAdvance(topic.title) + 12)
            self._summary.setMinimumWidth(1)
        self.heading = title, self._summary
        self.log_button = QToolButton()
        self.log_button.setText("log")
        self.log_button.setCheckable(True)
        self.log_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.log_button.setProperty("role", "tiny")
        self.log_button.setToolTip("Logarithmic scale")
        self.log_button.setAccessibleName(f"Logarithmic scale for {topic.title}")
        self.readout = label(role="readout")
        self._empty_note = label(role="muted")
        for overlay in (self.readout, self._empty_note):
            overlay.setParent(self)
            overlay.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        header = row(title, self._summary, self.log_button, spacing=6)
        header.setStretch(0, 1)
        header.setContentsMargins(4, 0, 0, 0)
        self.setLayout(column(header, self.canvas, margin=7, spacing=0))

        self.canvas.hovered.connect(self._read_out)
        self.canvas.clicked.connect(self._click)
        self.canvas.y_moved.connect(self._keep_y)
        self.log_button.toggled.connect(self.fit_y)
        self._read_out(None)
        self.set_colors(colors)

    def set_colors(self, colors: Colors) -> None:
        self.canvas.set_colors(colors)
        for layer in self._layers:
            layer.set_colors(colors)
        for (line, style), color in zip(
            self._marks.values(), (colors.person, colors.checkpoint, colors.muted, colors.muted), strict=True
        ):
            line.setPen(pg.mkPen(color, style=style))
        self._pins.setBrush(colors.checkpoint)
        self._cursor.setPen(pg.mkPen(colors.disabled))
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
        self._drawn = None

    def fit_y(self) -> None:
        self._y_by_hand, self._drawn = False, None
        if self._run and self._view:
            self.draw(self._run, self._view)

    def draw(self, run: RunModel, view: View) -> None:
        """Does nothing unless something has changed."""
        view = replace(view, log=self.log_button.isChecked(), pixels=max(self.canvas.width(), 1))
        sizes = [len(run.series.get(metric, ())) for metric in self.topic.metrics]
        content = id(run.series), run, view, sizes, len(run.marks), id(run.checkpoints), self.height(), run.status.state
        if content == self._drawn:
            return
        self._run, self._view, self._drawn = run, view, content
        self.canvas.x_axis.set_scale("time" if view.by_time else "linear")
        self.canvas.y_axis.set_scale("log" if view.log else "linear")
        extent = _y_extent([each for layer in self._layers for each in layer.draw(run.series, view)], view)
        y_range = None if self._y_by_hand else round_range(*(extent or (0.0, 1.0)))
        self.canvas.box.setRange(xRange=view.x_range, yRange=y_range, padding=0)
        self._explain_emptiness(run, view, has_points=any(sizes), has_drawn=extent is not None)
        if self._large:
            self._draw_marks(run, view)
        else:
            newest = run.series.get(self.topic.metric)
            self._summary.setText(format_value(newest.values[-1]) if newest else "")

    def _keep_y(self) -> None:
        self._y_by_hand, self._drawn = True, None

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

    def _checkpoint_at(self, position: QPoint | None) -> CheckpointInfo | None:
        """Its pin on the x axis, or anywhere on the curve above it."""
        if not (self._large and position and self._run and self._view and self._pins.isVisible()):
            return None
        x = self.canvas.box.mapSceneToView(self.canvas.mapToScene(position)).x()
        distances = abs(self._checkpoints_x(self._run, self._view) - x) / self.canvas.box.viewPixelSize()[0]
        return self._run.checkpoints[distances.argmin()] if distances.min(initial=np.inf) < _SNAP_PIXELS else None

    def _click(self, position: QPoint) -> None:
        if checkpoint := self._checkpoint_at(position):
            self.checkpoint_clicked.emit(checkpoint)

    def _explain_emptiness(self, run: RunModel, view: View, *, has_points: bool, has_drawn: bool) -> None:
        self._empty_note.setVisible(not has_drawn)
        if has_drawn:
            return
        if has_points:
            text = "No values above 0" if view.log else "No finite values"
        else:
            text = "No episode ended" if run.status.state.is_over else "Waiting for the first episode to end"
        self._empty_note.setText(text)
        self._empty_note.adjustSize()
        self._empty_note.move(self.rect().center() - self._empty_note.rect().center() + QPoint(16, 0))
        self._empty_note.raise_()

    def _read_out(self, position: QPoint | None) -> None:
        found = self._nearest(self.canvas.box.mapSceneToView(self.canvas.mapToScene(position))) if position else None
        checkpoint = self._checkpoint_at(position)
        self.canvas.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if checkpoint else Qt.CursorShape.ArrowCursor
        )
        self.readout.setVisible(found is not None)
        self._cursor.setVisible(found is not None)
        if not (found and position and self._run and self._view):
            return
        layer, index = found
        series = self._run.series[layer.metric]
        when = f"Step {series.steps[index]:,.0f} · {format_duration(series.seconds[index])}"
        lines = [when, layer.describe(self._run.series, self._view, index), *self._marks_near(position)]
        lines += [f"Click to watch the checkpoint at {checkpoint.step:,}"] if checkpoint else []
        self.readout.setText("\n".join(lines))
        self.readout.adjustSize()
        self._cursor.setValue(self._view.x(series)[index])
        mouse, size = self.canvas.mapToParent(position), self.readout.size()
        left = mouse.x() + 14 if mouse.x() + 18 + size.width() < self.width() else mouse.x() - 14 - size.width()
        self.readout.move(max(left, 2), max(min(mouse.y() + 10, self.height() - size.height() - 2), 2))
        self.readout.raise_()

    def _marks_near(self, position: QPoint) -> list[str]:
        if not (self._large and self._run and self._view):
            return []
        x = self.canvas.box.mapSceneToView(self.canvas.mapToScene(position)).x()
        reach = _SNAP_PIXELS * self.canvas.box.viewPixelSize()[0]
        near = (each for each in self._run.marks if abs(_mark_x(each, self._run, self._view) - x) < reach)
        told = (each for each in near if each.kind in _MARK_VERBS)
        return [f"{_MARK_VERBS[each.kind]} at {each.step:,}{each.text and ': '}{each.text}" for each in told]

    def _nearest(self, point: QPointF) -> tuple[Layer, int] | None:
        """The closest in x; but a marker right under the mouse beats the dense curve behind it."""
        if not (self._run and self._view):
            return None
        pixel_width, pixel_height = self.canvas.box.viewPixelSize()
        candidates = []
        for layer in self._layers:
            if series := self._run.series.get(layer.metric):
                x = self._view.x(series)
                after = min(int(np.searchsorted(x, point.x())), len(x) - 1)
                index = min(max(after - 1, 0), after, key=lambda each: abs(x[each] - point.x()))
                across = abs(x[index] - point.x()) / pixel_width
                up = abs(self._view.y(series.values[index : index + 1])[0] - point.y()) / pixel_height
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
    return mark.wall_time - run.start_time if view.by_time else mark.step


def _y_extent(drawn: Drawn, view: View) -> tuple[float, float] | None:
    """Of the points in view; failing that, of the two that the line through the view joins."""
    x, y = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    finite = np.isfinite(y)
    in_view = finite & (x >= view.x_range[0]) & (x <= view.x_range[1])
    chosen = y[in_view if in_view.sum() > 1 else finite]
    return (float(chosen.min()), float(chosen.max())) if len(chosen) else None
