"""What every chart has: a title, a canvas whose y axis fits what is in view, and a read-out under the mouse."""

from abc import abstractmethod
from dataclasses import replace
from typing import Generic, TypeVar

import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QSize, Qt
from PySide6.QtWidgets import QToolButton

from ..curves.metric_info import REWARD, MetricInfo
from ..curves.series import View
from ..theme import Colors
from ..widgets import Card, ElidedLabel, column, label, row, set_role, tooltip
from .axes import round_range
from .canvas import Canvas
from .shapes import Shape, back_to_front, y_extent

Subject = TypeVar("Subject")


class Chart(Card, Generic[Subject]):
    def __init__(self, topic: MetricInfo, colors: Colors) -> None:
        super().__init__()
        self.topic = topic
        self._colors = colors
        self._subject: Subject | None = None
        self.view: View | None = None
        self._drawn: object = None
        self._y_by_hand = False
        self.canvas = Canvas()
        self.canvas.setAccessibleName(f"{topic.title} chart")
        self._cursor = pg.InfiniteLine(angle=90)
        self._cursor.setZValue(1)
        self._cursor.hide()
        self.canvas.box.addItem(self._cursor, ignoreBounds=True)

        title = ElidedLabel(topic.title, "strong", smallest=0.75)
        title.setToolTip(
            tooltip(", ".join(topic.metrics), topic.meaning, topic.healthy and f"Healthy: {topic.healthy}")
        )
        self._summary = label(role="muted")
        if topic is REWARD:  # where there is no room, the legend gives way
            title.setMinimumWidth(title.fontMetrics().horizontalAdvance(topic.title) + 12)
            self._summary.setMinimumWidth(1)
        self.heading = title, self._summary
        self.log_button = _tiny_button("log", "Logarithmic scale", topic)
        self.log_button.setCheckable(True)
        self.menu_button = _tiny_button("⋮", "Enlarge, pin, hide or save", topic)
        self.readout = label(role="readout")
        self._empty_note = label(role="muted", wrap=True)
        self._empty_note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for overlay in (self.readout, self._empty_note):
            overlay.setParent(self)
            overlay.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            overlay.hide()
        header = row(title, self._summary, row(self.log_button, self.menu_button, spacing=0), spacing=4)
        header.setStretch(0, 1)
        header.setContentsMargins(2, 0, 0, 0)
        self.setLayout(column(header, self.canvas, margin=7, spacing=0))

        self.canvas.hovered.connect(self._read_out)
        self.canvas.y_moved.connect(self._keep_y)
        self.log_button.toggled.connect(self._rescale)

    def set_colors(self, colors: Colors) -> None:
        self._colors = colors
        self.canvas.set_colors(colors)
        self._cursor.setPen(pg.mkPen(colors.disabled))
        self._drawn = None

    def set_small(self, is_small: bool) -> None:
        """A small chart has no room for a bold title, and room for its log button only while that is on."""
        self.canvas.is_small = is_small
        set_role(self.heading[0], "" if is_small else "strong")
        self.log_button.setVisible(self.log_button.isChecked() or not is_small)

    def let_y_fit(self) -> None:
        self._y_by_hand = False
        self._drawn = None

    def _rescale(self) -> None:
        self.let_y_fit()
        self.set_small(self.canvas.is_small)
        if self._subject and self.view and self.isVisible():
            self.draw(self._subject, self.view)

    def draw(self, subject: Subject, view: View) -> None:
        """Does nothing unless something has changed."""
        view = replace(view, log=self.log_button.isChecked(), pixels=max(self.canvas.width(), 1))
        content = subject, view, self.height(), self._content(subject)
        if content == self._drawn:
            return
        self._subject = subject
        self.view = view
        self._drawn = content
        self.canvas.x_axis.set_scale("time" if view.by_time else "linear")
        self.canvas.y_axis.set_scale("log" if view.log else "linear")
        shapes = back_to_front(self._plot(subject, view))
        extent = y_extent(shapes, view.x_range)
        box = self.canvas.box
        y_range = tuple(box.viewRange()[1]) if self._y_by_hand else round_range(*(extent or (0.0, 1.0)))
        if box.viewRange() != [list(view.x_range), list(y_range)]:
            box.setRange(xRange=view.x_range, yRange=y_range, padding=0)
        self._empty_note.setVisible(extent is None)
        if extent is None:
            unfit = "No values above 0" if view.log else "No finite values"
            self._empty_note.setText(unfit if any(len(each.x) for each in shapes) else self._why_no_points(subject))
            beside_the_axis = self.canvas.geometry().adjusted(int(self.canvas.y_axis.width()), 0, 0, 0)
            self._empty_note.setGeometry(beside_the_axis)
            self._empty_note.raise_()
        self.canvas.show_shapes([*shapes, *self._annotate(subject, view)])

    @abstractmethod
    def _content(self, subject: Subject) -> object:
        """Cheap, and different whenever the chart would be."""

    @abstractmethod
    def _plot(self, subject: Subject, view: View) -> list[Shape]:
        """What the y axis should make room for."""

    @abstractmethod
    def _why_no_points(self, subject: Subject) -> str: ...

    @abstractmethod
    def _annotate(self, subject: Subject, view: View) -> list[Shape]:
        """What goes on top, once the axes are set."""

    @abstractmethod
    def _describe(self, point: QPointF | None) -> tuple[float, list[str]] | None:
        """The x of what is nearest to the mouse, and lines about it. `point` is None once the mouse has left."""

    def _point_at(self, position: QPoint) -> QPointF:
        point: QPointF = self.canvas.box.mapSceneToView(self.canvas.mapToScene(position))
        return point

    def _keep_y(self) -> None:
        self._y_by_hand = True
        self._drawn = None

    def _read_out(self, position: QPoint | None) -> None:
        found = self._describe(None if position is None else self._point_at(position))
        self.readout.setVisible(found is not None)
        self._cursor.setVisible(found is not None)
        if found is None or position is None:
            return
        self._cursor.setValue(found[0])
        self.readout.setText("\n".join(found[1]))
        self.readout.adjustSize()
        mouse = self.canvas.mapToParent(position)
        size = self.readout.size()
        left = mouse.x() + 14 if mouse.x() + 18 + size.width() < self.width() else mouse.x() - 14 - size.width()
        self.readout.move(max(left, 2), max(min(mouse.y() + 10, self.height() - size.height() - 2), 2))
        self.readout.raise_()


class _TinyButton(QToolButton):
    def sizeHint(self) -> QSize:
        """Without the two spaces that Qt puts around the text."""
        return super().sizeHint() - QSize(2 * self.fontMetrics().horizontalAdvance(" "), 0)


def _tiny_button(text: str, purpose: str, topic: MetricInfo) -> QToolButton:
    button = _TinyButton()
    button.setText(text)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setProperty("role", "tiny")
    button.setToolTip(purpose)
    button.setAccessibleName(f"{purpose}: {topic.title}")
    return button
