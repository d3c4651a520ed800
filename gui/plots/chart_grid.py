"""Lay out one large chart above a scrolling grid of small ones, and schedule their redraws."""

import itertools
from abc import abstractmethod
from collections.abc import Collection
from functools import partial
from typing import Generic

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QPushButton, QSlider, QWidget

from ...core.util.formatting import counted
from ...core.util.ticks import round_step, short_number
from ..curves.metric_info import REWARD, MetricInfo
from ..curves.series import View
from ..theme import Colors, Theme
from ..widgets import GAP, STRETCH, ElidedLabel, SearchBox, column, label, row, scrolling, splitter
from .chart import Chart, Subject
from .layout_prefs import LayoutPrefs

_CELL_CHARACTERS = 27
_CELL_LINES = 8

_REDRAW_MS = 125
_MOUSE_REST_MS = 60
_TICKS_PER_SMALL_REDRAW = 6
_SMOOTHING_SHARES = (0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_DEFAULT_SMOOTHING = 0.05
_STEP_COUNTER = "time/total_timesteps"


class Cells(QWidget):
    """Arrange widgets in a grid of equal cells.

    Unlike a `QGridLayout`, it knows where each cell is before there is a widget for it.
    """

    def __init__(self, *, has_one_column: bool = False) -> None:
        super().__init__()
        self._has_one_column = has_one_column
        self._count = 0
        self._widgets: dict[int, QWidget] = {}

    def clear(self, count: int) -> None:
        """Hide all the widgets, and make `count` empty cells."""
        for widget in self._widgets.values():
            widget.hide()
        self._count = count
        self._widgets = {}
        self._lay_out()

    def place(self, index: int, widget: QWidget) -> bool:
        """Put a widget in a cell, and return False if it was there already."""
        if self._widgets.get(index) is widget:
            return False
        self._widgets[index] = widget
        widget.setParent(self)
        self._move(index, widget)
        widget.show()
        return True

    def in_view(self) -> range:
        """Return the indices of the cells that are scrolled into view."""
        seen = self.visibleRegion().boundingRect()
        columns = self._columns()
        pitch = self._row_pitch()
        last = 0 if seen.isEmpty() else min((seen.bottom() // pitch + 1) * columns, self._count)
        return range(seen.top() // pitch * columns, last)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def _columns(self) -> int:
        if self._has_one_column:
            return 1
        return max((self.width() + 2 * GAP) // (self.fontMetrics().averageCharWidth() * _CELL_CHARACTERS), 1)

    def _row_pitch(self) -> int:
        return self.fontMetrics().height() * _CELL_LINES + GAP

    def _lay_out(self) -> None:
        self.setFixedHeight(max(-(-self._count // self._columns()) * self._row_pitch() - GAP, 0))
        for index, widget in self._widgets.items():
            self._move(index, widget)

    def _move(self, index: int, widget: QWidget) -> None:
        (line, place) = divmod(index, self._columns())
        width = (self.width() + GAP) // self._columns()
        widget.setGeometry(place * width, line * self._row_pitch(), width - GAP, self._row_pitch() - GAP)


class ChartGrid(QWidget, Generic[Subject]):
    """Show one large chart and a grid of small ones, which share their x range and smoothing.

    Painting takes the GIL from training, so only charts that are in view and have changed are redrawn. Making a chart
    is slow, so each is made when it first scrolls into view, and kept from run to run.
    """

    save_wanted = Signal(object)
    """Emitted with the chart to save."""
    split_key: str
    """The key under which `window.ini` keeps the splitter's position."""

    def __init__(self, theme: Theme, layout_prefs: LayoutPrefs) -> None:
        super().__init__()
        self._theme = theme
        self._layout_prefs = layout_prefs
        self._subject: Subject | None = None
        self._metrics: set[str] = set()
        self._ticks = itertools.count()
        self.by_time = False
        self.log_scale = False
        self._zoom: tuple[float, float] | None = None
        self.charts: dict[MetricInfo, Chart[Subject]] = {}
        self.large_metric = REWARD
        self.small_metrics: list[MetricInfo] = []
        self.wide_metrics: list[MetricInfo] = []
        """The charts that take a whole row above the small ones, because they have a legend."""

        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setMaximum(len(_SMOOTHING_SHARES) - 1)
        self.smoothing.setPageStep(1)
        self.smoothing.setValue(_SMOOTHING_SHARES.index(_DEFAULT_SMOOTHING))
        self.smoothing.setFixedWidth(80)
        self.smoothing.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.smoothing.setAccessibleName("Smoothing")
        self._smoothing_text = ElidedLabel(role="muted")
        self.filter = SearchBox("Filter charts")
        self.filter.setFixedWidth(self.fontMetrics().horizontalAdvance("Filter charts") + 50)
        self.tools = row(
            label("Smoothing", "muted"),
            self.smoothing,
            self._smoothing_text,
            self.filter,
            spacing=6,
            grow=self._smoothing_text,
        )
        self.tools.setContentsMargins(4, 2, 0, 2)

        self._cells = Cells()
        self._wide_cells = Cells(has_one_column=True)
        self._upper = QWidget()
        self._lower = QWidget()
        content = QWidget()
        self.unhide_button = QPushButton()
        self._no_match = label("No chart matches.", "muted")
        content.setLayout(
            column(self._no_match, self._wide_cells, self._cells, row(self.unhide_button, STRETCH), STRETCH)
        )
        self._scroller = scrolling(content)
        self._lower.setLayout(column(self.tools, self._scroller, spacing=4))
        self._upper.setLayout(top := column())
        self._upper.setMinimumHeight(140)
        self._upper_layout = top
        self.setLayout(
            column(
                splitter(
                    Qt.Orientation.Vertical,
                    {self._upper: 53, self._lower: 47},
                    layout_prefs.preferences,
                    self.split_key,
                    4,
                )
            )
        )

        self._timer = QTimer(self, interval=_REDRAW_MS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self._catch_up_timer = QTimer(self, singleShot=True, interval=_MOUSE_REST_MS)
        self._catch_up_timer.timeout.connect(self.redraw)
        self.smoothing.valueChanged.connect(self.redraw)
        self.filter.textChanged.connect(self._rearrange)
        self.unhide_button.clicked.connect(layout_prefs.show_all)
        self._scroller.verticalScrollBar().valueChanged.connect(self.redraw)
        layout_prefs.changed.connect(self._rearrange)
        theme.changed.connect(self._recolor)

    @abstractmethod
    def _new_chart(self, metric_info: MetricInfo, colors: Colors) -> Chart[Subject]: ...

    @abstractmethod
    def _metrics_of(self, subject: Subject) -> Collection[str]: ...

    @abstractmethod
    def _metric_infos(self, metrics: set[str]) -> list[MetricInfo]: ...

    @abstractmethod
    def _span(self, subject: Subject, *, by_time: bool) -> float:
        """Return the length of the unzoomed x axis, in steps or in seconds."""

    @property
    def metric_infos(self) -> list[MetricInfo]:
        metrics = self._metrics if self.by_time else self._metrics - {_STEP_COUNTER}  # steps against steps say nothing
        return list(dict.fromkeys([REWARD, *self._metric_infos(metrics)]))

    def chart(self, metric_info: MetricInfo) -> Chart[Subject]:
        """Return the chart for a metric, creating it on first use."""
        if metric_info not in self.charts:
            chart = self.charts[metric_info] = self._new_chart(metric_info, self._theme.colors)
            chart.setParent(self._cells)
            chart.log_button.setChecked(self.log_scale)
            chart.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            chart.canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
            chart.customContextMenuRequested.connect(partial(self._show_menu, chart))
            chart.menu_button.clicked.connect(lambda: self._show_menu(chart, chart.menu_button.geometry().bottomLeft()))
            chart.canvas.x_moved.connect(partial(self._set_zoom, chart))
            chart.canvas.reset_wanted.connect(self.reset_zoom)
        return self.charts[metric_info]

    def show_subject(self, subject: Subject, *, keep_zoom: bool) -> None:
        """Show a run or an overlay.

        Pass `keep_zoom` when it is the same as before, or nearly so. The timer's next ticks then draw it.
        """
        is_first = self._subject is None
        self._subject = subject
        if (metrics := set(self._metrics_of(subject))) != self._metrics or is_first:
            self._metrics = metrics
            self._arrange()
        if not keep_zoom:
            self.reset_zoom()

    def view(self) -> View:
        """Return the x range and the smoothing that all the charts share."""
        assert self._subject is not None
        steps = self._span(self._subject, by_time=False)
        share = _SMOOTHING_SHARES[self.smoothing.value()]
        span = self._span(self._subject, by_time=True) if self.by_time else steps
        window = round_step(max(share * steps * 0.7, 1)) if share else 0
        return View(self._zoom or (0, span * 1.015), self.by_time, window)

    def set_by_time(self, by_time: bool) -> None:
        self.by_time = by_time
        self._arrange()
        self.reset_zoom()

    def set_log_scale(self, log_scale: bool) -> None:
        self.log_scale = log_scale
        for chart in self.charts.values():
            chart.log_button.setChecked(log_scale)

    def show_small_charts(self, shown: bool) -> None:
        self._lower.setVisible(shown)

    def change_smoothing(self, notches: int) -> None:
        self.smoothing.setValue(self.smoothing.value() + notches)

    def enlarge(self, metric_info: MetricInfo) -> None:
        self.large_metric = metric_info
        self._rearrange()

    def move_view(self, scale: float, shift: float) -> None:
        """Multiply the x range's width by `scale`, and pan it by `shift`, a fraction of that width."""
        low, high = self.view().x_range
        middle = (low + high) / 2 + shift * (high - low)
        half = min(max((high - low) * scale / 2, 1e-3), 1e16)
        self._zoom = middle - half, middle + half
        self.redraw()

    def reset_zoom(self) -> None:
        self._zoom = None
        for chart in self.charts.values():
            chart.auto_range_y()
        self.redraw()

    def redraw(self) -> None:
        self._draw(slice(None))

    def draw_large(self) -> None:
        self._draw(slice(0))

    def showEvent(self, event: QShowEvent) -> None:
        QTimer.singleShot(0, self, self.redraw)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._catch_up_timer.start()  # or charts that come into view leave gaps until their turn

    def _tick(self) -> None:
        # The small charts take turns, so that no single tick blocks the GUI thread for long.
        self._draw(slice(next(self._ticks) % _TICKS_PER_SMALL_REDRAW, None, _TICKS_PER_SMALL_REDRAW))

    def _draw(self, turn: slice) -> None:
        """Draw the large chart, and the slice `turn` of the small charts in view."""
        subject = self._subject
        if subject is None or not self.isVisible() or self.window().isMinimized():
            return
        if len(metrics := self._metrics_of(subject)) != len(self._metrics):
            self._metrics = set(metrics)
            self._arrange()
        view = self.view()
        self._smoothing_text.setText(f"{short_number(view.smoothing)} steps" if view.smoothing else "off")
        for chart in (self.chart(self.large_metric), *(self._place(*each) for each in self._in_view()[turn])):
            chart.draw(subject, view)

    def _in_view(self) -> list[tuple[MetricInfo, Cells, int]]:
        """Return the charts below the large one that are scrolled into view, each with its grid and its index there."""
        grids = (self.wide_metrics, self._wide_cells), (self.small_metrics, self._cells)
        return [(metric_infos[index], cells, index) for metric_infos, cells in grids for index in cells.in_view()]

    def _place(self, metric_info: MetricInfo, cells: Cells, index: int) -> Chart[Subject]:
        chart = self.chart(metric_info)
        if cells.place(index, chart):
            chart.set_small(True)
            chart.heading[0].setText(
                ("★ " if metric_info.metric in self._layout_prefs.pinned else "") + metric_info.title
            )
        return chart

    def _rearrange(self) -> None:
        self._arrange()
        self.redraw()

    def _arrange(self) -> None:
        available = self.metric_infos
        self.large_metric = next((each for each in available if each.metric == self.large_metric.metric), REWARD)
        others = [each for each in available if each != self.large_metric]
        shown = self._layout_prefs.arranged(others, self.filter.text())
        self.wide_metrics = [each for each in shown if each.terms]
        self.small_metrics = [each for each in shown if not each.terms]
        hidden = 0 if self.filter.text().strip() else len(others) - len(shown)
        self.unhide_button.setText(f"Show {counted(hidden, 'hidden chart')}")
        self.unhide_button.setVisible(bool(hidden))
        self._no_match.setVisible(bool(self.filter.text().strip() and not shown))
        self._wide_cells.clear(len(self.wide_metrics))
        self._wide_cells.setVisible(bool(self.wide_metrics))
        self._cells.clear(len(self.small_metrics))
        self._set_large(self.chart(self.large_metric))
        for metric_info, cells, index in self._in_view():
            if metric_info in self.charts:
                self._place(metric_info, cells, index)

    def _set_large(self, chart: Chart[Subject]) -> None:
        if self._upper_layout.indexOf(chart) >= 0:
            return
        for other in self.charts.values():
            if self._upper_layout.indexOf(other) >= 0:
                other.setParent(self._cells)
        chart.set_small(False)
        chart.heading[0].setText(chart.metric_info.title)
        self._upper_layout.addWidget(chart)
        chart.show()
        self._upper_layout.activate()

    def _show_menu(self, chart: Chart[Subject], place: QPoint) -> None:
        menu = QMenu(self)
        metric_info = chart.metric_info
        layout_prefs = self._layout_prefs
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if metric_info != self.large_metric:
            menu.addAction("Enlarge", lambda: self.enlarge(metric_info))
            pin = "Unpin" if metric_info.metric in layout_prefs.pinned else "Pin to the top"
            menu.addAction(pin, lambda: layout_prefs.toggle_pinned(metric_info.metric))
            hide = "Show again" if metric_info.metric in layout_prefs.hidden else "Hide"
            menu.addAction(hide, lambda: layout_prefs.toggle_hidden(metric_info.metric))
        elif metric_info is not REWARD:
            menu.addAction("Back to the reward", lambda: self.enlarge(REWARD))
        menu.addAction("Linear scale" if chart.log_button.isChecked() else "Log scale", chart.log_button.toggle)
        menu.addAction("Save as a picture…", lambda: self.save_wanted.emit(chart))
        menu.popup(chart.mapToGlobal(place))

    def _set_zoom(self, moved: Chart[Subject], low: float, high: float) -> None:
        """Apply a zoom or pan that the user made on one chart.

        That chart and the large one are redrawn at once. The others take turns, and catch up when the mouse rests.
        """
        self._zoom = low, high
        self.draw_large()
        if self._subject:
            moved.draw(self._subject, self.view())
        self._catch_up_timer.start()

    def _recolor(self) -> None:
        for chart in self.charts.values():
            chart.set_colors(self._theme.colors)
        self.redraw()
