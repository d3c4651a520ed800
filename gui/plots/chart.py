"""Define the base class of all charts."""

import html
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QSize, Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QToolButton

from ...core.util.ticks import round_range
from ..curves.metric_info import REWARD, MetricInfo
from ..curves.series import View
from ..theme import Colors
from ..widgets import Card, ElidedLabel, column, label, row, set_role, tooltip
from .canvas import Canvas
from .paint_primitives import Shape, back_to_front, y_extent

Subject = TypeVar("Subject")


def legend_html(entries: Sequence[tuple[str, str, str]]) -> str:
    """Return rich text for a legend's entries, each of which has a colour, a sign and a text."""
    return "&nbsp; ".join(f'<font color="{color}">{sign}</font> {html.escape(text)}' for color, sign, text in entries)


class Chart(Card, Generic[Subject]):
    """Show a title, a canvas whose y axis fits the data in view, and a read-out under the mouse.

    The subject is what the chart draws: one run, or an overlay of several. Subclasses turn it into shapes.
    """

    def __init__(self, metric_info: MetricInfo, colors: Colors) -> None:
        super().__init__()
        self.metric_info = metric_info
        self._subject: Subject | None = None
        self.view: View | None = None
        self._drawn: object = None
        self._y_is_manual = False
        self.canvas = Canvas()
        self.canvas.setAccessibleName(f"{metric_info.title} chart")
        self._cursor = pg.InfiniteLine(angle=90)
        self._cursor.setZValue(1)
        self._cursor.hide()
        self.canvas.box.addItem(self._cursor, ignoreBounds=True)

        title = ElidedLabel(metric_info.title, "strong", smallest=0.75)
        title.elision = Qt.TextElideMode.ElideMiddle  # an environment's metrics often start alike
        title.setToolTip(
            tooltip(
                ", ".join(metric_info.metrics),
                metric_info.meaning,
                metric_info.healthy and f"Healthy: {metric_info.healthy}",
            )
        )
        self._summary = label(role="muted")
        if metric_info is REWARD or metric_info.terms:  # in a narrow chart, shrink the legend and keep the title
            title.setMinimumWidth(title.fontMetrics().horizontalAdvance(metric_info.title) + 12)
            self._summary.setMinimumWidth(1)
        self.heading = title, self._summary
        """The two labels above the canvas."""
        self.log_button = _tiny_button("Log y", "Logarithmic scale", metric_info)
        self.log_button.setProperty("role", "tiny-switch")
        self.log_button.setCheckable(True)
        self.menu_button = _tiny_button("⋮", "Enlarge, pin, hide or save", metric_info)
        self.readout = label(role="readout")
        self._empty_note = label(role="muted", wrap=True)
        self._empty_note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for overlay in (self.readout, self._empty_note):
            overlay.setParent(self)
            overlay.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            overlay.hide()
        header = row(title, self._summary, row(self.log_button, self.menu_button, spacing=0), spacing=4, grow=title)
        header.setContentsMargins(2, 0, 0, 0)
        self.setLayout(column(header, self.canvas, margin=7, spacing=0))

        self.canvas.hovered.connect(self._update_readout)
        self.canvas.hover_ended.connect(self._hide_readout)
        self.canvas.y_moved.connect(self._fix_y_range)
        self.log_button.toggled.connect(self._rescale)
        self.set_colors(colors)

    def set_colors(self, colors: Colors) -> None:
        self._colors = colors
        self.canvas.set_colors(colors)
        self._cursor.setPen(pg.mkPen(colors.disabled))
        self._drawn = None

    def set_small(self, is_small: bool) -> None:
        """Switch between the small and the large style.

        To save space, a small chart has no bold title, and shows its log button only while that is on.
        """
        self.canvas.is_small = is_small
        set_role(self.heading[0], "" if is_small else "strong")
        self.log_button.setVisible(self.log_button.isChecked() or not is_small)

    def auto_range_y(self) -> None:
        """Discard the user's y range, so that the next draw fits the y axis to the data."""
        self._y_is_manual = False
        self._drawn = None

    def hideEvent(self, event: QHideEvent) -> None:
        self._hide_readout()  # a hidden canvas is not told when the mouse leaves

    def _rescale(self) -> None:
        self.auto_range_y()
        self.set_small(self.canvas.is_small)
        self._redraw()

    def _redraw(self) -> None:
        if self._subject and self.view and self.isVisible():
            self.draw(self._subject, self.view)

    def draw(self, subject: Subject, view: View) -> None:
        """Draw the subject in the given view, unless nothing has changed since the last draw."""
        view = replace(view, log=self.log_button.isChecked(), pixels=max(self.canvas.width(), 1))
        content = subject, view, self.height(), self._cache_key(subject)
        if content == self._drawn:
            return
        self._subject = subject
        self.view = view
        self._drawn = content
        x_scale, y_scale = view.axis_scales
        self.canvas.x_axis.set_scale(x_scale)
        self.canvas.y_axis.set_scale(y_scale)
        shapes = back_to_front(self._plot(subject, view))
        extent = y_extent(shapes, view.x_range)
        box = self.canvas.box
        y_range = tuple(box.viewRange()[1]) if self._y_is_manual else round_range(*(extent or (0.0, 1.0)))
        if box.viewRange() != [list(view.x_range), list(y_range)]:
            box.setRange(xRange=view.x_range, yRange=y_range, padding=0)
        self._empty_note.setVisible(extent is None)
        if extent is None:
            reason = "No values above 0" if view.log else "No finite values"
            self._empty_note.setText(reason if any(len(each.x) for each in shapes) else self._why_no_points(subject))
            beside_the_axis = self.canvas.geometry().adjusted(int(self.canvas.y_axis.width()), 0, 0, 0)
            self._empty_note.setGeometry(beside_the_axis)
            self._empty_note.raise_()
        self.canvas.show_shapes([*shapes, *self._annotate(subject, view)])

    @abstractmethod
    def _cache_key(self, subject: Subject) -> object:
        """Return a value that is cheap to compute, and that changes whenever the chart's content does."""

    @abstractmethod
    def _plot(self, subject: Subject, view: View) -> list[Shape]:
        """Return the data's shapes, to which the y axis is fitted."""

    @abstractmethod
    def _why_no_points(self, subject: Subject) -> str: ...

    @abstractmethod
    def _annotate(self, subject: Subject, view: View) -> list[Shape]:
        """Return the shapes that go on top of the data, once the axis ranges are set."""

    @abstractmethod
    def _describe(self, point: QPointF) -> tuple[float, list[str]] | None:
        """Return the x of the data nearest to the mouse and the read-out's lines, or None for no read-out."""

    def _show_legend(self, entries: Sequence[tuple[str, str, str]], *, counts_the_rest: bool = False) -> None:
        """Show as many entries as fit beside the title. Each has a colour, a sign and a text."""
        title, legend = self.heading
        advance = legend.fontMetrics().horizontalAdvance
        free_width = self.width() - title.minimumWidth() - self.log_button.sizeHint().width() - 48
        free_width -= advance("  +9") if counts_the_rest else 0
        shown = list(entries)
        while shown and advance("  ".join(f"{sign} {text}" for _, sign, text in shown)) > free_width:
            shown.pop()
        rest = f"&nbsp; +{len(entries) - len(shown)}" if counts_the_rest and len(shown) < len(entries) else ""
        legend.setTextFormat(Qt.TextFormat.RichText)
        legend.setText(legend_html(shown) + rest)

    def _point_at(self, position: QPoint) -> QPointF:
        point: QPointF = self.canvas.box.mapSceneToView(self.canvas.mapToScene(position))
        return point

    def _fix_y_range(self) -> None:
        self._y_is_manual = True
        self._drawn = None

    def _hide_readout(self) -> None:
        self.readout.hide()
        self._cursor.hide()

    def _update_readout(self, position: QPoint) -> None:
        found = self._describe(self._point_at(position))
        if found is None:
            self._hide_readout()
            return
        self.readout.show()
        self._cursor.show()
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
        """Return the size without the two spaces that `QToolButton.sizeHint` puts around the text."""
        return super().sizeHint() - QSize(2 * self.fontMetrics().horizontalAdvance(" "), 0)


def _tiny_button(text: str, purpose: str, metric_info: MetricInfo) -> QToolButton:
    button = _TinyButton()
    button.setText(text)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setProperty("role", "tiny")
    button.setToolTip(purpose)
    button.setAccessibleName(f"{purpose}: {metric_info.title}")
    return button
