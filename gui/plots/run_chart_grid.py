"""Show all the charts of one run."""

import math
from collections.abc import Collection

from PySide6.QtCore import QMetaObject, QObject, Signal

from ...core.config.step_budget import NO_END
from ...core.runs.checkpoints import CheckpointInfo
from ..curves.metric_info import MetricInfo, metric_infos_for
from ..models.run_model import RunModel
from ..theme import Colors
from .chart import Chart
from .chart_grid import ChartGrid
from .run_chart import RunChart
from .terms_chart import TermsChart

_SHORTEST_SPAN = 1000


class RunGrid(ChartGrid[RunModel]):
    """Show one run's charts, and keep them up to date while it trains."""

    checkpoint_clicked = Signal(CheckpointInfo)
    split_key = "RunBoard/split"
    _connection: QMetaObject.Connection | None = None

    def show_run(self, run: RunModel) -> None:
        if self._connection:
            QObject.disconnect(self._connection)
        self._connection = run.episodes_added.connect(self.draw_large)  # sooner than the next tick
        self.show_subject(run, keep_zoom=self._subject is not None and self._subject.folder == run.folder)

    def _new_chart(self, metric_info: MetricInfo, colors: Colors) -> Chart[RunModel]:
        if metric_info.terms:
            return TermsChart(metric_info, colors)
        chart = RunChart(metric_info, colors)
        chart.checkpoint_clicked.connect(self.checkpoint_clicked)
        return chart

    def _metrics_of(self, run: RunModel) -> Collection[str]:
        return run.series

    def _metric_infos(self, metrics: set[str]) -> list[MetricInfo]:
        return metric_infos_for(metrics)

    def _span(self, run: RunModel, *, by_time: bool) -> float:
        return _time_span(run) if by_time else step_span(run)


def step_span(run: RunModel) -> float:
    """Return the length of the x axis in steps.

    For an unfinished run it is the step budget, so that the axis stands still. Early on it is a fraction of the budget,
    so that the first steps can be seen.
    """
    status = run.status
    if status.state.is_over:
        return max(1.0, status.steps, run.series.last(by_time=False))
    span = float(status.total_steps or NO_END)
    while span / 4 >= _SHORTEST_SPAN and status.steps < span / 8:
        span /= 4
    return span


def _time_span(run: RunModel) -> float:
    elapsed = max(run.status.heartbeat - run.series.start_time, 1.0)
    return elapsed if run.status.state.is_over else 10 * 1.5 ** max(math.ceil(math.log(elapsed / 10, 1.5)), 0)
