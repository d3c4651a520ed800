"""All the charts of a run: the reward above, the rest in a grid, on one x axis."""

import itertools
import math

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSlider, QSplitter, QWidget

from ..run_model import RunModel
from ..theme import Theme
from ..widgets import GAP, ElidedLabel, column, label, row, scrolling
from .axes import round_step, short_number
from .chart import Chart
from .glossary import REWARD, Topic, topics_for
from .view import View

_REDRAW_MS = 125
_TICKS_PER_SMALL_REDRAW = 6
_SMOOTHING_SHARES = (0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_DEFAULT_SMOOTHING = 0.05
_SMALL_CHART_CHARACTERS = 27
_SMALL_CHART_LINES = 8
_SHORTEST_SPAN = 1000


class ChartBoard(QWidget):
    """Painting takes the GIL from training, so only charts that are in view and have changed are redrawn."""

    save_wanted = Signal(Chart)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._run: RunModel | None = None
        self._metric_count = 0
        self._columns = 0
        self._ticks = itertools.count()
        self.by_time = False
        self.log_scale = False
        self._zoom: tuple[float, float] | None = None
        self.charts: dict[Topic, Chart] = {}
        self.reward_chart = self._make_chart(REWARD)

        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setMaximum(len(_SMOOTHING_SHARES) - 1)
        self.smoothing.setPageStep(1)
        self.smoothing.setValue(_SMOOTHING_SHARES.index(_DEFAULT_SMOOTHING))
        self.smoothing.setFixedWidth(110)
        self.smoothing.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.smoothing.setAccessibleName("Smoothing")
        self._smoothing_text = ElidedLabel(role="muted")
        self.tools = row(label("Smoothing", "muted"), self.smoothing, self._smoothing_text, spacing=8)
        self.tools.setStretch(2, 1)
        self.tools.setContentsMargins(4, 0, 0, 0)

        grid, self._lower = QWidget(), QWidget()
        self._grid = QGridLayout(grid)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(GAP)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._scroller = scrolling(grid)
        self._lower.setLayout(column(self.tools, self._scroller, spacing=4))
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=4)
        splitter.addWidget(self.reward_chart)
        splitter.addWidget(self._lower)
        splitter.setSizes([5300, 4700])
        self.reward_chart.setMinimumHeight(140)
        self.setLayout(column(splitter))

        self._timer = QTimer(self, interval=_REDRAW_MS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self.smoothing.valueChanged.connect(self.redraw)
        self._scroller.verticalScrollBar().valueChanged.connect(self.redraw)
        theme.changed.connect(self._recolor)

    def show_run(self, run: RunModel) -> None:
        same_folder = self._run is not None and self._run.folder == run.folder
        self._run, self._metric_count = run, -1
        if same_folder:
            self.redraw()
        else:
            self.reset_zoom()

    def set_by_time(self, by_time: bool) -> None:
        self.by_time = by_time
        self.reset_zoom()

    def set_log_scale(self, log_scale: bool) -> None:
        self.log_scale = log_scale
        for chart in self.charts.values():
            chart.log_button.setChecked(log_scale)

    def show_small_charts(self, shown: bool) -> None:
        self._lower.setVisible(shown)
        self._fit_columns()

    def change_smoothing(self, notches: int) -> None:
        self.smoothing.setValue(self.smoothing.value() + notches)

    def reset_zoom(self) -> None:
        self._zoom = None
        for chart in self.charts.values():
            chart.fit_y()
        self.redraw()

    def redraw(self) -> None:
        self._draw(list(self.charts.values()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_columns()

    def _fit_columns(self) -> None:
        columns = max(self.width() // (self.fontMetrics().averageCharWidth() * _SMALL_CHART_CHARACTERS), 1)
        if columns != self._columns and not self._lower.isHidden():
            self._columns = columns
            self._arrange()

    def _tick(self) -> None:
        # The small charts take turns, so that no one tick holds the window up.
        turn = next(self._ticks) % _TICKS_PER_SMALL_REDRAW
        self._draw([self.reward_chart, *self._small_charts()[turn::_TICKS_PER_SMALL_REDRAW]])

    def _draw(self, charts: list[Chart]) -> None:
        run = self._run
        if run is None or not self.isVisible() or self.window().isMinimized():
            return
        if len(run.series) != self._metric_count:
            self._metric_count = len(run.series)
            self._arrange()
        steps = step_span(run)
        share = _SMOOTHING_SHARES[self.smoothing.value()]
        window = round_step(max(share * steps * 0.7, 1)) if share else 0
        self._smoothing_text.setText(f"{short_number(window)} steps" if window else "off")
        span = _time_span(run) if self.by_time else steps
        view = View(self._zoom or (0, span * 1.015), self.by_time, window)
        for chart in charts:
            if not chart.visibleRegion().isEmpty():
                chart.draw(run, view)

    def _small_charts(self) -> list[Chart]:
        return [chart for chart in self.charts.values() if chart is not self.reward_chart]

    def _make_chart(self, topic: Topic) -> Chart:
        chart = self.charts[topic] = Chart(topic, self._theme.colors)
        chart.log_button.setChecked(self.log_scale)
        chart.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        chart.canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        chart.addAction("Save as PNG or SVG…").triggered.connect(lambda: self.save_wanted.emit(chart))
        chart.canvas.x_moved.connect(self._set_zoom)
        chart.canvas.reset_wanted.connect(self.reset_zoom)
        return chart

    def _arrange(self) -> None:
        """Charts are kept from run to run: making one is slow."""
        topics = [topic for topic in topics_for(set(self._run.series if self._run else ())) if topic is not REWARD]
        for chart in self._small_charts():
            self._grid.removeWidget(chart)
            if chart.topic not in topics:
                chart.hide()
        columns = max(self._columns, 1)
        for index, topic in enumerate(topics):
            chart = self.charts.get(topic) or self._make_chart(topic)
            chart.setFixedHeight(self.fontMetrics().height() * _SMALL_CHART_LINES)
            self._grid.addWidget(chart, *divmod(index, columns))
            chart.show()
        for index in range(max(self._grid.columnCount(), columns)):
            self._grid.setColumnStretch(index, int(index < columns))

    def _set_zoom(self, low: float, high: float) -> None:
        self._zoom = low, high
        self.redraw()

    def _recolor(self) -> None:
        for chart in self.charts.values():
            chart.set_colors(self._theme.colors)
        self.redraw()


def step_span(run: RunModel) -> float:
    """The budget, so that the axis stands still; but it starts closer in, to show the first steps."""
    status = run.status
    if status.state.is_over:
        return max(1.0, status.steps, *(float(series.steps[-1]) for series in run.series.values()))
    span = float(max(status.total_steps, 1))
    while span / 4 >= _SHORTEST_SPAN and status.steps < span / 8:
        span /= 4
    return span


def _time_span(run: RunModel) -> float:
    elapsed = max(run.status.heartbeat - run.start_time, 1.0)
    return elapsed if run.status.state.is_over else 10 * 1.5 ** max(math.ceil(math.log(elapsed / 10, 1.5)), 0)
